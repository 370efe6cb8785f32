#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "online/bucket_cache.h"
#include "online/project.h"
#include "online/response.h"

namespace featurewell::server {

/// What /metrics shows. No label has a value that a caller chose. Safe from many threads.
class Metrics {
 private:
  prometheus::Registry registry_;

 public:
  /// `cache` may be null.
  Metrics(ProjectPtr project, std::shared_ptr<const BucketCache> cache);

  /// `route` must last for ever.
  void CountRequest(std::string_view route, int status, double seconds);
  void CountAnswer(const OnlineResponse& response);
  void CountDegraded(const std::string& service, const std::string& fallback);

  /// In Prometheus's text format.
  std::string Scrape();

  prometheus::Gauge& in_flight;
  prometheus::Gauge& connections;
  prometheus::Counter& warmed_keys;
  prometheus::Counter& logged_rows;
  prometheus::Counter& unlogged_rows;

 private:
  struct OfRoute {
    prometheus::Counter* requests;
    prometheus::Histogram* seconds;
  };
  struct OfView {
    int64_t values = 0;
    int64_t nulls = 0;
    int64_t defaults = 0;
    int64_t version = 0;
    int64_t newest_seconds = 0;
  };

  prometheus::Family<prometheus::Counter>& Counters(const std::string& name, const char* help);
  prometheus::Family<prometheus::Gauge>& Gauges(const std::string& name, const char* help);

  /// These bring up to date what is counted elsewhere.
  void NoteViews();
  void NoteStores();

  ProjectPtr project_;
  std::shared_ptr<const BucketCache> cache_;
  prometheus::Family<prometheus::Counter>& degraded_;
  std::mutex mutex_;
  std::map<std::pair<std::string_view, int>, OfRoute> routes_;
  std::map<std::string, OfView> views_;
};

}  // namespace featurewell::server
