#include "offline/explain.h"

#include <algorithm>
#include <vector>

#include <arrow/util/string.h>

#include "offline/bound_windows.h"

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

std::string DescribeKeys(const BoundLookup& lookup, const Step& step) {
  std::vector<std::string> keys;
  keys.reserve(lookup.keys.size());
  for (const BoundKey& key : lookup.keys) {
    keys.push_back(key.source.name + (step.keys[key.binding].origin.step ? " = " : " = labels.") +
                   key.label_column);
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
    if (!lookup.windows && lookup.max_age > 0 && lookup.max_age < kForever) {
      conditions.push_back(Concat(time, " >= t - ", FormatDuration(lookup.max_age)));
    }
  }
  for (const TimeColumn& arrival : lookup.arrivals) {
    const std::string delay = Concat(" - ", FormatDuration(arrival.batch_delay), " for batch rows");
    conditions.push_back(Concat(arrival.name, " <= t", arrival.batch_delay > 0 ? delay : ""));
  }
  std::string_view subject = lookup.event_time ? "the newest row" : "a static row";
  if (lookup.windows) subject = "the events";
  if (lookup.snapshot) subject = "the row in the newest snapshot";
  return conditions.empty() ? Concat(subject, ", whatever t is")
                            : Concat(subject, " with ", JoinStrings(conditions, " and "));
}

std::string Describe(const BoundAggregation& bound, const BoundWindows& windows) {
  const Aggregation& aggregation = bound.definition;
  return Concat(aggregation.name, " = ", aggregation.function, "(", aggregation.column, ")",
                aggregation.where.empty() ? "" : " where " + aggregation.where,
                aggregation.by.empty() ? "" : " by " + aggregation.by, " over ",
                ToString(windows.windows[bound.window]));
}

std::string DescribeColumns(const TrainingJob& job, size_t step) {
  std::vector<std::string> columns;
  for (size_t c = 0; c < job.plan.outputs.size(); ++c) {
    const OutputColumn& output = job.plan.outputs[c];
    if (output.step != step) continue;
    const TypePtr& type = job.program.slot_types[job.program.outputs[c]];
    columns.push_back(
        Concat(output.name, " (", *type,
               output.default_value.empty() ? "" : ", default " + output.default_value, ")"));
  }
  return JoinStrings(columns, ", ");
}

template <typename... Parts>
std::string Line(std::string_view heading, const Parts&... parts) {
  return Concat("  ", heading, std::string(9 - heading.size(), ' '), parts..., "\n");
}

std::string DescribePass(const BoundLookup& lookup, const Step& step) {
  std::string text = Line("source", Describe(*lookup.dataset));
  if (!step.view.source.where.empty()) text += Line("where", step.view.source.where);
  text += Line("keys", DescribeKeys(lookup, step)) + Line("match", DescribeMatch(lookup));
  if (!lookup.windows) {
    return text +
           Line("ties",
                lookup.created_time ? "the greatest " + lookup.created_time->name + ", then " : "",
                "the row read last");
  }
  if (lookup.windows->event_id) {
    text += Line("repeats", "one for each ", step.view.source.event_id_column);
  }
  for (const BoundAggregation& aggregation : lookup.windows->aggregations) {
    text += Line("window", Describe(aggregation, *lookup.windows));
  }
  return text;
}

std::string DescribeStep(const TrainingJob& job, size_t index) {
  const Step& step = job.plan.steps[index];
  std::string text;
  for (const BoundLookup& lookup : job.lookups) {
    if (lookup.step == index) text += DescribePass(lookup, step);
  }
  for (const Program::Operation& operation : job.program.operations) {
    if (operation.step == index && !operation.formula.empty()) {
      text += Line("computes", operation.formula);
    }
  }
  if (const std::string columns = DescribeColumns(job, index); !columns.empty()) {
    text += Line("gives", columns);
  }
  if (text.empty()) return text;
  return Concat("View ", step.view.name, step.view.name == step.name ? "" : " as " + step.name,
                "\n", text);
}

}  // namespace

std::string Explain(const TrainingJob& job) {
  std::string text = "Labels\n" + Line("source", Describe(*job.labels.dataset)) +
                     Line("time", "t = ", job.labels.time ? job.labels.time->name : "now");
  for (size_t step = 0; step < job.plan.steps.size(); ++step) text += DescribeStep(job, step);
  return text + "Run\n" +
         Line("labels", Count(job.chunk_count(), "chunk"), ", indexed by ",
              Count(job.program.CountKeySets(), "key set")) +
         Line("limits", Count(job.resources.threads, "thread"), ", ",
              FormatCount(job.resources.memory_limit / 1'000'000), " MB");
}

}  // namespace featurewell
