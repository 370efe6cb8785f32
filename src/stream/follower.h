#pragma once

#include <chrono>
#include <future>
#include <stop_token>
#include <utility>

#include "stream/history.h"
#include "stream/jobs.h"
#include "stream/metrics.h"
#include "stream/sink.h"

namespace featurewell::stream {

/// What the parts of one reading share.
struct Workplace {
  ProjectPtr project;
  StreamArchive archive;
  uint64_t archive_id = 0;
  History history;
  Metrics* metrics = nullptr;
};

/// An execution that ends once `stop` is requested.
Execution ExecutionUntil(std::stop_token stop, Resources resources = {});

/// Keeps one pipeline's sink up with the archive. A store gets each batch as it is archived.
/// Whatever a sink misses, because it was off or failing, or a worker died, or another job archived
/// it, it gets from the archive, on a thread of its own. For one thread.
class Follower {
 public:
  Follower(const Workplace& place, Route route) : place_(&place), route_(std::move(route)) {}
  Follower(const Follower&) = delete;
  Follower& operator=(const Follower&) = delete;
  ~Follower() { stop_.request_stop(); }

  const Route& route() const { return route_; }
  const Status& failure() const { return failure_; }

  /// The sink has everything before these.
  const Marks& done() const { return done_; }
  bool Has(const Positions& positions) const;

  /// `addition` has just been archived.
  void Deliver(Events& events, const StreamArchive::Addition& addition, Execution& execution);

  /// Takes up what a backlog has done and, if `may_start`, starts on the next. `owned` are the
  /// partitions that it is to follow.
  void CatchUp(const Positions& owned, bool may_start);

  /// Saves `done` in the sink, and returns those of the marks that can have moved.
  Marks Checkpoint();

 private:
  using Clock = std::chrono::steady_clock;

  Status WorkOff(Marks from, const Positions& to) const;
  Status Write(Events& events, Execution& execution) const;
  Status OpenSink();
  void Collect();
  void Fail(const Status& failure);
  void Forget();

  const Workplace* place_;
  Route route_;
  SinkPtr sink_;

  Marks saved_;
  Marks done_;
  Marks promised_;  ///< What is done once the backlog is.

  Status failure_;
  Clock::time_point retry_at_;
  std::stop_source stop_;
  std::future<Status> backlog_;
};

}  // namespace featurewell::stream
