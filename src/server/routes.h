#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "server/request_body.h"
#include "server/service.h"

namespace featurewell::server {

/// One HTTP request, from its checked body to its answer.
struct Exchange {
  Service& service;
  const Call& call;
  const http::Message& request;
  RequestBody& body;
  http::Message& response;
};

struct Route {
  enum class Gives : uint8_t { kNothing, kRows, kOutcome, kObject, kPlain };

  /// Ours refuse members that they do not know, and give errors as objects.
  bool is_ours() const { return path.starts_with("/v1/"); }

  std::string_view method;
  std::string_view path;
  Role role;
  std::string_view summary;
  std::vector<Parameter> parameters;
  Gives gives;
  Status (*handle)(Exchange& exchange);
  bool is_never_shed = false;
};

/// Feast's, and then ours.
const std::vector<Route>& Routes();

/// The OpenAPI document of `Routes`.
Json DescribeRoutes();

}  // namespace featurewell::server
