#include "stream/dry_run.h"

#include <algorithm>
#include <utility>

#include <arrow/table.h>

#include "stream/feature_values.h"

namespace featurewell::stream {
namespace {

Status SampleLines(const std::string& path, size_t count, Messages& sample, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const InputPtr input, OpenLines(path, {}));
  while (!input->is_at_end() && sample.all.size() < count && !sample.is_full()) {
    ARROW_RETURN_NOT_OK(input->Poll(sample, std::chrono::milliseconds(50)));
    ARROW_RETURN_NOT_OK(execution.Advance(0));
  }
  sample.all.resize(std::min(count, sample.all.size()));
  return Status::OK();
}

Status SampleTopic(const Endpoint& topic, int64_t count, Messages& sample) {
  ARROW_ASSIGN_OR_RAISE(TopicReader reader, TopicReader::Open(topic, count));
  while (!sample.is_full()) {
    ARROW_ASSIGN_OR_RAISE(const KafkaMessage message, reader.Next());
    if (!message) break;
    sample.Add({sample.IndexOf(PartitionName(topic.name, message->partition)), false,
                message->offset, message->offset, KeyOf(*message), ValueOf(*message)});
  }
  return Status::OK();
}

}  // namespace

Result<DryRun> TrySample(const ProjectPtr& project, const Reading& reading,
                         const std::string& input, int64_t count, Execution& execution) {
  const std::vector<FeatureView> views = reading.Views();
  if (views.empty()) {
    return InView(reading.routes[0].view.name,
                  Error(ErrorKind::kDefinition, reading.routes[0].obstacle));
  }
  ARROW_ASSIGN_OR_RAISE(Intake intake, Intake::Make(project, reading.source, views, execution));
  Messages sample;
  ARROW_RETURN_NOT_OK(input.empty()
                          ? SampleTopic(reading.source.topic, count, sample)
                          : SampleLines(input, static_cast<size_t>(count), sample, execution));
  ARROW_ASSIGN_OR_RAISE(const Verdict verdict, intake.Judge(sample, {}, execution));
  const TablePtr& rows = verdict.events.rows();
  DryRun tried{.messages = std::ssize(verdict.messages),
               .as_of_us = rows->num_rows() == 0
                               ? NowMicros()
                               : FloorDivide(verdict.addition.newest_event, kNanosPerMicro) + 1,
               .dead_letters = LettersOf(verdict, sample)};
  for (FeatureView view : views) {
    const Source own = std::exchange(view.source, {});
    view.source = {{.name = "the sample"}};
    view.source.table = view.source.name;
    view.source.timestamp_field = own.timestamp_field;
    view.source.created_timestamp_column = own.created_timestamp_column;
    view.source.event_id_column = own.event_id_column;
    view.source.where = own.where;
    ARROW_ASSIGN_OR_RAISE(const TablePtr keys, DistinctKeys(view, *rows));
    ARROW_ASSIGN_OR_RAISE(tried.features[view.name],
                          ComputeFeatures(view, keys, tried.as_of_us,
                                          {{.tables = {{view.source.table, rows}}}}, execution));
  }
  return tried;
}

}  // namespace featurewell::stream
