#pragma once

#include <algorithm>
#include <chrono>

#include "model/error.h"

namespace featurewell {

/// Spares a store that keeps failing: after some failures in a row, only one caller in each pause
/// tries it, until one succeeds. The others get its last failure at once. For one thread at a time.
class Breaker {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr int kFailuresToOpen = 5;
  static constexpr std::chrono::milliseconds kPause{500};

  bool is_open() const { return failures_ >= kFailuresToOpen; }

  /// Whoever is admitted must call `Record`. `patience` is how long that may take.
  Status Admit(Clock::time_point now, Clock::duration patience) {
    if (!is_open()) return Status::OK();
    if (now < next_try_) return last_failure_;
    next_try_ = now + patience + kPause;
    return Status::OK();
  }

  /// Only a failure of the network counts: a store that answers with an error is not spared.
  void Record(const Status& outcome, Clock::time_point now) {
    failures_ = outcome.IsIOError() ? std::min(failures_ + 1, kFailuresToOpen) : 0;
    last_failure_ = outcome;
    next_try_ = now + kPause;
  }

 private:
  int failures_ = 0;
  Status last_failure_;
  Clock::time_point next_try_;
};

}  // namespace featurewell
