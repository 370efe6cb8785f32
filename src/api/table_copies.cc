#include "api/table_copies.h"

#include <algorithm>
#include <utility>

#define XXH_INLINE_ALL
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>
#include <arrow/util/string.h>
#include <arrow/vendored/xxhash.h>

#include "sources/writer.h"

namespace featurewell {
namespace {

class HashingStream : public arrow::io::OutputStream {
 public:
  HashingStream() { XXH3_128bits_reset(&state_); }

  Status Write(const void* data, int64_t bytes) override {
    XXH3_128bits_update(&state_, data, static_cast<size_t>(bytes));
    position_ += bytes;
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return position_; }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

  std::string Digest() const {
    XXH128_canonical_t digest;
    XXH128_canonicalFromHash(&digest, XXH3_128bits_digest(&state_));
    return arrow::HexEncode(&digest.digest[0], sizeof(digest.digest));
  }

 private:
  XXH3_state_t state_{};
  int64_t position_ = 0;
};

Result<std::string> HashOf(const arrow::Table& table) {
  HashingStream stream;
  ARROW_ASSIGN_OR_RAISE(auto writer, arrow::ipc::MakeStreamWriter(&stream, table.schema()));
  ARROW_RETURN_NOT_OK(writer->WriteTable(table));
  return stream.Digest();
}

}  // namespace

Status NameTablesByContent(Definitions& definitions, Tables& tables) {
  StringMap new_names;
  for (auto& [name, table] : std::exchange(tables, {})) {
    ARROW_ASSIGN_OR_RAISE(new_names[name], HashOf(*table));
    tables[new_names[name]] = table;
  }
  const auto rename = [&](Source& source) {
    if (const auto found = new_names.find(source.table); found != new_names.end()) {
      source.table = found->second;
    }
  };
  for (Source& source : definitions.data_sources) {
    rename(source);
    std::ranges::for_each(source.batch_sources, rename);
  }
  for (FeatureView& view : definitions.feature_views) rename(view.source);
  return Status::OK();
}

Status CopyTables(const SourceLocations& locations, Execution& execution) {
  for (const auto& [name, table] : locations.tables) {
    const Status written = WriteTable({.path = locations.CopyOf(name)}, table, execution);
    if (KindOf(written) != ErrorKind::kOutputExists) ARROW_RETURN_NOT_OK(written);
  }
  return Status::OK();
}

}  // namespace featurewell
