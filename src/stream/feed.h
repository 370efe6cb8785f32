#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "stream/dead_letters.h"
#include "stream/meter.h"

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

/// One worker's share of one reading. Each batch of messages is judged, archived and then written
/// to the online stores, so whatever a store has, the archive has too. It holds two batches
/// at most, so a slow store slows it down.
class Feed {
 public:
  Feed(const ProjectPtr& project, Reading reading, FeedOptions options, std::string group,
       Metrics& metrics);

  /// Returns once `stop` is requested or, if the options say so, at the input's end. Only then is a
  /// failure final; otherwise it keeps trying.
  Result<Tally> Run(const std::stop_token& stop);

  /// The pipelines that have not changed carry on. Safe from any thread.
  void Replan(Reading reading);

 private:
  using Clock = std::chrono::steady_clock;

  Reading Planned() const;

  /// Returns whether it has reached its end.
  Result<bool> Work(const std::stop_token& stop, Execution& execution);
  Status Step(Execution& execution);
  Status Adopt(Execution& execution);
  Result<InputPtr> OpenInput() const;
  Status Consume(Execution& execution);
  Positions Owned() const;

  /// Reports, if that is due.
  void Checkpoint();

  /// Saves how far the pipelines have got, and tells Kafka, Prometheus and `featurewell jobs`.
  Status Report();

  /// Whether it is at its end, or why it is never going to get there.
  Result<bool> IsDone();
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
  Followers followers_{place_};
  Meter meter_;

  StreamArchive::Standing standing_;
  Messages pending_;
  Clock::time_point consumed_at_;
  Clock::time_point failing_since_;
  Clock::time_point checkpoint_at_;
  JobBook::Member member_;
  Status problem_;
  Log log_;
};

}  // namespace featurewell::stream
