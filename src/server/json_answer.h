#pragma once

#include <string>

#include "online/response.h"

namespace featurewell::server {

/// As Feast writes it, and with `metadata.degraded` if it is. Its "feature_view_metadata" has the
/// numbers of the versions that were read.
Result<std::string> JsonAnswer(const OnlineResponse& response, bool with_versions);

}  // namespace featurewell::server
