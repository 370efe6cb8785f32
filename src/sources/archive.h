#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "registry/job_book.h"
#include "sources/stream_archive.h"

namespace featurewell {

/// Rows that were pushed, streamed or appended. Each batch is a Parquet file in the state folder,
/// so the user's own files are never changed. Any number of processes may add to it.
class Archive {
 public:
  /// Who sees a batch.
  enum class Shelf : uint8_t {
    kAppended,  ///< Every view of a batch source, as rows of that.
    kPushed,    ///< The same views, as live rows.
    kWindowsOfPushSource,
    kWindowsOfView,
    kStreamed,  ///< The views of a Kafka or push source. See `StreamArchive`.
    kSnapshots,
    kDeadLetters,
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

  /// Those of `Live` that no stream brought.
  Result<std::vector<Dataset::File>> Pushed(const FeatureView& view, Execution& execution) const;

  StreamArchive StreamOf(const std::string& source) const {
    return StreamArchive(FolderOf(Shelf::kStreamed, source));
  }
  JobBook jobs() const { return JobBook(folder_ / "jobs.sqlite"); }

  /// Removes the snapshots and switches of views that have been deleted.
  Status Forget(const std::vector<std::string>& views) const;

  std::filesystem::path FolderOf(Shelf shelf, const std::string& owner) const;

 private:
  std::filesystem::path folder_;
};

/// Whether streamed rows are part of the view's history. For windows they always are.
inline bool IsArchiving(const FeatureView& view, const JobBook::Names& switched_off) {
  // The archive has events as they came, and not as a view's function would make them.
  if (!view.transform.mode.empty()) return false;
  return !view.aggregations.empty() ||
         !switched_off.contains(PipelineName(view.name, SinkKind::kArchive));
}

/// Of the rows of `live`, those that count beside the batch events of `batch`: see `LiveFrom`.
Result<std::vector<Dataset::File>> BeyondTheCut(const Source& source, const Dataset& batch,
                                                const Dataset& live, Execution& execution);

}  // namespace featurewell
