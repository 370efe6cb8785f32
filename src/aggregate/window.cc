#include "aggregate/window.h"

#include <algorithm>

namespace featurewell {

Result<Window> Window::Of(const Aggregation& aggregation) {
  const auto nanos = [](int64_t micros) { return ToNanos(micros, TimeUnit::MICRO); };
  Window window{nanos(aggregation.time_window_us), nanos(aggregation.precision_us),
                nanos(aggregation.slide_interval_us), nanos(aggregation.session_gap_us)};
  const auto refuse = [](std::string_view reason) { return Error(ErrorKind::kDefinition, reason); };
  if (std::min({window.length, window.precision, window.slide, window.session_gap}) < 0) {
    return refuse("a duration is negative. Use a positive one.");
  }
  if (window.length == 0 && (window.precision > 0 || window.slide > 0)) {
    return refuse("precision and slide_interval shape a time_window. Give one.");
  }
  if (window.precision > 0 && window.slide > 0) {
    return refuse("precision and slide_interval both round the window. Remove one of them.");
  }
  if (window.length > 0 && window.session_gap > 0) {
    return refuse("a session has no fixed length. Remove time_window or session_gap.");
  }
  if (window.length == 0) window.length = kForever;
  return window;
}

std::string ToString(const Window& window) {
  if (window.session_gap > 0) {
    return Concat("the session (gaps under ", FormatDuration(window.session_gap), ")");
  }
  if (window.length == kForever) return "all time";
  std::string text = "the last " + FormatDuration(window.length);
  if (window.precision > 0) text += " (precision " + FormatDuration(window.precision) + ")";
  if (window.slide > 0) text += " (sliding by " + FormatDuration(window.slide) + ")";
  return text;
}

}  // namespace featurewell
