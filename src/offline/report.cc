#include "offline/report.h"

#include <algorithm>

#include "offline/pruning.h"

namespace featurewell {
namespace {

Result<TimeRange> TimesOf(const Dataset& dataset, const TimeColumn& column) {
  TimeRange range;
  const auto add = [&](const arrow::ArrayVector& run, int64_t /*rows*/) -> Status {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, column.Read(run[0]));
    range.Add(LabelTimes({times}, column.unit).range());
    return Status::OK();
  };
  for (size_t part = 0; part < dataset.part_count(); ++part) {
    if (const auto known = KnownTimes(dataset, part, column)) {
      range.Add(*known);
    } else {
      ARROW_RETURN_NOT_OK(ScanPart(dataset, part, {{WantedColumn{column.name}}}, add));
    }
  }
  return range;
}

Result<std::string> ExampleKey(const Dataset& dataset, const std::string& column) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr sample, Sample(dataset, column));
  int64_t row = 0;
  while (row + 1 < sample->length() && sample->IsNull(row)) ++row;
  return Concat(column, "=", ShowValue(*sample, row));
}

Result<std::string> KeysDiffer(const BoundLookup& lookup, const BoundLabels& labels) {
  std::string in_labels;
  std::string in_source;
  for (const BoundKey& key : lookup.keys) {
    std::string label_key = key.label_column;
    if (labels.dataset->Has(key.label_column)) {
      ARROW_ASSIGN_OR_RAISE(label_key, ExampleKey(*labels.dataset, key.label_column));
    }
    ARROW_ASSIGN_OR_RAISE(const auto source_key, ExampleKey(*lookup.dataset, key.source.name));
    in_labels += " " + label_key;
    in_source += " " + source_key;
  }
  return Concat("none of the labels' key values is in the source at those times. The labels have",
                in_labels, " and the source has", in_source,
                ". Look for a different id, letter case, padding or prefix.");
}

Result<std::string> WhyNothingMatched(const BoundLookup& lookup, const MatchTally& tally,
                                      const BoundLabels& labels, const TimeRange& label_times) {
  if (tally.labels_usable == 0) return "every label has a null key or time.";
  if (lookup.dataset->rows() == 0) return Concat(Quote(lookup.dataset->name()), " has no rows.");
  std::string ranges;
  if (lookup.event_time) {
    ARROW_ASSIGN_OR_RAISE(const TimeRange times, TimesOf(*lookup.dataset, *lookup.event_time));
    if (times.empty()) return Concat("every ", Quote(lookup.event_time->name), " is null.");
    ranges = Concat(" The source's time range is ", FormatRange(times), " and the labels' is ",
                    FormatRange(label_times), " (UTC).");
    if (times.first + lookup.lag > label_times.last) {
      return Concat("every row becomes visible after the last label.", ranges,
                    " Check their units and time zones, and any delay.");
    }
    const bool is_too_old =
        tally.labels_expired > 0 || times.last < label_times.first - lookup.max_age;
    if (is_too_old && lookup.windows) {
      return Concat("the events are older than its longest window.", ranges, " Check the times.");
    }
    if (is_too_old && lookup.match != Match::kExact) {
      return Concat("the rows are older than its ttl of ", FormatDuration(lookup.max_age), ".",
                    ranges, " Raise the ttl, or check the times.");
    }
  }
  const bool shares_keys = std::ranges::any_of(
      tally.parts, [](const auto& counts) { return counts && counts->rows_of_label_keys > 0; });
  if (!shares_keys && lookup.filter) {
    return Concat("no row of the labels' keys passes the source's where, ",
                  Quote(lookup.filter->text()), ". Check that and the keys.");
  }
  if (!shares_keys && !lookup.keys.empty()) return KeysDiffer(lookup, labels);
  if (lookup.windows) return Concat("no event lies in a window of a label of its key.", ranges);
  if (lookup.match == Match::kExact) return Concat("no row has exactly its label's time.", ranges);
  if (lookup.snapshot) {
    return Concat("no label's key is in the newest snapshot that it can see.", ranges);
  }
  return Concat("each key's rows become visible only after its labels.", ranges);
}

}  // namespace

Result<ViewReport> ReportOn(const BoundLookup& lookup, const MatchTally& tally,
                            const BoundLabels& labels, const TimeRange& label_times) {
  ViewReport report{.name = lookup.name,
                    .rows_total = lookup.dataset->rows(),
                    .labels = tally.labels,
                    .labels_skipped = tally.labels - tally.labels_usable,
                    .labels_matched = tally.labels_matched,
                    .labels_expired = tally.labels_expired,
                    .expired_is_lower_bound = tally.left_old_parts_unread};
  for (size_t part = 0; part < tally.parts.size(); ++part) {
    if (const auto& counts = tally.parts[part]) {
      report.rows_read += lookup.dataset->PartRows(part);
      report.rows_skipped += counts->rows_skipped;
    }
  }
  if (tally.labels > 0 && tally.labels_matched == 0) {
    ARROW_ASSIGN_OR_RAISE(const std::string cause,
                          WhyNothingMatched(lookup, tally, labels, label_times));
    report.warning = Concat("The view ", Quote(lookup.name), " matched no label: ", cause);
  }
  return report;
}

}  // namespace featurewell
