#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <thread>

#include <prometheus/registry.h>

#include "clients/socket.h"
#include "model/definitions.h"

namespace featurewell::stream {

/// What a worker shows to Prometheus. Safe from many threads.
class Metrics {
 public:
  enum class Counter : uint8_t {
    kMessages,
    kArchived,
    kRepeats,
    kDeadLetters,
    kNullKeys,
    kWritten,
    kUnfit
  };
  enum class Gauge : uint8_t { kLag, kWatermark, kPipelineLag, kPipelineUp };
  enum class Histogram : uint8_t { kLateness, kDelay };

  void Add(Counter counter, const StringMap& labels, int64_t count);
  void Set(Gauge gauge, const StringMap& labels, double value);
  void Remove(Gauge gauge, const StringMap& labels);
  void Observe(Histogram histogram, const StringMap& labels, std::span<const int64_t> nanos);

  /// Answers `GET /metrics` until it is destroyed. Returns the port, which zero leaves open.
  Result<uint16_t> Serve(const std::string& host, uint16_t port);

 private:
  Status Answer(Socket& socket) const;

  prometheus::Registry registry_;
  std::unique_ptr<Listener> listener_;
  std::jthread server_;
};

}  // namespace featurewell::stream
