#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <arrow/util/delimiting.h>
#include <arrow/util/type_fwd.h>

#include "sources/listing.h"
#include "sources/staging.h"

namespace featurewell {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// The compression that a text file's last extension names: .gz, .bz2, .zst or .lz4.
std::optional<arrow::Compression::type> CompressionOf(const std::filesystem::path& path);

/// Cuts a text file into blocks of whole rows, which are parsed on every thread and staged.
class TextBlocks {
 public:
  static Result<TextBlocks> Open(const StoredFile& file);

  /// The start of what is still unread, after any byte-order mark.
  std::string_view Peek() const;
  void Skip(size_t bytes);

  using Parse = std::function<Result<std::shared_ptr<arrow::Table>>(const BufferPtr& block)>;
  Result<std::vector<StagedBatch>> Stage(arrow::Chunker& chunker, const Parse& parse,
                                         Staging& staging);

 private:
  Status ReadMore();

  /// Null at the end of the file.
  Result<BufferPtr> NextBlock(arrow::Chunker& chunker);

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::shared_ptr<arrow::io::InputStream> input_;
  std::shared_ptr<arrow::util::Codec> codec_;
  BufferPtr unread_;
  bool at_end_ = false;
};

}  // namespace featurewell
