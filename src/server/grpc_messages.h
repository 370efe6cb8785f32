#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/columns.h"
#include "server/service.h"

// Feast's protobuf messages for serving. What is read points into the message.

namespace featurewell::server {

struct GrpcRead {
  static Result<GrpcRead> Parse(std::string_view message, int64_t most_rows);

  FeatureChoice choice;
  EntityRows rows;
  bool wants_versions = false;
};

/// A `PushRequest` or a `WriteToOnlineStoreRequest`, which have one row.
struct GrpcWrite {
  static Result<GrpcWrite> Parse(std::string_view message, bool is_push);

  Result<EntityRows> Row(const DeclaredTypes& declared) const;

  PushRequest push;
  std::vector<std::pair<std::string_view, LooseValue>> values;
};

/// A `GetOnlineFeaturesResponse`. The field 100 of its metadata is a map from each column that is
/// degraded to its fallback.
Result<std::string> GrpcAnswer(const OnlineResponse& response, bool with_versions);

}  // namespace featurewell::server
