#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace featurewell {

/// A thread that calls `work` after each `interval`, until the thread is destroyed.
inline std::jthread Periodically(std::chrono::milliseconds interval, std::function<void()> work) {
  return std::jthread([interval, each = std::move(work)](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any stopping;
    std::unique_lock lock(mutex);
    while (!stopping.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); })) each();
  });
}

}  // namespace featurewell
