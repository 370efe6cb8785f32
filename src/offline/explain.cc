#include "offline/explain.h"

#include <algorithm>
#include <iomanip>
#include <sstream>
#include <vector>

#include <arrow/util/string.h>

namespace featurewell {
namespace {

using arrow::internal::JoinStrings;

std::string Count(int64_t count, std::string_view noun) {
  return Concat(FormatCount(count), " ", noun, count == 1 ? "" : "s");
}

std::string Describe(const Dataset& dataset) {
  const std::string files = dataset.file_count() > 1
                                ? " in " + Count(static_cast<int64_t>(dataset.file_count()), "file")
                                : "";
  return Concat(dataset.name(), ": ", Count(dataset.rows(), "row"), files);
}

std::string DescribeKeys(const BoundLookup& lookup) {
  std::vector<std::string> keys;
  keys.reserve(lookup.keys.size());
  for (const BoundKey& key : lookup.keys) {
    keys.push_back(key.source.name + " = labels." + key.label_column);
  }
  return keys.empty() ? "none" : JoinStrings(keys, " and ");
}

std::string DescribeMatch(const BoundLookup& lookup) {
  std::vector<std::string> conditions;
  if (lookup.event_time) {
    const std::string& time = lookup.event_time->name;
    if (lookup.match == Match::kExact) {
      conditions.push_back(time + " = t");
    } else if (lookup.lag > 1) {
      conditions.push_back(Concat(time, " <= t - ", FormatDuration(lookup.lag)));
    } else if (!lookup.sees_the_future()) {
      conditions.push_back(time + (lookup.lag == 1 ? " < t" : " <= t"));
    }
    if (lookup.max_age > 0 && lookup.max_age < kForever) {
      conditions.push_back(Concat(time, " >= t - ", FormatDuration(lookup.max_age)));
    }
  }
  for (const TimeColumn& arrival : lookup.arrivals) conditions.push_back(arrival.name + " <= t");
  std::string_view subject = lookup.event_time ? "the newest row" : "a static row";
  if (lookup.snapshot) subject = "the row in the newest snapshot";
  return conditions.empty() ? Concat(subject, ", whatever t is")
                            : Concat(subject, " with ", JoinStrings(conditions, " and "));
}

std::string DescribeColumns(const TrainingJob& job, size_t lookup) {
  std::vector<std::string> columns;
  for (size_t c = 0; c < job.columns.size(); ++c) {
    if (job.columns[c].lookup != lookup) continue;
    const auto& field = job.schema->field(static_cast<int>(job.labels.columns.size() + c));
    columns.push_back(Concat(field->name(), " (", *field->type(), ")"));
  }
  return JoinStrings(columns, ", ");
}

}  // namespace

std::string Explain(const TrainingJob& job) {
  std::ostringstream text;
  const auto line = [&](std::string_view heading, const auto&... parts) {
    text << "  " << std::left << std::setw(9) << heading << Concat(parts...) << "\n";
  };
  text << "Labels\n";
  line("source", Describe(*job.labels.dataset));
  line("time", "t = ", job.labels.time ? job.labels.time->name : "now");
  for (size_t i = 0; i < job.lookups.size(); ++i) {
    const BoundLookup& lookup = job.lookups[i];
    const std::string& view = job.plan.lookups[i].view.name;
    text << "View " << view << (view == lookup.name ? "" : " as " + lookup.name) << "\n";
    line("source", Describe(*lookup.dataset));
    line("keys", DescribeKeys(lookup));
    line("match", DescribeMatch(lookup));
    line("ties", lookup.created_time ? "the greatest " + lookup.created_time->name + ", then " : "",
         "the row read last");
    line("gives", DescribeColumns(job, i));
  }
  text << "Run\n";
  line("labels", Count(job.chunk_count(), "chunk"), ", indexed by ",
       Count(static_cast<int64_t>(job.key_sets.size()), "key set"));
  line("limits", Count(job.resources.threads, "thread"), ", ",
       FormatCount(job.resources.memory_limit / 1'000'000), " MB");
  return text.str();
}

}  // namespace featurewell
