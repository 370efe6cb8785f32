#include "stream/job_status.h"

#include <algorithm>
#include <future>
#include <utility>

#include "stream/events.h"
#include "stream/input.h"
#include "stream/kafka.h"

namespace featurewell::stream {
namespace {

constexpr int64_t kShownEvents = 50;

/// By partition, the places of the first message that can still be read, and after the last.
using Spans = std::map<std::string, Kafka::Extent>;

Result<Spans> SpansOf(const Source& source, const StreamArchive::Standing& standing) {
  Spans spans;
  for (const auto& [partition, position] : standing.positions) {
    spans[partition] = {position.next, position.next};
  }
  if (source.kind != SourceKind::kKafka) return spans;
  ARROW_ASSIGN_OR_RAISE(const auto kafka, Kafka::Open(source.topic, {.is_quiet = true}));
  ARROW_ASSIGN_OR_RAISE(const auto extents, kafka->Extents(std::chrono::seconds(3)));
  for (const auto& [number, extent] : extents) {
    const std::string partition = PartitionName(source.topic.name, number);
    const Position position = standing.Of(partition);
    spans[partition] = {std::max(position.next, position.base + extent.low),
                        std::max(position.next, position.base + extent.high)};
  }
  return spans;
}

class Description {
 public:
  Description(const OnlineProject& project, const Reading& reading,
              const std::vector<JobBook::Member>& members)
      : reading_(&reading), archive_(ArchiveOf(project)) {
    std::ranges::copy_if(members, std::back_inserter(members_),
                         [&](const auto& member) { return member.reader == reading.reader; });
  }

  Status Gather() {
    if (!reading_->is_live()) return Status::OK();
    const StreamArchive stream = archive_.StreamOf(reading_->source.name);
    ARROW_ASSIGN_OR_RAISE(standing_, stream.Read());
    ARROW_ASSIGN_OR_RAISE(dead_letters_, stream.CountDeadLetters());
    spans_ = SpansOf(reading_->source, standing_);
    return Status::OK();
  }

  Status AddTo(Json& job) const {
    job["sources"].push_back(OfSource());
    for (const Route& route : reading_->routes) {
      ARROW_ASSIGN_OR_RAISE(job["pipelines"].emplace_back(), OfPipeline(route));
    }
    for (const JobBook::Member& member : members_) {
      job["workers"].push_back({{"process", member.process},
                                {"source", reading_->source.name},
                                {"partitions", member.partitions},
                                {"seen_us", member.seen_us}});
    }
    return Status::OK();
  }

 private:
  static Json TimeOf(int64_t watermark) {
    return watermark == Watermark::kNone ? Json() : Json(FloorDivide(watermark, kNanosPerMicro));
  }

  std::string ProblemOf(const std::string& pipeline) const {
    for (const JobBook::Member& member : members_) {
      if (member.problems.contains(pipeline)) return member.problems.at(pipeline);
    }
    return "";
  }

  /// What is still to be read, and what is archived after `done`.
  Json LagOf(const Marks& done) const {
    if (!spans_.ok()) return {};
    int64_t lag = 0;
    for (const auto& [partition, span] : *spans_) {
      const int64_t next = NextIn(done, partition);
      lag += (span.high - span.low) + std::max<int64_t>(0, standing_.Of(partition).next - next);
    }
    return lag;
  }

  Json OfSource() const {
    constexpr std::array kKinds{"batch", "push", "request", "kafka"};
    Spans spans = spans_.ValueOr({});
    for (const auto& entry : standing_.positions) spans.try_emplace(entry.first);
    Json partitions = Json::array();
    for (const auto& [partition, span] : spans) {
      if (!IsOfTopic(partition)) continue;
      partitions.push_back({{"name", partition},
                            {"lag", spans_.ok() ? Json(span.high - span.low) : Json()},
                            {"watermark_us", TimeOf(standing_.Of(partition).watermark.time)}});
    }
    const std::string problem = ProblemOf("");
    return {
        {"name", reading_->source.name},
        {"kind", kKinds.at(static_cast<size_t>(reading_->source.kind))},
        {"lag", LagOf(MarksOf(standing_.positions))},
        {"watermark_us", TimeOf(NewestWatermark(standing_.positions))},
        {"dead_letters", dead_letters_},
        {"partitions", partitions},
        {"problem", problem.empty() && reading_->is_live() ? spans_.status().message() : problem}};
  }

  Result<Json> OfPipeline(const Route& route) const {
    const Pipeline& pipeline = route.pipeline;
    ARROW_ASSIGN_OR_RAISE(const Marks done,
                          pipeline.kind == SinkKind::kArchive
                              ? MarksOf(standing_.positions)
                              : archive_.jobs().ProgressOf(pipeline.name, standing_.id));
    const std::string problem = route.obstacle.empty() ? ProblemOf(pipeline.name) : route.obstacle;
    const char* if_on = problem.empty() ? "on" : "failing";
    return Json{{"view", pipeline.view},
                {"sink", route.sink_name()},
                {"source", reading_->source.name},
                {"state", route.is_on ? if_on : "off"},
                {"lag", LagOf(done)},
                {"problem", problem}};
  }

  const Reading* reading_;
  Archive archive_;
  std::vector<JobBook::Member> members_;
  StreamArchive::Standing standing_;
  int64_t dead_letters_ = 0;
  Result<Spans> spans_;
};

}  // namespace

Result<Json> DescribeJobs(const OnlineProject& project, const std::vector<std::string>& names) {
  const JobBook book = ArchiveOf(project).jobs();
  ARROW_ASSIGN_OR_RAISE(std::vector<Reading> readings, PlanReadings(project));
  ARROW_ASSIGN_OR_RAISE(readings, Choose(std::move(readings), names));
  ARROW_ASSIGN_OR_RAISE(const auto members, book.Members());
  std::vector<Description> descriptions;
  descriptions.reserve(readings.size());
  // Each may wait for a broker that is down.
  std::vector<std::future<Status>> gathering;
  for (const Reading& reading : readings) {
    const bool may_wait = reading.source.kind == SourceKind::kKafka;
    gathering.push_back(std::async(may_wait ? std::launch::async : std::launch::deferred,
                                   &Description::Gather,
                                   &descriptions.emplace_back(project, reading, members)));
  }
  Json jobs = Json::array();
  for (size_t i = 0; i < readings.size(); ++i) {
    if (i == 0 || readings[i].job != readings[i - 1].job) {
      Json& job = jobs.emplace_back(
          Json{{"name", readings[i].job}, {"workers", Json::array()}, {"history", Json::array()}});
      ARROW_ASSIGN_OR_RAISE(const auto history, book.HistoryOf(readings[i].job, kShownEvents));
      for (const JobBook::Event& each : history) {
        job["history"].push_back({{"time_us", each.time_us},
                                  {"process", each.process},
                                  {"event", each.event},
                                  {"detail", each.detail}});
      }
    }
    ARROW_RETURN_NOT_OK(gathering[i].get());
    ARROW_RETURN_NOT_OK(descriptions[i].AddTo(jobs.back()));
  }
  return jobs;
}

}  // namespace featurewell::stream
