#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "stream/dead_letters.h"
#include "stream/follower.h"

namespace featurewell::stream {

struct FeedOptions {
  /// JSON Lines, or "-" for standard input. If it is empty, the source's topic is read.
  std::string input;
  bool replays = false;  ///< Instead, its dead letters are.
  bool ends_when_caught_up = false;
  int64_t snapshot_every_us = 3'600'000'000;  ///< As for `Housekeeper`.

  bool reads_topic() const { return input.empty() && !replays; }
  bool ends() const { return ends_when_caught_up || !reads_topic(); }
};

/// What became of the messages that one feed read.
struct Tally {
  void Add(const Tally& other);

  int64_t messages = 0;
  int64_t archived = 0;
  int64_t repeats = 0;
  std::map<std::string, int64_t> dead_letters;  ///< By reason.
  StringMap examples;                           ///< Likewise.
  std::set<std::string> letters_in;
};

Json ToJson(const Tally& tally);

/// One worker's share of one reading. Each batch of messages is judged, archived and then written
/// to the online stores, so whatever a store has, the archive has too. It holds one batch at a
/// time: a slow store slows it down.
class Feed {
 public:
  Feed(ProjectPtr project, Reading reading, FeedOptions options, std::string group,
       Metrics& metrics);

  /// Returns once `stop` is requested or, if the options say so, at the input's end. Only then is a
  /// failure final; otherwise it keeps trying.
  Result<Tally> Run(const std::stop_token& stop);

  /// The pipelines that have not changed carry on. Safe from any thread.
  void Replan(Reading reading);

 private:
  using Clock = std::chrono::steady_clock;

  Reading Planned() const;
  Status Begin();
  Status Step(Execution& execution);
  Status Adopt(Execution& execution);
  void AdoptRoutes();
  Result<InputPtr> OpenInput() const;
  Status Consume(Execution& execution);
  void Count(const Verdict& verdict, const std::vector<DeadLetter>& letters);
  Positions Owned() const;
  void CatchUp();
  Status Checkpoint();
  void Measure(const Positions& owned);

  /// Whether it is at its end, or why it is never going to get there.
  Result<bool> IsDone() const;
  Status Finish(Execution& execution);
  void NoteProblem(const Status& problem);

  Workplace place_;
  FeedOptions options_;
  std::string group_;

  mutable std::mutex mutex_;
  Reading planned_;
  std::atomic<bool> is_replanned_ = true;
  std::atomic<bool> leads_ = false;

  Reading reading_;
  std::optional<Intake> intake_;
  std::optional<DeadLetters> dead_letters_;
  InputPtr input_;
  std::map<std::string, std::unique_ptr<Follower>> followers_;

  StreamArchive::Standing standing_;
  Messages pending_;
  Clock::time_point consumed_at_;
  Clock::time_point checkpoint_at_;
  Clock::time_point progress_at_ = Clock::now();
  JobBook::Member member_;
  std::set<std::pair<Metrics::Gauge, StringMap>> gauges_;
  Status problem_;
  Tally tally_;
  Log log_;
};

}  // namespace featurewell::stream
