#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "sources/dataset.h"

namespace featurewell {

/// Rows that were pushed or appended. Each batch is a Parquet file in the state folder, so the
/// user's own files are never changed. Any number of processes may add to it.
class Archive {
 public:
  /// Who sees a batch.
  enum class Shelf : uint8_t {
    kAppended,  ///< Every view of a batch source, as rows of that.
    kPushed,    ///< The same views, as live rows.
    kWindowsOfPushSource,
    kWindowsOfView,
  };

  /// With an empty `folder` it holds nothing.
  explicit Archive(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// The file of a batch. `owner` names the source or view that has the shelf.
  std::filesystem::path FileOf(Shelf shelf, const std::string& owner, uint64_t batch) const;

  /// Durable once it returns. If the file is there already, it stays as it is.
  static Status Write(const std::filesystem::path& file, const TablePtr& rows,
                      Execution& execution);

  /// Each gives files in the order in which they arrived.
  Result<std::vector<Dataset::File>> Appended(const FeatureView& view, Execution& execution) const;
  Result<std::vector<Dataset::File>> Live(const FeatureView& view, Execution& execution) const;

 private:
  std::filesystem::path FolderOf(Shelf shelf, const std::string& owner) const;

  std::filesystem::path folder_;
};

/// Of the rows of `live`, those that count beside the batch events of `batch`: see `LiveFrom`.
Result<std::vector<Dataset::File>> BeyondTheCut(const Source& source, const Dataset& batch,
                                                const Dataset& live, Execution& execution);

}  // namespace featurewell
