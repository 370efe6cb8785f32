#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "online/response.h"

namespace featurewell::server {

struct LogEntry {
  std::string request_id;
  int64_t time_us = 0;
  std::shared_ptr<const OnlineResponse> response;
};

/// The rows of a feature log, with Feast's names where it has them. There is at least one entry,
/// and all their responses have the same `columns`.
Result<TablePtr> LogRows(std::span<const LogEntry> entries);

}  // namespace featurewell::server
