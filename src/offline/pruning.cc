#include "offline/pruning.h"

#include <algorithm>

namespace featurewell {
namespace {

bool LacksLabelKeys(const BoundLookup& lookup, size_t part, const LabelIndex& labels) {
  for (size_t k = 0; k < lookup.keys.size(); ++k) {
    const BoundKey& key = lookup.keys[k];
    const KeyTable& table = labels.groups().column(k);
    const ArrayPtr bounds = lookup.dataset->Bounds(part, key.source.name);
    if (!bounds) continue;
    const auto encoded = key.Encode(bounds);
    if (!encoded.ok() || (*encoded)->null_count() > 0) continue;
    if (bounds->length() == 1) {
      uint32_t id = kNoKey;
      table.Find(*(*encoded)->data(), 0, std::span(&id, 1));
      if (id == kNoKey) return true;
      continue;
    }
    const arrow::Type::type stored = bounds->type_id();
    const bool keeps_order = key.encoding == KeyEncoding::kWord
                                 ? arrow::is_signed_integer(stored)
                                 : arrow::is_base_binary_like(stored);
    // Going through the labels' keys must cost less than reading the part's would.
    const bool is_worth_it = table.size() < lookup.dataset->PartRows(part);
    if (keeps_order && is_worth_it && !table.HasKeyWithin(*(*encoded)->data())) return true;
  }
  return false;
}

}  // namespace

std::vector<PartVerdict> PruneParts(const BoundLookup& lookup, const LabelIndex& labels) {
  const Dataset& dataset = *lookup.dataset;
  const TimeRange label_times = labels.times().range();
  std::vector<std::optional<TimeRange>> times(dataset.part_count());
  // No label takes a snapshot older than one that all of them can see.
  Nanos oldest_useful_copy = -kForever;
  for (size_t part = 0; lookup.event_time && part < times.size(); ++part) {
    const auto& known = times[part] = KnownTimes(dataset, part, *lookup.event_time);
    if (known && lookup.snapshot && lookup.arrivals.empty() &&
        known->last + lookup.lag <= label_times.first) {
      oldest_useful_copy = std::max(oldest_useful_copy, known->last);
    }
  }
  const auto judge = [&](size_t part) {
    if (labels.size() == 0) return PartVerdict::kOtherKeys;
    if (const auto& known = times[part]) {
      if (known->first + lookup.lag > label_times.last) return PartVerdict::kTooNew;
      if (known->last < oldest_useful_copy) return PartVerdict::kSuperseded;
      if (known->last < label_times.first - lookup.max_age) return PartVerdict::kTooOld;
    }
    // A copy hides the older ones even if it has none of the labels' keys.
    return !lookup.snapshot && LacksLabelKeys(lookup, part, labels) ? PartVerdict::kOtherKeys
                                                                    : PartVerdict::kRead;
  };
  std::vector<PartVerdict> verdicts(times.size());
  for (size_t part = 0; part < verdicts.size(); ++part) verdicts[part] = judge(part);
  return verdicts;
}

}  // namespace featurewell
