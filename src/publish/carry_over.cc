#include "publish/carry_over.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <vector>

#include "model/conform.h"
#include "publish/live_writes.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

/// For each column of `to`, its place in the rows of `from`. None if those cannot stand for its
/// own.
std::optional<std::vector<size_t>> PlacesIn(const Layout& from, const Layout& to) {
  if (KeySignature(from) != KeySignature(to) || from.view.source.where != to.view.source.where ||
      from.view.transform.text != to.view.transform.text) {
    return std::nullopt;
  }
  std::vector<size_t> places;
  for (const WantedColumn& column : to.row_columns) {
    const WantedColumn* old = FindNamed(from.row_columns, column.name);
    if (old == nullptr || !CanConform(old->type, column.type)) return std::nullopt;
    places.push_back(static_cast<size_t>(old - from.row_columns.data()));
  }
  return places;
}

Status Convert(const Layout& from, const Layout& to, const std::vector<size_t>& places,
               std::span<const Record> rows, LiveWriter& writer) {
  const auto [stamps, values] = SplitStamps(Each(rows, &Record::value));
  ARROW_ASSIGN_OR_RAISE(arrow::ArrayVector columns, from.codec.Decode(values, places));
  for (size_t c = 0; c < columns.size(); ++c) {
    const WantedColumn& column = to.row_columns[c];
    ARROW_ASSIGN_OR_RAISE(columns[c], About("the pushed rows' feature", column.name,
                                            ErrorKind::kData, Conform(columns[c], column.type)));
  }
  const EncodedValues encoded = to.codec.Encode(stamps, columns);
  std::vector<Record> converted(rows.begin(), rows.end());
  for (size_t i = 0; i < converted.size(); ++i) converted[i].value = encoded.values[i];
  return writer.WriteRows(std::move(converted), LiveWriter::Ties::kKeep);
}

Status CarryRows(const OnlineProject& project, const StoreDraft& draft, const LayoutPtr& layout,
                 Carried& carried) {
  const OnlineStore& store = draft.store();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store.Load());
  const ViewState* state = manifest->FindView(layout->view.name);
  const StoredRevision* own = state == nullptr ? nullptr : state->FindRevision(layout->revision);
  if (own == nullptr || own->has_older_rows) return Status::OK();
  LiveWriter writer(store, layout);
  for (const StoredRevision& other : state->revisions) {
    if (other.id == own->id || other.row_space == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const LayoutPtr old, project.LayoutOf(other));
    const auto places = PlacesIn(*old, *layout);
    if (!places) {
      carried.warning = Concat(
          "Rows that were pushed to the view ", Quote(layout->view.name), " before it changed ",
          "do not fit it now, and are served only after a rollback. Push them again.");
      continue;
    }
    RecordBatcher batches([&](std::span<const Record> rows) {
      carried.rows += std::ssize(rows);
      return Convert(*old, *layout, *places, rows, writer);
    });
    ARROW_RETURN_NOT_OK(
        store.bytes().Scan(other.row_space, [&](std::string_view key, std::string_view root) {
          return batches.Add({HashBytes(key), 0, key, WithoutTag(root)});
        }));
    ARROW_RETURN_NOT_OK(batches.Flush());
  }
  return draft
      .Edit([&](Manifest& latest, Draft& /*own*/) {
        latest.views[layout->view.name].FindRevision(layout->revision)->has_older_rows = true;
        return Status::OK();
      })
      .status();
}

}  // namespace

Result<Carried> CarryOver(const OnlineProject& project, const StoreDraft& draft,
                          const LayoutPtr& layout, const DatasetPtr& live, int64_t live_from,
                          Execution& execution) {
  Carried carried;
  if (layout->has_rows()) ARROW_RETURN_NOT_OK(CarryRows(project, draft, layout, carried));
  if (!live || live->rows() == 0) return carried;
  // The archive has a file for each push, which would otherwise be a write each.
  std::mutex mutex;
  RecordBatcher batches([&](std::span<const Record> events) {
    return LiveWriter(draft.store(), layout).WriteEvents({events.begin(), events.end()});
  });
  const ViewScan scan{*layout, live, {.times = {live_from, kForever}}, execution};
  ARROW_ASSIGN_OR_RAISE(const ScanTally tally, scan.Events([&](std::span<const Record> events) {
    const std::scoped_lock lock(mutex);
    for (const Record& event : events) ARROW_RETURN_NOT_OK(batches.Add(event));
    return Status::OK();
  }));
  ARROW_RETURN_NOT_OK(batches.Flush());
  carried.events = tally.taken;
  return carried;
}

}  // namespace featurewell
