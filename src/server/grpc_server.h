#pragma once

#include <chrono>
#include <cstdint>
#include <memory>

#include "server/service.h"

namespace featurewell::server {

/// Feast's `feast.serving.ServingService` and `GrpcFeatureServer`, and gRPC's health checks.
class GrpcServer {
 public:
  static Result<std::unique_ptr<GrpcServer>> Start(Service& service, uint16_t port);
  virtual ~GrpcServer() = default;

  virtual uint16_t port() const = 0;

  /// Makes the health checks say what the service's does.
  virtual void NoteHealth() = 0;

  /// Takes no more calls, and returns once those in flight are done. At `end` it cancels them.
  virtual void Drain(std::chrono::steady_clock::time_point end) = 0;
};

}  // namespace featurewell::server
