#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

#include "model/error.h"

namespace featurewell {

/// Told now and then what is being done and which share of it is finished, always on the thread
/// that called the engine. Returns false to stop the work.
using Observer = std::function<bool(std::string_view stage, double share)>;

struct Resources {
  int threads = 0;           ///< Zero for the default.
  int64_t memory_limit = 0;  ///< In bytes; zero for the default.
};

/// The threads, memory limit, progress and cancellation of one piece of work.
/// One thread drives it at a time; the tasks that it runs may call any method but `BeginStage`.
class Execution {
 public:
  explicit Execution(Resources resources = {}, Observer observer = nullptr);

  int threads() const { return threads_; }
  const Observer& observer() const { return observer_; }
  int64_t memory_limit() const { return memory_limit_; }

  /// Runs `task(0)` to `task(count - 1)` on the calling thread and on Arrow's pool, and returns the
  /// failure of the lowest index. Tasks may call it in turn: a thread with nothing left of its own
  /// loop joins the loops inside it. Exceptions become failures.
  Status ParallelFor(size_t count, const std::function<Status(size_t)>& task);

  /// `name` must outlive the stage.
  void BeginStage(std::string_view name, int64_t total_work);

  /// Counts `work` as done. Returns Cancelled once the observer has asked to stop.
  Status Advance(int64_t work);

 private:
  class Scheduler;

  int threads_;
  int64_t memory_limit_;
  std::shared_ptr<Scheduler> scheduler_;

  Observer observer_;
  std::chrono::steady_clock::time_point next_report_;
  std::string_view stage_;
  int64_t total_work_ = 0;
  std::atomic<int64_t> done_work_ = 0;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace featurewell
