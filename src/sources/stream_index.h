#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "registry/sqlite.h"
#include "sources/stream_archive.h"

// The index of a `StreamArchive`, and how its files come and go.

namespace featurewell {

/// The batches with the numbers from `first` to `last`.
struct StreamFile {
  std::filesystem::path PathIn(const std::filesystem::path& folder) const;

  int64_t first = 0;
  int64_t last = 0;
  std::string day;
  int64_t bytes = 0;
  int64_t newest_event = 0;
  bool is_sealed = false;  ///< It is never merged again.
};

class StreamIndex {
 public:
  /// A merged file of this size is sealed, and so is the last of a day. One batch of a quarter of
  /// it is not worth rewriting either.
  static constexpr int64_t kSealedBytes = int64_t{16} * 1024 * 1024;

  explicit StreamIndex(std::filesystem::path folder) : folder_(std::move(folder)) {}

  std::filesystem::path path() const { return folder_ / "_index.sqlite"; }

  Result<std::vector<Sqlite::Row>> Read(
      std::string_view sql, std::initializer_list<Sqlite::Parameter> parameters = {}) const;
  Status Write(const std::function<Status(Sqlite&)>& body) const;

  /// Those for which the SQL `condition` holds, in order.
  Result<std::vector<StreamFile>> Files(
      std::string_view condition, std::initializer_list<Sqlite::Parameter> parameters = {}) const;

  Result<Dataset::File> Open(const StreamFile& file) const;

  /// Writes `rows` under a hidden name. Then, as the only writer, `admit` says whether the file is
  /// wanted, and may give it its numbers. Returns what it said.
  Result<bool> Add(const TablePtr& rows, StreamFile& file,
                   const std::function<Result<bool>(Sqlite&)>& admit, Execution& execution) const;

  /// Takes the file out of the index, and returns whether it was there. `Sweep` removes it.
  static Result<bool> Retire(const StreamFile& file, Sqlite& index);

  /// Also removes the drafts that a killed process left.
  Status Sweep() const;

 private:
  std::filesystem::path folder_;
};

}  // namespace featurewell
