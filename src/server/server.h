#pragma once

#include <memory>
#include <thread>

#include "server/grpc_server.h"
#include "server/http_server.h"

namespace featurewell::server {

/// The feature server, on threads of its own. The caller decides when it stops.
class Server {
 public:
  /// It is listening once this returns. `store` must outlive it.
  static Result<std::unique_ptr<Server>> Start(const FeatureStore& store, Options options,
                                               Transformer transformer);

  /// Drains: it answers what has arrived, and writes what is left of the feature logs.
  ~Server();

 private:
  Server() = default;

  std::unique_ptr<Service> service_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
  std::jthread health_;
  bool is_listening_ = false;
};

}  // namespace featurewell::server
