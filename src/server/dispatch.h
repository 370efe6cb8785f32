#pragma once

#include <functional>

#include "clients/http.h"
#include "server/service.h"

namespace featurewell::server {

/// A failure that has its own HTTP status.
struct Refusal {
  Refusal(Status cause) : failure(std::move(cause)), http_status(HttpStatusOf(failure)) {}
  Refusal(Status cause, int status) : failure(std::move(cause)), http_status(status) {}

  Status failure;
  int http_status;
};

/// Answers a request of which only the head has been read. It calls `read_body` only for a caller
/// who may use the route.
http::Message Dispatch(Service& service, Call& call, http::Message& request,
                       const std::function<Refusal()>& read_body);

/// The answer to a request that never reached a route.
http::Message Refuse(Service& service, Call& call, const Refusal& refusal);

}  // namespace featurewell::server
