#include "stream/feed.h"

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include <arrow/table.h>

#include "runtime/periodic.h"
#include "stream/housekeeper.h"

namespace featurewell::stream {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

/// Each batch is a file and some syncs, however few messages it has.
constexpr milliseconds kShortestTurn{5};
constexpr milliseconds kPollPatience{50};
constexpr seconds kCheckpointInterval{1};
constexpr seconds kChoreInterval{2};

}  // namespace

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

Feed::Feed(ProjectPtr project, Reading reading, FeedOptions options, std::string group,
           Metrics& metrics)
    : place_{project,
             ArchiveOf(*project).StreamOf(reading.source.name),
             0,
             {ArchiveOf(*project).jobs(), reading.job},
             &metrics},
      options_(std::move(options)),
      group_(std::move(group)),
      planned_(std::move(reading)),
      member_{planned_.reader, ThisProcess()} {}

void Feed::Replan(Reading reading) {
  const std::scoped_lock lock(mutex_);
  if (reading == planned_) return;
  planned_ = std::move(reading);
  is_replanned_ = true;
}

Reading Feed::Planned() const {
  const std::scoped_lock lock(mutex_);
  return planned_;
}

Status Feed::Begin() {
  ARROW_RETURN_NOT_OK(place_.archive.Create());
  ARROW_ASSIGN_OR_RAISE(standing_, place_.archive.Read());
  place_.archive_id = standing_.id;
  return Status::OK();
}

Result<Tally> Feed::Run(const std::stop_token& stop) {
  ARROW_RETURN_NOT_OK(Begin());
  Housekeeper housekeeper(place_, options_.snapshot_every_us, NewestWatermark(standing_.positions));
  std::stop_source chores_stop;
  const auto chore = [&](const char* name, const std::function<Status(Execution&)>& work) {
    return Periodically(kChoreInterval, [&, name, work] {
      Execution own = ExecutionUntil(chores_stop.get_token(), {.threads = 1});
      const Status done = leads_ ? Catching([&] { return work(own); }) : Status::OK();
      if (!done.ok() && !done.IsCancelled())
        log_.Tally(Log::Level::kWarning, name, {{"detail", done.message()}});
    });
  };
  // A snapshot can take long, and small files must not pile up meanwhile.
  std::array chores{
      chore("compaction", [&](Execution& own) { return place_.archive.Compact(false, own); }),
      chore("housekeeping", [&](Execution& own) { return housekeeper.Tend(Planned(), own); })};
  Execution execution;
  Result<bool> is_done = false;
  while (!stop.stop_requested() && is_done.ok() && !*is_done) {
    const Status stepped = Catching([&] { return Step(execution); });
    if (options_.ends()) is_done = stepped.ok() ? IsDone() : stepped;
    if (!is_done.ok()) break;
    NoteProblem(stepped.ok() && input_ ? input_->problem() : stepped);
    if (Clock::now() > checkpoint_at_ + kCheckpointInterval)
      std::ignore = Catching([&] { return Checkpoint(); });
    if (!stepped.ok()) std::this_thread::sleep_for(milliseconds(500));
  }
  chores_stop.request_stop();
  chores = {};
  const bool led = leads_;
  const Status finished = Catching([&] { return Finish(execution); });
  ARROW_RETURN_NOT_OK(is_done.status() & finished);
  if (*is_done && led) {
    Execution own = ExecutionUntil(stop);
    const Status tended = housekeeper.Tend(reading_, own);
    if (!tended.IsCancelled()) ARROW_RETURN_NOT_OK(tended);
  }
  return tally_;
}

Status Feed::Step(Execution& execution) {
  if (is_replanned_.exchange(false)) {
    const Status adopted = Catching([&] { return Adopt(execution); });
    if (!adopted.ok()) is_replanned_ = true;
    ARROW_RETURN_NOT_OK(adopted);
  }
  Status polled;
  if (pending_.all.empty()) {
    std::this_thread::sleep_until(consumed_at_ + kShortestTurn);
    polled = input_->Poll(pending_, kPollPatience);
  }
  leads_ = input_->leads();
  ARROW_ASSIGN_OR_RAISE(standing_, place_.archive.Read());
  if (standing_.id != place_.archive_id) {
    return Error(ErrorKind::kRegistry,
                 "The source's archive has been removed. Start the worker again.");
  }
  CatchUp();
  if (!pending_.all.empty()) ARROW_RETURN_NOT_OK(Consume(execution));
  // The next one goes on from the archive's positions.
  if (!polled.ok() && pending_.all.empty()) {
    input_.reset();
    is_replanned_ = true;
  }
  return polled;
}

Result<InputPtr> Feed::OpenInput() const {
  if (options_.replays)
    return DeadLetters(reading_.source, place_.project->Locations({})).Open(place_.archive);
  if (!options_.input.empty()) return OpenLines(options_.input, standing_);
  return OpenTopic(reading_.source, group_, place_.archive, place_.history);
}

Status Feed::Adopt(Execution& execution) {
  const Reading before = std::exchange(reading_, Planned());
  const Source& source = reading_.source;
  AdoptRoutes();
  if (options_.reads_topic() && source.topic != before.source.topic) {
    input_.reset();
    pending_.Clear();
  }
  if (!intake_ || source != before.source || reading_.Views() != before.Views()) {
    intake_.reset();
    dead_letters_.emplace(source, place_.project->Locations({}));
    ARROW_ASSIGN_OR_RAISE(intake_,
                          Intake::Make(place_.project, source, reading_.Views(), execution));
  }
  if (input_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(input_, About("Source", source.name, ErrorKind::kConfig, OpenInput()));
  place_.history.Note("started", options_.replays ? "dead letters of " + source.name : source.name);
  return Status::OK();
}

void Feed::AdoptRoutes() {
  auto before = std::exchange(followers_, {});
  for (const auto* routes : {&reading_.routes, &reading_.borrowed}) {
    for (const Route& route : *routes) {
      if (!route.runs() || route.pipeline.kind == SinkKind::kArchive) continue;
      std::unique_ptr<Follower>& known = before[route.pipeline.name];
      followers_[route.pipeline.name] = known && known->route() == route
                                            ? std::move(known)
                                            : std::make_unique<Follower>(place_, route);
    }
  }
  for (const auto& ended : std::views::values(before)) {
    if (ended) ended->Checkpoint();
  }
}

Status Feed::Consume(Execution& execution) {
  consumed_at_ = Clock::now();
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `Adopt` has made both.
  auto [intake, dead_letters] = std::tie(*intake_, *dead_letters_);
  ARROW_ASSIGN_OR_RAISE(Verdict verdict, intake.Judge(pending_, standing_, execution));
  StreamArchive::Addition& addition = verdict.addition;
  const std::vector<DeadLetter> letters = LettersOf(verdict, pending_);
  std::vector<DeadLetter> unwritten = letters;
  // One that fails again is still where it was.
  std::erase_if(unwritten, [&](const DeadLetter& letter) {
    return options_.replays && !letter.why.is_archived();
  });
  for (const DeadLetter& letter : unwritten) {
    if (!letter.why.is_archived()) addition.dead.push_back(letter.id);
  }
  ARROW_RETURN_NOT_OK(dead_letters.Write(unwritten, place_.history));
  ARROW_ASSIGN_OR_RAISE(const bool is_archived,
                        addition.after.empty() ? true : place_.archive.Append(addition, execution));
  if (!is_archived && options_.replays) {
    return Error(ErrorKind::kArgument,
                 "Another process is replaying the same dead letters. Wait for it to end.");
  }
  // Another reader has archived some of them. The next step judges the rest.
  if (!is_archived) return Status::OK();
  for (const auto& [partition, after] : addition.after) standing_.positions[partition] = after;
  for (const auto& follower : std::views::values(followers_))
    follower->Deliver(verdict.events, addition, execution);
  Count(verdict, letters);
  if (!letters.empty()) tally_.letters_in.insert(dead_letters.Describe());
  pending_.Clear();
  progress_at_ = Clock::now();
  CatchUp();
  return Status::OK();
}

void Feed::Count(const Verdict& verdict, const std::vector<DeadLetter>& letters) {
  using Counter = Metrics::Counter;
  Metrics& metrics = *place_.metrics;
  const std::string& source = reading_.source.name;
  const StringMap labels{{"source", source}};
  Tally own{std::ssize(verdict.messages), verdict.events.rows()->num_rows(), verdict.repeats};
  for (const char* reason : kReasons)
    metrics.Add(Counter::kDeadLetters, {{"source", source}, {"reason", reason}}, 0);
  for (const DeadLetter& letter : letters) {
    const char* reason = NameOf(letter.why.reason);
    if (own.dead_letters[reason]++ > 0 || tally_.examples.contains(reason)) continue;
    own.examples[reason] = letter.why.detail;
    if (options_.ends()) continue;
    place_.history.Note("dead letter", Concat(reason, " (the first such): ", letter.why.detail),
                        Log::Level::kWarning);
  }
  tally_.Add(own);
  metrics.Add(Counter::kMessages, labels, own.messages);
  metrics.Add(Counter::kArchived, labels, own.archived);
  metrics.Add(Counter::kRepeats, labels, own.repeats);
  metrics.Observe(Metrics::Histogram::kLateness, labels, verdict.lateness);
  for (const auto& [reason, count] : own.dead_letters)
    metrics.Add(Counter::kDeadLetters, {{"source", source}, {"reason", reason}}, count);
  for (const auto& [view, count] : verdict.null_keys)
    metrics.Add(Counter::kNullKeys, {{"view", view}}, count);
  for (const std::string& column : std::views::keys(verdict.emptied)) {
    log_.Tally(Log::Level::kWarning, "archived as null", {{"source", source}, {"column", column}});
  }
}

/// Whoever leads also follows what came from files and replays, in case their process died.
Positions Feed::Owned() const {
  Positions owned;
  if (!input_) return owned;
  for (const std::string& partition : input_->Partitions())
    owned[partition] = standing_.Of(partition);
  const std::string own_topic = reading_.source.topic.name + "/";
  for (const auto& entry : standing_.positions) {
    if (leads_ && !(IsOfTopic(entry.first) && entry.first.starts_with(own_topic)))
      owned.insert(entry);
  }
  return owned;
}

void Feed::CatchUp() {
  const Positions owned = Owned();
  for (const bool is_export : {false, true}) {
    for (const auto& follower : std::views::values(followers_)) {
      const Route& route = follower->route();
      if (route.pipeline.is_export() != is_export) continue;
      follower->CatchUp(owned, route.follows.empty() || followers_.at(route.follows)->Has(owned));
    }
  }
}

Status Feed::Checkpoint() {
  checkpoint_at_ = Clock::now();
  const Positions owned = Owned();
  Marks least = MarksOf(owned);
  std::map<std::string, Marks> progress;
  member_.partitions = input_ ? input_->Partitions() : std::vector<std::string>();
  member_.problems.clear();
  if (!problem_.ok()) member_.problems[""] = problem_.message();
  for (const auto& [name, follower] : followers_) {
    follower->Checkpoint();
    const Marks& done = progress[name] = follower->done();
    if (!follower->failure().ok()) member_.problems[name] = follower->failure().message();
    for (auto& [partition, mark] : least)
      mark.next = std::min(mark.next, done.contains(partition) ? done.at(partition).next : 0);
  }
  if (input_) input_->Commit(least);
  Measure(owned);
  return ArchiveOf(*place_.project).jobs().Report(member_, place_.archive_id, progress);
}

void Feed::Measure(const Positions& owned) {
  using Gauge = Metrics::Gauge;
  auto outdated = std::exchange(gauges_, {});
  const auto set = [&](Gauge gauge, StringMap labels, auto value) {
    labels["job"] = reading_.job;
    place_.metrics->Set(gauge, labels, static_cast<double>(value));
    outdated.erase(*gauges_.emplace(gauge, std::move(labels)).first);
  };
  auto ends = input_ ? input_->Ends() : std::map<std::string, int64_t>();
  for (const auto& [partition, position] : owned) {
    ends[partition] = std::max(ends[partition], position.next);
    if (std::ranges::count(member_.partitions, partition) == 0) continue;
    const StringMap labels{{"source", reading_.source.name}, {"partition", partition}};
    set(Gauge::kLag, labels, ends[partition] - position.next);
    if (position.watermark.time != Watermark::kNone)
      set(Gauge::kWatermark, labels, position.watermark.time / kNanosPerSecond);
  }
  for (const auto& [name, follower] : followers_) {
    set(Gauge::kPipelineUp, {{"pipeline", name}}, follower->failure().ok() ? 1 : 0);
    // One that is failing no longer knows how far it had got.
    const Marks done =
        follower->failure().ok()
            ? follower->done()
            : ArchiveOf(*place_.project).jobs().ProgressOf(name, place_.archive_id).ValueOr({});
    int64_t lag = 0;
    for (const auto& [partition, end] : ends)
      lag += std::max<int64_t>(0, end - (done.contains(partition) ? done.at(partition).next : 0));
    set(Gauge::kPipelineLag, {{"pipeline", name}}, lag);
  }
  for (const auto& [gauge, labels] : outdated) place_.metrics->Remove(gauge, labels);
}

Result<bool> Feed::IsDone() const {
  constexpr seconds kPatience{20};
  if (Clock::now() > progress_at_ + kPatience) ARROW_RETURN_NOT_OK(input_->problem());
  if (!input_->is_at_end() || !pending_.all.empty()) return false;
  const Positions owned = Owned();
  Status failure;
  for (const auto& [name, follower] : followers_) {
    const std::string& follows = follower->route().follows;
    const bool is_stuck =
        !follower->failure().ok() || (!follows.empty() && !followers_.at(follows)->failure().ok());
    if (!is_stuck && !follower->Has(owned)) return false;
    failure &= InContext(follower->failure(), ErrorKind::kStore,
                         Concat("The events are archived, but have not reached ", Quote(name)));
  }
  ARROW_RETURN_NOT_OK(failure);
  return true;
}

Status Feed::Finish(Execution& execution) {
  const Status saved = Checkpoint();
  followers_.clear();
  input_.reset();
  Measure({});
  const Status compacted = leads_ ? place_.archive.Compact(true, execution) : Status::OK();
  place_.history.Note("stopped", Concat(FormatCount(tally_.messages), " messages"));
  return saved & compacted & ArchiveOf(*place_.project).jobs().Leave(member_);
}

void Feed::NoteProblem(const Status& problem) {
  if (!problem.ok() && problem.message() != problem_.message())
    place_.history.Note("failing", problem.message(), Log::Level::kError);
  if (problem.ok() && !problem_.ok()) place_.history.Note("resumed", reading_.source.name);
  problem_ = problem;
}

}  // namespace featurewell::stream
