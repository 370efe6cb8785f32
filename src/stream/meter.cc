#include "stream/meter.h"

#include <algorithm>
#include <ranges>

#include <arrow/table.h>

namespace featurewell::stream {

using Counter = Metrics::Counter;
using Gauge = Metrics::Gauge;

void Tally::Add(const Tally& other) {
  messages += other.messages;
  archived += other.archived;
  repeats += other.repeats;
  for (const auto& [reason, count] : other.dead_letters) dead_letters[reason] += count;
  examples.insert(other.examples.begin(), other.examples.end());
  letters_in.insert(other.letters_in.begin(), other.letters_in.end());
}

Json ToJson(const Tally& tally) {
  return {{"messages", tally.messages},         {"archived", tally.archived},
          {"repeats", tally.repeats},           {"examples", tally.examples},
          {"dead_letters", tally.dead_letters}, {"letters_in", tally.letters_in}};
}

Meter::Meter(const Workplace& place, std::string source, bool notes_letters)
    : place_(&place), source_(std::move(source)), notes_letters_(notes_letters) {
  // A counter that appears with its first event shows no increase.
  for (const char* reason : kReasons) {
    place.metrics->Add(Counter::kDeadLetters, {{"source", source_}, {"reason", reason}}, 0);
  }
}

void Meter::Count(const Verdict& verdict, const std::string& letters_in) {
  Tally own{std::ssize(verdict.messages), verdict.events.rows()->num_rows(), verdict.repeats};
  for (const Rejection& why : std::views::values(verdict.rejections)) {
    const char* reason = NameOf(why.reason);
    if (own.dead_letters[reason]++ > 0) continue;
    own.examples[reason] = why.detail;
    own.letters_in = {letters_in};
    if (!notes_letters_ || tally_.examples.contains(reason)) continue;
    place_->history.Note("dead letter", Concat(reason, " (the first such): ", why.detail),
                         Log::Level::kWarning);
  }
  tally_.Add(own);

  Metrics& metrics = *place_->metrics;
  const StringMap labels{{"source", source_}};
  metrics.Add(Counter::kMessages, labels, own.messages);
  metrics.Add(Counter::kArchived, labels, own.archived);
  metrics.Add(Counter::kRepeats, labels, own.repeats);
  metrics.Observe(Metrics::Histogram::kLateness, labels, verdict.lateness);
  for (const auto& [reason, count] : own.dead_letters) {
    metrics.Add(Counter::kDeadLetters, {{"source", source_}, {"reason", reason}}, count);
  }
  for (const auto& [view, count] : verdict.null_keys) {
    metrics.Add(Counter::kNullKeys, {{"view", view}}, count);
  }
  for (const std::string& column : std::views::keys(verdict.emptied)) {
    log_.Tally(Log::Level::kWarning, "archived as null", {{"source", source_}, {"column", column}});
  }
}

void Meter::Measure(const std::string& job, Reach reach, const Followers::Progress& progress) {
  auto outdated = std::exchange(gauges_, {});
  const auto set = [&](Gauge gauge, StringMap labels, int64_t value) {
    labels["job"] = job;
    place_->metrics->Set(gauge, labels, static_cast<double>(value));
    outdated.erase(*gauges_.emplace(gauge, std::move(labels)).first);
  };
  for (const auto& [partition, position] : reach.owned) {
    const int64_t end = reach.ends[partition] = std::max(reach.ends[partition], position.next);
    if (std::ranges::count(reach.partitions, partition) == 0) continue;
    const StringMap labels{{"source", source_}, {"partition", partition}};
    set(Gauge::kLag, labels, end - position.next);
    if (position.watermark.time == Watermark::kNone) continue;
    set(Gauge::kWatermark, labels, position.watermark.time / kNanosPerSecond);
  }
  for (const auto& [name, done] : progress.done) {
    int64_t lag = 0;
    for (const auto& [partition, end] : reach.ends) {
      lag += std::max<int64_t>(0, end - NextIn(done, partition));
    }
    set(Gauge::kPipelineLag, {{"pipeline", name}}, lag);
    set(Gauge::kPipelineUp, {{"pipeline", name}}, progress.problems.contains(name) ? 0 : 1);
  }
  for (const auto& [gauge, labels] : outdated) place_->metrics->Remove(gauge, labels);
}

}  // namespace featurewell::stream
