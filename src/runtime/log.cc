#include "runtime/log.h"

#include <array>
#include <cstdio>
#include <ranges>
#include <utility>

#include "model/rfc3339.h"

namespace featurewell {

Log::~Log() {
  std::ignore = Catching([&] {
    Flush();
    return Status::OK();
  });
}

void Log::Write(Level level, std::string_view event, const Json& fields) {
  constexpr std::array kLevels{"info", "warning", "error"};
  std::string line = R"({"time":")";
  AppendRfc3339(line, ToNanos(NowMicros(), TimeUnit::MICRO));
  line += Concat(R"(","level":")", kLevels.at(static_cast<size_t>(level)), R"(","event":")", event,
                 fields.empty() ? "\"" : "\",", Dump(fields).substr(1), "\n");
  std::ignore = std::fwrite(line.data(), 1, line.size(), stderr);
}

void Log::Tally(Level level, std::string_view event, const Json& fields,
                std::string_view request_id) {
  constexpr size_t kMostKinds = 100;
  std::string name = std::string(event) + Dump(fields);
  std::unique_lock lock(mutex_);
  const bool is_one_too_many = repeated_.size() >= kMostKinds && !repeated_.contains(name);
  if (is_one_too_many) name = event;
  auto known = repeated_.find(name);
  if (known != repeated_.end()) {
    ++known->second.count;
    return;
  }
  repeated_[name] = {level, std::string(event), is_one_too_many ? Json::object() : fields};
  lock.unlock();
  Json first = fields;
  if (!request_id.empty()) first["request_id"] = request_id;
  Write(level, event, first);
}

void Log::Flush() {
  std::unique_lock lock(mutex_);
  auto all = std::exchange(repeated_, {});
  lock.unlock();
  for (Repeated& each : std::views::values(all)) {
    each.fields["count"] = each.count;
    if (each.count > 0) Write(each.level, each.event, each.fields);
  }
}

}  // namespace featurewell
