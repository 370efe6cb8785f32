#include "stream/worker.h"

#include <algorithm>
#include <cctype>
#include <future>
#include <ranges>
#include <thread>
#include <utility>

#include "online/reader.h"
#include "runtime/hash.h"
#include "runtime/limits.h"

namespace featurewell::stream {
namespace {

using Clock = std::chrono::steady_clock;

bool Runs(const Reading& reading) { return std::ranges::any_of(reading.routes, &Route::runs); }

class Worker {
 public:
  Worker(const FeatureStore& store, const WorkerOptions& options)
      : project_(store.serving().project()),
        project_name_(store.config().project),
        options_(&options) {}

  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() { Stop(); }

  Result<Tally> Run(const std::function<bool()>& should_stop) {
    ARROW_ASSIGN_OR_RAISE(const std::vector<Reading> first, Wanted());
    ARROW_RETURN_NOT_OK(RequireWork(first));
    if (options_->metrics_port) {
      ARROW_ASSIGN_OR_RAISE(const uint16_t port,
                            metrics_.Serve(options_->metrics_host, *options_->metrics_port));
      Log::Write(Log::Level::kInfo, "listening",
                 {{"http", JoinAddress(options_->metrics_host, port)}});
    }
    Follow(first, /*may_start=*/true);
    for (auto planned_at = Clock::now();
         failure_.ok() && !(options_->ends() && running_.empty()) && !should_stop();) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      Reap();
      if (Clock::now() < planned_at + std::chrono::milliseconds(500)) continue;
      planned_at = Clock::now();
      const Status replanned = Catching([&] { return Replan(); });
      if (!replanned.ok()) {
        log_.Tally(Log::Level::kWarning, "not replanned", {{"detail", replanned.message()}});
      }
    }
    Stop();
    while (!running_.empty()) Collect(running_.begin());
    ARROW_RETURN_NOT_OK(failure_);
    return tally_;
  }

 private:
  struct Running {
    std::unique_ptr<Feed> feed;
    std::stop_source stop;
    std::future<Result<Tally>> outcome;
  };
  /// Its reader and its source.
  using Name = std::pair<std::string, std::string>;

  Result<std::vector<Reading>> Wanted() {
    ARROW_ASSIGN_OR_RAISE(std::vector<Reading> all, PlanReadings(*project_));
    if (!options_->reads_topic()) {
      if (options_->names.size() > 1) {
        return Error(ErrorKind::kArgument, "Name only the one source that the events are of.");
      }
      ARROW_ASSIGN_OR_RAISE(Reading whole,
                            WholeSource(all, options_->names.empty() ? "" : options_->names[0]));
      return std::vector{std::move(whole)};
    }
    ARROW_ASSIGN_OR_RAISE(all, Choose(std::move(all), options_->names));
    std::erase_if(all,
                  [](const Reading& reading) { return reading.source.kind != SourceKind::kKafka; });
    return all;
  }

  /// What can never work is said at once, and not only logged.
  Status RequireWork(const std::vector<Reading>& readings) const {
    if (readings.empty()) {
      return Error(ErrorKind::kArgument,
                   options_->names.empty() ? "No view reads" : "None of these jobs reads",
                   " a KafkaSource. Apply one, or give JSON Lines as the input.");
    }
    Status obstacle;
    for (const Reading& reading : readings) {
      for (const Route& route : reading.routes) {
        if (route.obstacle.empty() || route.pipeline.kind != SinkKind::kArchive) continue;
        obstacle = InView(route.view.name, Error(ErrorKind::kDefinition, route.obstacle));
        Log::Write(Log::Level::kError, "left out",
                   {{"job", reading.job}, {"detail", obstacle.message()}});
      }
      if (!Runs(reading)) continue;
      ARROW_RETURN_NOT_OK(About("Source", reading.source.name, ErrorKind::kDefinition,
                                MessageParser::Make(reading.source)));
      if (options_->reads_topic()) {
        ARROW_RETURN_NOT_OK(About("Source", reading.source.name, ErrorKind::kConfig,
                                  Kafka::Check(reading.source.topic)));
      }
    }
    if (std::ranges::any_of(readings, Runs)) return Status::OK();
    ARROW_RETURN_NOT_OK(obstacle);
    return options_->ends()
               ? Error(ErrorKind::kArgument, "Every pipeline is switched off. Switch one on.")
               : Status::OK();
  }

  Status Replan() {
    ARROW_ASSIGN_OR_RAISE(const int64_t revision, project_->registry().LastRevision());
    ARROW_ASSIGN_OR_RAISE(auto off, ArchiveOf(*project_).jobs().SwitchedOff());
    if (planned_for_ == std::pair(revision, off) && is_complete_) return Status::OK();
    const Result<std::vector<Reading>> wanted = Wanted();
    // What was named may have been deleted.
    if (KindOf(wanted.status()) != ErrorKind::kArgument) ARROW_RETURN_NOT_OK(wanted);
    Follow(wanted.ValueOr({}), /*may_start=*/!options_->ends());
    planned_for_ = {revision, std::move(off)};
    return wanted.status();
  }

  /// Kafka's tools and ACLs expect a group's name to look like a topic's.
  std::string GroupOf(const Reading& reading) const {
    std::string name = reading.reader;
    std::ranges::replace_if(
        name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '-' && c != '_'; }, '.');
    return Concat("featurewell.", project_name_, ".", name,
                  name == reading.reader ? "" : "." + ToHex(HashBytes(reading.reader)).substr(10));
  }

  void Follow(const std::vector<Reading>& readings, bool may_start) {
    std::set<Name> wanted;
    is_complete_ = true;
    for (const Reading& reading : readings | std::views::filter(Runs)) {
      const Name name = *wanted.emplace(reading.reader, reading.source.name).first;
      if (const auto known = running_.find(name); known != running_.end()) {
        known->second.feed->Replan(reading);
        // It can be started again once it has ended.
        if (known->second.stop.stop_requested()) is_complete_ = false;
      } else if (may_start) {
        Running& fresh = running_[name];
        fresh.feed =
            std::make_unique<Feed>(project_, reading, *options_, GroupOf(reading), metrics_);
        fresh.outcome = std::async(std::launch::async,
                                   [feed = fresh.feed.get(), stop = fresh.stop.get_token()] {
                                     return Catching([&] { return feed->Run(stop); });
                                   });
      }
    }
    for (auto& [name, running] : running_) {
      if (!wanted.contains(name)) running.stop.request_stop();
    }
  }

  void Reap() {
    for (auto each = running_.begin(); each != running_.end();) {
      const bool has_ended =
          each->second.outcome.wait_for(Clock::duration::zero()) == std::future_status::ready;
      each = has_ended ? Collect(each) : std::next(each);
    }
  }

  std::map<Name, Running>::iterator Collect(std::map<Name, Running>::iterator ended) {
    const Result<Tally> outcome = ended->second.outcome.get();
    if (outcome.ok()) tally_.Add(*outcome);
    failure_ &= outcome.status();
    return running_.erase(ended);
  }

  void Stop() {
    for (Running& running : std::views::values(running_)) running.stop.request_stop();
  }

  ProjectPtr project_;
  std::string project_name_;
  const WorkerOptions* options_;
  Metrics metrics_;
  Log log_;
  std::pair<int64_t, JobBook::Names> planned_for_;
  bool is_complete_ = false;
  Tally tally_;
  Status failure_;
  std::map<Name, Running> running_;
};

}  // namespace

Result<Tally> RunWorker(const FeatureStore& store, const WorkerOptions& options,
                        const std::function<bool()>& should_stop) {
  ARROW_RETURN_NOT_OK(PrepareForThreads());
  KeepFreedMemory(/*largest=*/32 << 20);
  return Worker(store, options).Run(should_stop);
}

}  // namespace featurewell::stream
