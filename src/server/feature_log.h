#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "runtime/log.h"
#include "server/log_rows.h"
#include "server/metrics.h"

namespace featurewell::server {

/// Writes samples of services' answers to Parquet, on a thread of its own. If that falls too far
/// behind, answers go unlogged and are counted. Safe from many threads.
class FeatureLog {
 public:
  FeatureLog(std::filesystem::path repo_folder, std::chrono::seconds flush_interval,
             Metrics& metrics, Log& log);

  /// Writes what is left.
  ~FeatureLog();

  void Configure(const std::vector<FeatureService>& services);

  /// Whether a request is sampled depends only on its id, so all services and servers agree.
  void Offer(std::string_view service, const std::string& request_id,
             std::shared_ptr<const OnlineResponse> response);

 private:
  struct Target {
    std::string folder;
    double sample_rate = 0;
  };

  /// Rows that are going to be one file.
  struct Unwritten {
    std::vector<TablePtr> tables;
    int64_t rows = 0;
    int64_t bytes = 0;
    std::chrono::steady_clock::time_point since = std::chrono::steady_clock::now();
  };

  void Gather();
  void Write(bool is_last);
  void Lose(int64_t rows, const Status& cause);

  std::filesystem::path repo_folder_;
  std::chrono::seconds flush_interval_;
  Metrics* metrics_;
  Log* log_;

  std::mutex mutex_;
  std::map<std::string, Target, std::less<>> targets_;
  std::map<std::string, std::vector<LogEntry>> queued_;  ///< By folder.
  int64_t queued_bytes_ = 0;

  std::map<std::pair<std::filesystem::path, std::string>, Unwritten> unwritten_;  ///< And schema.
  std::jthread writer_;
};

}  // namespace featurewell::server
