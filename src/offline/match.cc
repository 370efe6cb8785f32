#include "offline/match.h"

#include <algorithm>

#include "offline/pruning.h"

namespace featurewell {
namespace {

/// Leaves in each slot the sequence of its label's winner, or zero.
void CarryForward(const BoundLookup& lookup, const LabelIndex& labels, const Contest& contest,
                  const Snapshots& snapshots, MatchTally& tally) {
  const int64_t label_nanos = NanosPerTick(labels.times().unit());
  const int64_t row_nanos = lookup.event_time ? NanosPerTick(lookup.event_time->unit) : 0;
  const Nanos max_age = lookup.max_age;
  int64_t found = 0;
  int64_t matched = 0;
  const bool is_snapshot = lookup.snapshot;
  Stamp best;
  for (size_t position = 0, size = labels.size(); position < size; ++position) {
    const uint64_t same_key = uint64_t{labels.IsFirstOfKey(position)} - 1;
    best = Greater(
        {best.event_time & same_key, best.created_time & same_key, best.sequence & same_key},
        contest.At(position));
    const int64_t time = TickOf(best.event_time);
    const int64_t label_time = labels.TickAt(position);
    bool is_found = best.sequence != 0;
    if (is_snapshot) is_found = is_found && snapshots.IsNewest(time, label_time);
    const bool is_fresh = (Nanos{label_time} * label_nanos) - (Nanos{time} * row_nanos) <= max_age;
    const uint64_t is_matched = uint64_t{is_found} & uint64_t{is_fresh};
    contest.SequenceAt(position) = best.sequence * is_matched;
    found += int64_t{is_found};
    matched += static_cast<int64_t>(is_matched);
  }
  tally.labels_matched += matched;
  if (lookup.match != Match::kExact) tally.labels_expired += found - matched;
}

}  // namespace

Status ScanParts(const BoundLookup& lookup, const LabelIndex& labels, MatchTally& tally,
                 Execution& execution, const std::function<Result<ScanCounts>(size_t)>& scan) {
  const std::vector<PartVerdict> verdicts = PruneParts(lookup, labels);
  if (lookup.match != Match::kExact && !lookup.windows &&
      std::ranges::count(verdicts, PartVerdict::kTooOld) > 0) {
    tally.left_old_parts_unread = true;
  }
  tally.labels += static_cast<int64_t>(labels.times().rows());
  tally.labels_usable += static_cast<int64_t>(labels.size());
  tally.parts.resize(verdicts.size());
  return execution.ParallelFor(verdicts.size(), [&](size_t part) -> Status {
    if (verdicts[part] != PartVerdict::kRead) {
      return execution.Advance(lookup.dataset->PartRows(part) * kScanWork);
    }
    ARROW_ASSIGN_OR_RAISE(ScanCounts counts, scan(part));
    counts.rows_of_label_keys += tally.parts[part].value_or(ScanCounts()).rows_of_label_keys;
    tally.parts[part] = counts;
    return Status::OK();
  });
}

Result<Winners> MatchLabels(const BoundLookup& lookup, const LabelIndex& labels, MatchTally& tally,
                            Execution& execution) {
  Contest contest(labels, VisibilityOf(lookup, labels.times()),
                  lookup.created_time || !lookup.arrivals.empty());
  Snapshots snapshots;
  ARROW_RETURN_NOT_OK(ScanParts(lookup, labels, tally, execution, [&](size_t part) {
    return ScanHistory(lookup, part, labels, contest, snapshots, execution);
  }));
  ARROW_RETURN_NOT_OK(contest.Close(execution));
  snapshots.Finish();
  CarryForward(lookup, labels, contest, snapshots, tally);
  return ListWinners(contest, labels, *lookup.dataset);
}

}  // namespace featurewell
