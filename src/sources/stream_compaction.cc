#include <algorithm>
#include <span>

#include <arrow/table.h>

#include "sources/reading.h"
#include "sources/stream_index.h"

namespace featurewell {
namespace {

constexpr size_t kFewestToMerge = 16;
constexpr size_t kMostToMerge = 1024;
/// Files shrink as they are merged, and what is not sealed then would be rewritten soon.
constexpr int64_t kMostBytes = 3 * StreamIndex::kSealedBytes / 2;

/// Files that go into one. They are neighbours, so rows stay in the order of their arrival.
struct Merge {
  std::span<const StreamFile> files;
  bool seals = false;
};

/// `all` are the files from the first that is not sealed on.
Merge ChooseMerge(std::span<const StreamFile> all, bool is_final) {
  size_t count = 0;
  int64_t bytes = 0;
  for (; count < all.size() && !all[count].is_sealed && all[count].day == all[0].day &&
         bytes < kMostBytes && count < kMostToMerge;
       ++count) {
    bytes += all[count].bytes;
  }
  const auto run = all.first(count);
  const bool is_closed =
      count < all.size() && (all[count].is_sealed || all[count].day != all[0].day);
  const bool is_full = bytes >= kMostBytes;
  if (is_closed || (count > 1 && (is_full || count < all.size() || is_final))) {
    return {run, is_closed};
  }
  // Otherwise the newest files, as far back as none is larger than all after it together.
  size_t first = count;
  for (int64_t newer = 0; first > 0 && (count - first < 2 || run[first - 1].bytes <= newer);) {
    newer += run[--first].bytes;
  }
  return {count - first >= kFewestToMerge ? run.subspan(first) : run.first(0)};
}

Status Seal(const StreamIndex& index, std::span<const StreamFile> files) {
  return index.Write([&](Sqlite& open) {
    return open.Run("UPDATE files SET is_sealed = 1 WHERE last BETWEEN ? AND ?",
                    {files.front().last, files.back().last});
  });
}

Status Carry(const Merge& merge, const StreamIndex& index, Execution& execution) {
  if (merge.files.size() == 1) return Seal(index, merge.files);
  std::vector<TablePtr> tables;
  StreamFile merged = merge.files.back();
  for (const StreamFile& file : merge.files) {
    ARROW_ASSIGN_OR_RAISE(const Dataset::File opened, index.Open(file));
    ARROW_ASSIGN_OR_RAISE(tables.emplace_back(), ReadAsStored(opened, execution));
    merged.newest_event = std::max(merged.newest_event, file.newest_event);
  }
  merged.first = merge.files.front().first;
  merged.is_sealed = merge.seals;
  arrow::ConcatenateTablesOptions options{.unify_schemas = true};
  options.field_merge_options.promote_temporal_unit = true;
  const Result<TablePtr> rows = arrow::ConcatenateTables(tables, options);
  if (!rows.ok()) {
    // A column has changed its type. The files on each side of that are merged apart.
    const auto differs = [](const TablePtr& one, const TablePtr& next) {
      return !one->schema()->Equals(*next->schema());
    };
    const auto alike = std::ranges::adjacent_find(tables, differs) - tables.begin() + 1;
    if (alike > std::ssize(tables)) return rows.status();
    return Carry({merge.files.first(static_cast<size_t>(alike)), true}, index, execution);
  }
  const auto admit = [&](Sqlite& open) -> Result<bool> {
    for (const StreamFile& file : merge.files) {
      ARROW_ASSIGN_OR_RAISE(const bool was_there, StreamIndex::Retire(file, open));
      if (!was_there) return false;
    }
    return true;
  };
  return index.Add(*rows, merged, admit, execution).status();
}

}  // namespace

Status StreamArchive::Compact(bool is_final, Execution& execution) const {
  const StreamIndex index(folder_);
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto files,
                          index.Files("last >= (SELECT min(last) FROM files WHERE is_sealed = 0)"));
    const Merge merge = ChooseMerge(files, is_final);
    if (!merge.files.empty()) ARROW_RETURN_NOT_OK(Carry(merge, index, execution));
    ARROW_RETURN_NOT_OK(index.Sweep());
    if (merge.files.empty() || merge.files.back().last == files.back().last) return Status::OK();
  }
}

}  // namespace featurewell
