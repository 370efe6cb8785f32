#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "api/feature_store.h"
#include "stream/feed.h"

namespace featurewell::stream {

struct WorkerOptions : FeedOptions {
  /// As for `Choose` or, with an input that is not the topic, `WholeSource`.
  std::vector<std::string> names;
  std::string metrics_host = "127.0.0.1";
  std::optional<uint16_t> metrics_port;
};

/// Runs a feed for each Kafka source of the jobs, and follows the registry and the switches. It
/// calls `should_stop` often, on the calling thread.
Result<Tally> RunWorker(const FeatureStore& store, const WorkerOptions& options,
                        const std::function<bool()>& should_stop);

}  // namespace featurewell::stream
