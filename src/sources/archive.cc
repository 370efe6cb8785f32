#include "sources/archive.h"

#include <algorithm>
#include <array>
#include <system_error>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/table.h>
#include <arrow/util/uri.h>

#include "runtime/array_builders.h"
#include "runtime/hash.h"
#include "runtime/process.h"
#include "sources/formats.h"
#include "sources/source_times.h"
#include "sources/writer.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

int64_t ArrivalOf(const Dataset::File& file) {
  const ArrayPtr bounds = file.data->Bounds(0, file.data->schema().GetFieldIndex(kArrivedAt));
  return bounds ? bounds->data()->GetValues<int64_t>(1)[0] : 0;
}

Result<std::vector<Dataset::File>> OpenFolders(const std::vector<fs::path>& folders,
                                               RowOrigin origin, Execution& execution) {
  std::vector<StoredFile> stored;
  for (const fs::path& folder : folders) {
    if (std::error_code error; !fs::exists(folder, error) && !error) continue;
    auto listed = ListFiles(folder);
    if (KindOf(listed.status()) == ErrorKind::kSourceMissing) continue;
    ARROW_RETURN_NOT_OK(listed);
    std::ranges::move(*listed, std::back_inserter(stored));
  }
  std::vector<Dataset::File> files(stored.size());
  ARROW_RETURN_NOT_OK(execution.ParallelFor(stored.size(), [&](size_t i) {
    const auto data = Catching([&] { return OpenParquet(stored[i]); });
    if (!data.ok()) return Unreadable(data.status(), stored[i].path);
    files[i] = {.name = stored[i].path, .data = *data, .origin = origin};
    return Status::OK();
  }));
  std::ranges::sort(files, {}, [](const Dataset::File& file) {
    return std::pair(ArrivalOf(file), std::string_view(file.name));
  });
  return files;
}

Result<DataFilePtr> RowsBeyond(const Dataset::File& file, const Source& source,
                               const TimeColumn& time, Nanos cut, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr pieces, ReadAsStored(file, execution));
  ARROW_ASSIGN_OR_RAISE(const auto rows, pieces->CombineChunksToBatch());
  if (!rows->GetColumnByName(time.name)) return OpenTable(pieces->Slice(0, 0));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, time.Read(rows->GetColumnByName(time.name)));
  const ArrayPtr ids = rows->GetColumnByName(source.event_id_column);
  const auto counts = MakeBitmap(static_cast<size_t>(rows->num_rows()), [&](size_t row) {
    const bool has_id = ids && ids->IsValid(static_cast<int64_t>(row));
    return ToNanos(times->data()->GetValues<int64_t>(1)[row], time.unit) >=
           LiveFrom(source, cut, has_id);
  });
  ARROW_ASSIGN_OR_RAISE(
      const arrow::Datum kept,
      arrow::compute::Filter(pieces, arrow::BooleanArray(rows->num_rows(), counts)));
  return OpenTable(kept.table());
}

}  // namespace

fs::path Archive::FolderOf(Shelf shelf, const std::string& owner) const {
  constexpr std::array kShelves{"appended", "pushed",    "push-sources", "views",
                                "streams",  "snapshots", "dead-letters"};
  constexpr size_t kLongestName = 100;
  // A source's name may be a path of any length.
  const std::string name = Concat(ToHex(HashBytes(owner)), "-", arrow::util::UriEscape(owner));
  return folder_ / kShelves.at(static_cast<size_t>(shelf)) / name.substr(0, kLongestName);
}

fs::path Archive::FileOf(Shelf shelf, const std::string& owner, uint64_t batch) const {
  return FolderOf(shelf, owner) / (ToHex(batch) + ".parquet");
}

Status Archive::Write(const fs::path& file, const TablePtr& rows, Execution& execution) {
  const Status written = WriteTable({.path = file}, rows, execution);
  return KindOf(written) == ErrorKind::kOutputExists ? Status::OK() : written;
}

Result<std::vector<Dataset::File>> Archive::Appended(const FeatureView& view,
                                                     Execution& execution) const {
  if (folder_.empty()) return std::vector<Dataset::File>();
  return OpenFolders({FolderOf(Shelf::kAppended, view.source.name)}, RowOrigin::kAppended,
                     execution);
}

Result<std::vector<Dataset::File>> Archive::Live(const FeatureView& view,
                                                 Execution& execution) const {
  ARROW_ASSIGN_OR_RAISE(std::vector<Dataset::File> files, Pushed(view, execution));
  const StreamArchive stream = StreamOf(view.push_source);
  if (folder_.empty() || view.push_source.empty() || !stream.Exists()) return files;
  ARROW_ASSIGN_OR_RAISE(const auto off, jobs().SwitchedOff());
  if (!IsArchiving(view, off)) return files;
  ARROW_ASSIGN_OR_RAISE(auto streamed, stream.Open({}, execution));
  std::ranges::move(streamed, std::back_inserter(files));
  return files;
}

Status Archive::Forget(const std::vector<std::string>& views) const {
  for (const std::string& view : views) {
    std::error_code error;
    fs::remove_all(FolderOf(Shelf::kSnapshots, view), error);
    if (error) return Status::IOError("Cannot remove a snapshot: ", error.message(), ".");
    ARROW_RETURN_NOT_OK(jobs().ForgetView(view));
  }
  return Status::OK();
}

Result<std::vector<Dataset::File>> Archive::Pushed(const FeatureView& view,
                                                   Execution& execution) const {
  if (folder_.empty()) return std::vector<Dataset::File>();
  std::vector<fs::path> folders{FolderOf(Shelf::kPushed, view.source.name)};
  if (!view.aggregations.empty()) {
    folders.push_back(FolderOf(Shelf::kWindowsOfPushSource, view.push_source));
    folders.push_back(FolderOf(Shelf::kWindowsOfView, view.name));
  }
  return OpenFolders(folders, RowOrigin::kLive, execution);
}

Result<std::vector<Dataset::File>> BeyondTheCut(const Source& source, const Dataset& batch,
                                                const Dataset& live, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const auto newest,
                        NewestVisible(source, batch, Now(), kForever, nullptr, execution));
  const Nanos cut = CutAfter(newest);
  ARROW_ASSIGN_OR_RAISE(const auto bound,
                        BindTime(source, source.timestamp_field, live, execution));
  const TimeColumn time = bound.value_or(TimeColumn());
  std::vector<Dataset::File> files;
  for (size_t part = 0; part < live.part_count();) {
    Dataset::File file = live.FileOf(part);
    TimeRange times;
    for (; part < live.part_count() && live.FileOf(part).data == file.data; ++part) {
      times.Add(KnownTimes(live, part, time).value_or(TimeRange{-kForever, kForever}));
    }
    if (times.last < LiveFrom(source, cut, !source.event_id_column.empty())) continue;
    if (times.first < cut) {
      ARROW_ASSIGN_OR_RAISE(file.data, RowsBeyond(file, source, time, cut, execution));
    }
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace featurewell
