#include "stream/feed.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <thread>
#include <utility>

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

Feed::Feed(const ProjectPtr& project, Reading reading, FeedOptions options, std::string group,
           Metrics& metrics)
    : place_{.project = project,
             .archive = ArchiveOf(*project).StreamOf(reading.source.name),
             .history = {ArchiveOf(*project).jobs(), reading.job},
             .metrics = &metrics},
      options_(std::move(options)),
      group_(std::move(group)),
      planned_(std::move(reading)),
      meter_(place_, planned_.source.name, /*notes_letters=*/!options_.ends()),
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

Result<Tally> Feed::Run(const std::stop_token& stop) {
  ARROW_RETURN_NOT_OK(place_.archive.Create());
  ARROW_ASSIGN_OR_RAISE(standing_, place_.archive.Read());
  place_.archive_id = standing_.id;
  Housekeeper housekeeper(place_, options_.snapshot_every_us, NewestWatermark(standing_.positions));
  std::stop_source chores_stop;
  const auto chore = [&](const char* name, const std::function<Status(Execution&)>& work) {
    return Periodically(kChoreInterval, [&, name, work] {
      // Events come first. On Linux this is the priority of the thread alone.
      setpriority(PRIO_PROCESS, 0, 10);
      Execution own = ExecutionUntil(chores_stop.get_token(), {.threads = 1});
      const Status done = leads_ ? Catching([&] { return work(own); }) : Status::OK();
      if (done.ok() || done.IsCancelled()) return;
      log_.Tally(Log::Level::kWarning, name, {{"detail", done.message()}});
    });
  };
  // A snapshot can take long, and small files must not pile up meanwhile.
  std::array chores{
      chore("compaction", [&](Execution& own) { return place_.archive.Compact(false, own); }),
      chore("housekeeping", [&](Execution& own) { return housekeeper.Tend(Planned(), own); })};
  Execution execution;
  const Result<bool> is_done = Work(stop, execution);
  chores_stop.request_stop();
  chores = {};
  const Status finished = Catching([&] { return Finish(execution); });
  ARROW_RETURN_NOT_OK(is_done.status() & finished);
  if (*is_done && leads_) {
    Execution own = ExecutionUntil(stop);
    const Status tended = housekeeper.Tend(reading_, own);
    // The events are all in place, so this is no reason to send them again.
    if (!tended.ok()) place_.history.Note("housekeeping", tended.message(), Log::Level::kWarning);
  }
  return meter_.tally();
}

Result<bool> Feed::Work(const std::stop_token& stop, Execution& execution) {
  while (!stop.stop_requested()) {
    const Status stepped = Catching([&] { return Step(execution); });
    if (options_.ends()) {
      ARROW_RETURN_NOT_OK(stepped);
      ARROW_ASSIGN_OR_RAISE(const bool is_done, IsDone());
      if (is_done) return true;
    }
    NoteProblem(stepped.ok() ? input_->problem() : stepped);
    if (!stepped.ok()) std::this_thread::sleep_for(milliseconds(500));
    // Otherwise `Consume` does it, between two deliveries.
    if (!followers_.is_delivering()) Checkpoint();
  }
  return false;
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
  const bool is_idle = pending_.all.empty();
  const Status consumed = is_idle ? Status::OK() : Catching([&] { return Consume(execution); });
  if (is_idle || !consumed.ok() || !followers_.is_delivering()) followers_.CatchUp(Owned());
  ARROW_RETURN_NOT_OK(consumed);
  // The next one goes on from the archive's positions.
  if (!polled.ok() && pending_.all.empty()) {
    input_.reset();
    is_replanned_ = true;
  }
  return polled;
}

Result<InputPtr> Feed::OpenInput() const {
  if (options_.replays) {
    return DeadLetters(reading_.source, place_.project->Locations({})).Open(place_.archive);
  }
  if (!options_.input.empty()) return OpenLines(options_.input, standing_);
  return OpenTopic(reading_.source, group_, place_.archive, place_.history);
}

Status Feed::Adopt(Execution& execution) {
  const Reading before = std::exchange(reading_, Planned());
  const Source& source = reading_.source;
  place_.history.Rename(reading_.job);
  // So that a pipeline that ends has its progress saved.
  if (input_) std::ignore = Report();
  followers_.Adopt(reading_);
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

Status Feed::Consume(Execution& execution) {
  consumed_at_ = Clock::now();
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `Adopt` has made both.
  auto [intake, dead_letters] = std::tie(*intake_, *dead_letters_);
  ARROW_ASSIGN_OR_RAISE(Verdict verdict, intake.Judge(pending_, standing_, execution));
  StreamArchive::Addition& addition = verdict.addition;
  std::vector<DeadLetter> letters = LettersOf(verdict, pending_);
  // One that fails again is still where it was.
  std::erase_if(letters, [&](const DeadLetter& letter) {
    return options_.replays && !letter.why.is_archived();
  });
  for (const DeadLetter& letter : letters) {
    if (!letter.why.is_archived()) addition.dead.push_back(letter.id);
  }
  ARROW_RETURN_NOT_OK(dead_letters.Write(letters, place_.history));
  ARROW_ASSIGN_OR_RAISE(const bool is_archived,
                        addition.after.empty() ? true : place_.archive.Append(addition, execution));
  if (!is_archived && options_.replays) {
    return Error(ErrorKind::kArgument,
                 "Another process is replaying the same dead letters. Wait for it to end.");
  }
  // Another reader has archived some of them. The next step judges the rest.
  if (!is_archived) return Status::OK();
  meter_.Count(verdict, dead_letters.Describe());
  // Only while it is behind: overlapping batches is faster, but each of them waits longer.
  const bool overlaps = pending_.is_full();
  pending_.Clear();

  followers_.CatchUp(Owned());
  if (overlaps) Checkpoint();
  for (const auto& [partition, after] : addition.after) standing_.positions[partition] = after;
  followers_.Deliver(std::move(verdict.events), std::move(addition), overlaps);
  return Status::OK();
}

/// Whoever leads also follows what came from files and replays, in case their process died.
Positions Feed::Owned() const {
  Positions owned;
  if (!input_) return owned;
  for (const std::string& partition : input_->Partitions()) {
    owned[partition] = standing_.Of(partition);
  }
  const std::string own_topic = reading_.source.topic.name + "/";
  for (const auto& entry : standing_.positions) {
    if (leads_ && !(IsOfTopic(entry.first) && entry.first.starts_with(own_topic))) {
      owned.insert(entry);
    }
  }
  return owned;
}

void Feed::Checkpoint() {
  if (Clock::now() < checkpoint_at_ + kCheckpointInterval) return;
  checkpoint_at_ = Clock::now();
  const Status reported = Catching([&] { return Report(); });
  if (!reported.ok()) {
    log_.Tally(Log::Level::kWarning, "not reported", {{"detail", reported.message()}});
  }
}

Status Feed::Report() {
  const Followers::Progress progress = followers_.Checkpoint();
  Meter::Reach reach{.owned = Owned()};
  if (input_) {
    reach.partitions = input_->Partitions();
    reach.ends = input_->Ends();
    Marks least = MarksOf(reach.owned);
    for (auto& [partition, mark] : least) {
      for (const auto& each : progress.done) {
        mark.next = std::min(mark.next, NextIn(each.second, partition));
      }
    }
    input_->Commit(least);
  }
  member_.partitions = reach.partitions;
  member_.problems = progress.problems;
  if (!problem_.ok()) member_.problems[""] = problem_.message();
  meter_.Measure(reading_.job, std::move(reach), progress);
  return ArchiveOf(*place_.project).jobs().Report(member_, place_.archive_id, progress.moved);
}

Result<bool> Feed::IsDone() {
  // It rides out a broker's quick restart.
  constexpr seconds kPatience{10};
  if (Clock::now() > failing_since_ + kPatience) ARROW_RETURN_NOT_OK(problem_);
  if (!input_->is_at_end() || !pending_.all.empty()) return false;
  return followers_.HaveAll(Owned());
}

Status Feed::Finish(Execution& execution) {
  const Status saved = Report();
  followers_.Adopt({});
  input_.reset();
  meter_.Measure("", {}, {});
  const Status compacted = leads_ ? place_.archive.Compact(true, execution) : Status::OK();
  place_.history.Note("stopped", Concat(FormatCount(meter_.tally().messages), " messages"));
  return saved & compacted & ArchiveOf(*place_.project).jobs().Leave(member_);
}

void Feed::NoteProblem(const Status& problem) {
  if (!problem.ok() && problem.message() != problem_.message()) {
    place_.history.Note("failing", problem.message(), Log::Level::kError);
  }
  if (problem.ok() && !problem_.ok()) place_.history.Note("resumed", reading_.source.name);
  if (problem_.ok()) failing_since_ = Clock::now();
  problem_ = problem;
}

}  // namespace featurewell::stream
