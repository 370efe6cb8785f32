#include "model/time.h"

#include <array>
#include <chrono>
#include <ctime>
#include <iomanip>
#include <string_view>
#include <utility>

#include "model/error.h"

namespace featurewell {

Nanos Now() {
  return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string FormatInstant(Nanos instant) {
  const auto seconds = static_cast<std::time_t>(FloorDivide(instant, kNanosPerSecond));
  std::tm civil{};
  if (gmtime_r(&seconds, &civil) == nullptr) return Concat(seconds, " s after 1970");
  std::string text = Concat(std::put_time(&civil, "%F %T"));
  const auto fraction = static_cast<int64_t>(instant - ToNanos(seconds, TimeUnit::SECOND));
  if (fraction != 0) {
    text += "." + std::to_string(kNanosPerSecond + fraction).substr(1);
    text.erase(text.find_last_not_of('0') + 1);
  }
  return text;
}

std::string FormatRange(const TimeRange& range) {
  if (range.first == range.last) return FormatInstant(range.first);
  return Concat(FormatInstant(range.first), " to ", FormatInstant(range.last));
}

std::string FormatDuration(Nanos duration) {
  constexpr std::array<std::pair<std::string_view, int64_t>, 7> kUnits{{
      {"d", kSecondsPerDay * kNanosPerSecond},
      {"h", 3'600 * kNanosPerSecond},
      {"m", 60 * kNanosPerSecond},
      {"s", kNanosPerSecond},
      {"ms", 1'000'000},
      {"us", kNanosPerMicro},
      {"ns", 1},
  }};
  std::string text;
  for (const auto& [suffix, length] : kUnits) {
    if (duration >= length) text += Concat(static_cast<int64_t>(duration / length), suffix);
    duration %= length;
  }
  return text.empty() ? "0s" : text;
}

}  // namespace featurewell
