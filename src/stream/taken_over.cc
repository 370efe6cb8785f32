#include "stream/taken_over.h"

#include <mutex>
#include <utility>

#include "runtime/hash.h"

namespace featurewell::stream {
namespace {

constexpr size_t kMostKnown = 3'000'000;

uint64_t IdentityInBatch(const Record& record, const Tile& event) {
  return HashBytes(record.key,
                   event.has_event_id() ? event.Fingerprint() : static_cast<uint64_t>(event.first));
}

}  // namespace

Status TakenOver::Scan(const Layout& layout, TimeRange times, Identities& wanted,
                       SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr batch,
                        opener.Open(layout.view, SourceOpener::Rows::kBatch));
  known_.clear();
  known_times_ = {};
  times.first -= ToNanos(layout.view.source.allowed_lateness_us, TimeUnit::MICRO);
  times.last += lookahead_;
  std::mutex mutex;
  const ViewScan scan{layout, batch, {.times = times}, opener.execution()};
  ARROW_RETURN_NOT_OK(scan.Events([&](std::span<const Record> events) {
    const std::scoped_lock lock(mutex);
    for (const Record& record : events) {
      const uint64_t identity = IdentityInBatch(record, ReadEvent(record.value).tile);
      wanted.erase(identity);
      if (known_.size() < kMostKnown) known_.insert(identity);
    }
    return Status::OK();
  }));
  if (known_.size() < kMostKnown) known_times_ = times;
  if (known_.size() < kMostKnown / 4 && times.last < cut_) lookahead_ *= 4;
  if (known_.size() == kMostKnown) lookahead_ = (lookahead_ / 4) + 1;
  return Status::OK();
}

Result<TakenOver::Split> TakenOver::Sort(const EncodedBatch& batch, int64_t cut,
                                         const OnlineProject& project, Execution& execution) {
  if (std::exchange(cut_, cut) != cut) {
    known_ = {};
    known_times_ = {};
  }
  Split split;
  if (batch.times.first >= cut) return split;
  std::vector<std::pair<int64_t, uint64_t>> unsure;
  Identities wanted;
  TimeRange unknown_times;
  for (const Record& record : batch.events.all()) {
    const Tile event = ReadEvent(record.value).tile;
    if (event.first >= LiveFrom(batch.layout->view.source, cut, event.has_event_id())) continue;
    const uint64_t identity = IdentityInBatch(record, event);
    unsure.emplace_back(record.sequence, identity);
    if (known_.contains(identity)) continue;
    wanted.insert(identity);
    if (event.first < known_times_.first || event.first > known_times_.last) {
      unknown_times.Add({event.first, event.first});
    }
  }
  if (!unknown_times.empty()) {
    SourceOpener opener(project.Locations({}), execution);
    // A source that cannot be read must not stop the stream. Its events are then reported as late.
    const Status scanned = Scan(*batch.layout, unknown_times, wanted, opener);
    if (scanned.IsCancelled()) return scanned;
  }
  for (const auto& [row, identity] : unsure) {
    if (wanted.contains(identity)) split.late.push_back(row);
  }
  split.repeats = std::ssize(unsure) - std::ssize(split.late);
  return split;
}

}  // namespace featurewell::stream
