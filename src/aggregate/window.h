#pragma once

#include "model/definitions.h"
#include "model/time.h"

namespace featurewell {

/// Which event times an aggregation covers at a time t: from `Start(t)`, and before `End(t)`.
/// Neither ever decreases as t grows. A session's start depends on the events instead.
struct Window {
  Nanos length = kForever;
  Nanos precision = 0;  ///< This and the rest are zero where they do not apply.
  Nanos slide = 0;
  Nanos session_gap = 0;

  /// Fails, naming the options, if they contradict each other.
  static Result<Window> Of(const Aggregation& aggregation);

  Nanos End(Nanos t) const { return Floor(t, slide); }
  Nanos Start(Nanos t) const { return Floor(End(t) - length, precision); }

  /// No event older than this is ever covered.
  Nanos reach() const { return length + precision + slide; }

  bool operator==(const Window&) const = default;

 private:
  static Nanos Floor(Nanos t, Nanos step) {
    return step == 0 ? t : FloorDivideNanos(t, step) * step;
  }
};

/// "the last 7d", "the current session (gap 30m)".
std::string ToString(const Window& window);

}  // namespace featurewell
