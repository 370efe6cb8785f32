#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "model/json.h"

namespace featurewell {

/// Writes a line of JSON for each event to standard error. Safe from many threads.
class Log {
 public:
  enum class Level : uint8_t { kInfo, kWarning, kError };

  ~Log();

  static void Write(Level level, std::string_view event, const Json& fields = Json::object());

  /// For an event that may come with every request. The first is written at once, with its request
  /// id. `Flush` writes those that were the same as one line, with their "count".
  void Tally(Level level, std::string_view event, const Json& fields,
             std::string_view request_id = "");
  void Flush();

 private:
  struct Repeated {
    Level level;
    std::string event;
    Json fields;
    int64_t count = 0;
  };

  std::mutex mutex_;
  std::map<std::string, Repeated> repeated_;
};

}  // namespace featurewell
