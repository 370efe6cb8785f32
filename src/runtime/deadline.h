#pragma once

#include <algorithm>
#include <chrono>
#include <utility>

namespace featurewell {

/// While one exists, this thread's waits on the network end by a certain time. An inner one takes
/// the place of an outer one.
class Deadline {
 public:
  using Milliseconds = std::chrono::milliseconds;

  explicit Deadline(Milliseconds patience)
      : patience_(patience), end_(Clock::now() + patience), outer_(std::exchange(current, this)) {}
  ~Deadline() { current = outer_; }
  Deadline(const Deadline&) = delete;
  Deadline& operator=(const Deadline&) = delete;

  static bool IsSet() { return current != nullptr; }
  static bool HasPassed() { return IsSet() && Clock::now() >= current->end_; }

  /// How long a wait that starts now may take, if no more than `longest`.
  static Milliseconds Left(Milliseconds longest = std::chrono::days(1)) {
    if (!IsSet()) return longest;
    return std::clamp(std::chrono::ceil<Milliseconds>(current->end_ - Clock::now()), {}, longest);
  }

  /// How long all waits could take together, for messages.
  static Milliseconds Allowed(Milliseconds longest = std::chrono::days(1)) {
    return IsSet() ? std::min(current->patience_, longest) : longest;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static inline thread_local const Deadline* current = nullptr;

  Milliseconds patience_;
  Clock::time_point end_;
  const Deadline* outer_;
};

}  // namespace featurewell
