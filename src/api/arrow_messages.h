#pragma once

#include <string>
#include <string_view>

#include "model/json.h"
#include "online/bound_request.h"

// Requests and answers as Arrow IPC streams, for the server and for its client.

namespace featurewell {

inline constexpr std::string_view kArrowStream = "application/vnd.apache.arrow.stream";

/// One stream, or one for each run of columns that have one length. The first schema's metadata has
/// the rest of the request, as JSON under "request".
Result<std::string> EncodeRequest(const Json& request, const EntityRows& columns);

struct ArrowRequest {
  std::string json;
  EntityRows columns;
};

/// It trusts nothing, and refuses whatever could take much more memory than `body` does.
Result<ArrowRequest> DecodeRequest(std::string body);

/// One batch. A field's metadata says whether it is a "key", "shared" or "degraded". With statuses,
/// each column is followed by "<name>__status" and "<name>__ts".
Result<std::string> EncodeAnswer(const OnlineResponse& response, bool with_statuses);

/// Of one that has statuses.
Result<OnlineResponse> DecodeAnswer(std::string body);

}  // namespace featurewell
