#pragma once

#include <cstdint>
#include <string>

#include "model/time.h"

namespace featurewell {

/// "2026-01-15T08:30:00.250Z", as protobuf's JSON has it: with 0, 3, 6 or 9 digits after the point,
/// and within the years 1 to 9999. An answer can have thousands, and strftime is slow.
void AppendRfc3339(std::string& out, int64_t seconds, int32_t nanos);

inline void AppendRfc3339(std::string& out, Nanos instant) {
  const Nanos seconds = FloorDivideNanos(instant, kNanosPerSecond);
  AppendRfc3339(out, ClampToInt64(seconds),
                static_cast<int32_t>(instant - (seconds * kNanosPerSecond)));
}

}  // namespace featurewell
