#include "runtime/execution.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <utility>
#include <vector>

#include <arrow/util/thread_pool.h>

#include "runtime/limits.h"

namespace featurewell {
namespace {

constexpr std::chrono::milliseconds kReportInterval{50};

thread_local bool is_helper = false;
thread_local int loop_depth = 0;

}  // namespace

/// Hands out the tasks of the running loops. Helpers go back to Arrow's pool as soon as there is
/// nothing to take, and callers never wait for a helper to start, so a busy pool cannot deadlock.
class Execution::Scheduler : public std::enable_shared_from_this<Scheduler> {
 public:
  explicit Scheduler(int helpers) : spare_helpers_(helpers) {}

  Status Run(size_t count, const std::function<Status(size_t)>& task,
             const std::function<void()>& while_waiting) {
    Loop loop{.task = &task, .end = count, .depth = loop_depth + 1};
    std::unique_lock lock(mutex_);
    loops_.push_back(&loop);
    SummonHelpers(count - 1);
    changed_.notify_all();
    while (loop.HasTasks() || loop.running > 0) {
      // A shallower task could be long, and would hold up this loop's caller.
      if (Loop* next = loop.HasTasks() ? &loop : OldestWithTasks(loop.depth)) {
        RunOne(*next, lock);
      } else if (changed_.wait_for(lock, kReportInterval) == std::cv_status::timeout) {
        lock.unlock();
        while_waiting();
        lock.lock();
      }
    }
    std::erase(loops_, &loop);
    return loop.failure;
  }

 private:
  struct Loop {
    const std::function<Status(size_t)>* task;
    size_t end;  ///< Pulled in to the index of the first failure.
    int depth;
    size_t next = 0;
    int running = 0;
    Status failure;

    bool HasTasks() const { return next < end; }
  };

  Loop* OldestWithTasks(int least_depth) {
    const auto found = std::ranges::find_if(
        loops_, [&](const Loop* loop) { return loop->HasTasks() && loop->depth >= least_depth; });
    return found == loops_.end() ? nullptr : *found;
  }

  void RunOne(Loop& loop, std::unique_lock<std::mutex>& lock) {
    const size_t index = loop.next++;
    ++loop.running;
    lock.unlock();
    const int outer_depth = std::exchange(loop_depth, loop.depth);
    Status status = Catching([&] { return (*loop.task)(index); });
    loop_depth = outer_depth;
    lock.lock();
    if (!status.ok() && index < loop.end) {
      loop.end = index;
      loop.failure = std::move(status);
    }
    if (--loop.running == 0) changed_.notify_all();
  }

  void SummonHelpers(size_t wanted) {
    for (; wanted > 0 && spare_helpers_ > 0; --wanted) {
      const auto help = [self = shared_from_this()] { self->Help(); };
      if (arrow::internal::GetCpuThreadPool()->Spawn(help).ok()) --spare_helpers_;
    }
  }

  void Help() {
    is_helper = true;
    std::unique_lock lock(mutex_);
    while (Loop* loop = OldestWithTasks(0)) RunOne(*loop, lock);
    ++spare_helpers_;
    is_helper = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Loop*> loops_;
  int spare_helpers_;
};

Execution::Execution(Resources resources, Observer observer)
    : threads_(resources.threads > 0 ? resources.threads : DefaultThreads()),
      memory_limit_(resources.memory_limit > 0 ? resources.memory_limit : DefaultMemoryLimit()),
      scheduler_(std::make_shared<Scheduler>(threads_ - 1)),
      observer_(std::move(observer)),
      next_report_(std::chrono::steady_clock::now() + kReportInterval) {}

Status Execution::ParallelFor(size_t count, const std::function<Status(size_t)>& task) {
  if (count == 0) return Status::OK();
  return scheduler_->Run(
      count,
      [&](size_t index) {
        ARROW_RETURN_NOT_OK(Advance(0));
        return task(index);
      },
      [this] { std::ignore = Advance(0); });
}

void Execution::BeginStage(std::string_view name, int64_t total_work) {
  stage_ = name;
  total_work_ = total_work;
  done_work_ = 0;
}

Status Execution::Advance(int64_t work) {
  const int64_t done = work == 0 ? done_work_.load() : done_work_ += work;
  if (observer_ && !is_helper && !cancelled_) {
    if (const auto now = std::chrono::steady_clock::now(); now >= next_report_) {
      next_report_ = now + kReportInterval;
      const auto total = static_cast<double>(std::max({total_work_, done, int64_t{1}}));
      cancelled_ = !observer_(stage_, static_cast<double>(done) / total);
    }
  }
  return cancelled_ ? Status::Cancelled("the work was interrupted") : Status::OK();
}

}  // namespace featurewell
