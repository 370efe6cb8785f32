#include "publish/event_version.h"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "publish/entry_writer.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

/// Joins runs of events between which no window's edge can ever fall. That is what bounds the state
/// of a window that has a precision or a slide, or no length.
class Sealer {
 public:
  Sealer(const BoundWindows& windows, const Version& version) : live_from_(version.live_from) {
    const Nanos earliest_read = version.cut - kClockSlack;
    for (const Window& window : windows.windows) {
      const Nanos step = window.precision + window.slide;
      edges_.push_back({window.End(earliest_read), window.slide, 0});
      if (window.length != kForever) {
        edges_.push_back({window.Start(earliest_read), step, window.slide > 0 ? window.length : 0});
      }
      if (window.session_gap > 0) shortest_gap_ = std::min(shortest_gap_, window.session_gap);
    }
  }

  std::vector<Tile> Seal(std::vector<Tile> events, TileBuilder& builder) const {
    constexpr std::ptrdiff_t kShortestRun = 4;
    auto kept = events.begin();
    for (auto start = events.begin(); start != events.end();) {
      auto end = start + 1;
      while (end != events.end() && CanJoin((end - 1)->first, end->first)) ++end;
      if (end - start >= kShortestRun) {
        *kept++ = builder.Join({start, end}, Tile::kSealed);
      } else {
        kept = std::copy(start, end, kept);
      }
      start = end;
    }
    events.erase(kept, events.end());
    return events;
  }

 private:
  /// From `earliest` on it can be anywhere or, with a step, `lead` before each multiple of that.
  struct Edge {
    Nanos earliest;
    Nanos step;
    Nanos lead;
  };

  bool CanJoin(int64_t earlier, int64_t later) const {
    if (later >= live_from_ || Nanos{later} - earlier >= shortest_gap_) return false;
    return std::ranges::all_of(edges_, [&](const Edge& edge) {
      return later < edge.earliest || earlier == later ||
             (edge.step > 0 && FloorDivideNanos(earlier + edge.lead, edge.step) ==
                                   FloorDivideNanos(later + edge.lead, edge.step));
    });
  }

  int64_t live_from_;
  std::vector<Edge> edges_;
  Nanos shortest_gap_ = kForever;
};

Result<ScanTally> CountDistinct(const ViewScan& scan) {
  std::mutex mutex;
  absl::flat_hash_set<uint64_t> seen;
  ARROW_ASSIGN_OR_RAISE(ScanTally tally, scan.Events([&](std::span<const Record> events) {
    const std::scoped_lock lock(mutex);
    for (const Record& event : events) seen.insert(IdentityOf(event));
    return Status::OK();
  }));
  tally.taken = std::ssize(seen);
  return tally;
}

}  // namespace

Nanos ReachOf(const BoundWindows& windows) {
  return std::ranges::max(windows.windows, {}, &Window::reach).reach() + kClockSlack;
}

Status SetCut(const Source& source, std::optional<Nanos> newest_batch_event, Version& version) {
  const Nanos cut = CutAfter(newest_batch_event);
  if (newest_batch_event && !FitsInt64(cut)) {
    return Error(ErrorKind::kData, "its newest event is at ", FormatInstant(cut - 1),
                 ", and online windows take the years 1678 to 2261. Check timestamp_format.");
  }
  version.cut = ClampToInt64(cut);
  version.live_from = ClampToInt64(LiveFrom(source, cut, !source.event_id_column.empty()));
  return Status::OK();
}

Result<ScanTally> LoadEvents(ViewScan scan, int64_t memory_budget, const StoreDraft& draft,
                             Version& version) {
  const BoundWindows& windows = *scan.layout.windows;
  scan.choice.times = {version.cut - ReachOf(windows), Nanos{version.cut} - 1};
  KeySorter events(memory_budget / 2);
  ARROW_ASSIGN_OR_RAISE(const ScanTally tally, scan.Events([&](std::span<const Record> some) {
    return events.Add(some);
  }));
  if (tally.taken == 0) return tally;

  // A key's nodes have hashes of their own, so they are sorted again.
  KeySorter nodes(memory_budget / 2);
  RecordBatcher batches([&](std::span<const Record> some) { return nodes.Add(some); });
  const Sealer sealer(windows, version);
  TileBuilder builder(windows);
  int64_t count = 0;
  const auto build = [&](std::span<const Record> records) {
    Status added;
    const auto add_node = [&](std::string name, const std::string& node) {
      name.insert(0, records[0].key);
      added &= batches.Add({HashBytes(name), 0, name, node});
    };
    std::vector<Tile> tiles = OrderedEvents(records);
    count += std::ssize(tiles);
    add_node("", EncodeTiles(builder.Arrange(sealer.Seal(std::move(tiles), builder), add_node)));
    builder.Forget();
    return added;
  };
  ARROW_RETURN_NOT_OK(events.Drain(build, scan.execution));
  ARROW_RETURN_NOT_OK(batches.Flush());
  // Never with the key ttl: a window that lost events that way would just be too low.
  EntryWriter writer(draft, Store::Expiry::kNever);
  ARROW_RETURN_NOT_OK(
      nodes.Drain([&](std::span<const Record> one) { return writer.Add(one[0]); }, scan.execution));
  ARROW_ASSIGN_OR_RAISE(version.events.emplace_back(), writer.Finish());
  if (!scan.layout.has_rows()) version.count = count;
  return tally;
}

Status CheckTakeover(ViewScan batch, ViewScan live, int64_t old_cut, int64_t new_cut) {
  live.choice.times = {old_cut, Nanos{new_cut} - 1};
  if (live.dataset->rows() == 0 || live.choice.times.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const ScanTally counted, CountDistinct(live));
  if (counted.taken == 0) return Status::OK();
  // With no version yet, the live side has counted only since its first event.
  batch.choice.times = {old_cut == kEarliestNanos ? counted.times.first : old_cut,
                        Nanos{new_cut} - 1};
  ARROW_ASSIGN_OR_RAISE(const ScanTally in_batch, CountDistinct(batch));
  if (in_batch.taken >= counted.taken) return Status::OK();
  return Error(ErrorKind::kPublishStopped, "the publish would take over ",
               FormatRange(batch.choice.times), ", for which the batch source has ",
               FormatCount(in_batch.taken), " events and ", FormatCount(counted.taken),
               " were pushed or streamed. Wait until the source has caught up, publish with an "
               "earlier as_of, or drop the others with force=True.");
}

}  // namespace featurewell
