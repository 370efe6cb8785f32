#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "runtime/process.h"

namespace featurewell {

/// Idle connections by address. Safe from many threads; the child of a fork starts with none.
template <typename Connection>
class ConnectionPool {
 public:
  /// Null if none is idle.
  std::unique_ptr<Connection> Take(const std::string& address) const {
    const std::scoped_lock lock(state_->mutex);
    auto& idle = state_->idle[address];
    if (!idle.empty() && Clock::now() - idle.back().since > kLongestIdle) idle.clear();
    if (idle.empty()) return nullptr;
    auto connection = std::move(idle.back().connection);
    idle.pop_back();
    return connection;
  }

  void Return(const std::string& address, std::unique_ptr<Connection> connection) const {
    const std::scoped_lock lock(state_->mutex);
    auto& idle = state_->idle[address];
    if (idle.size() < kMostIdle) idle.push_back({std::move(connection), Clock::now()});
  }

  /// Where one connection has broken, so most likely have the others.
  void Clear() const {
    const std::scoped_lock lock(state_->mutex);
    state_->idle.clear();
  }

 private:
  using Clock = std::chrono::steady_clock;

  static constexpr size_t kMostIdle = 256;
  /// Servers and load balancers drop idle connections, some without a word.
  static constexpr std::chrono::seconds kLongestIdle{50};

  struct Idle {
    std::unique_ptr<Connection> connection;
    Clock::time_point since;
  };

  struct State {
    std::mutex mutex;
    std::map<std::string, std::vector<Idle>> idle;
  };

  PerProcess<State> state_;
};

}  // namespace featurewell
