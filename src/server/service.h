#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>
#include <unordered_map>
#include <vector>

#include "server/access.h"
#include "server/feature_log.h"

namespace featurewell::server {

/// One request, over either protocol.
struct Call {
  std::string_view route;  ///< It lasts for ever.
  std::string id;
  std::string user;
  std::chrono::milliseconds waited{0};  ///< For a thread to read it, where that is known.
  bool is_overloaded = false;
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();

  /// Takes the caller's id if it is up to 128 visible ASCII characters, or else makes one.
  void Identify(std::string_view callers_id);
};

/// The features that a request names.
struct FeatureChoice {
  std::string_view service;
  std::vector<std::string_view> features;  ///< References, or projections in JSON.
  bool full_feature_names = false;
};

using ResponsePtr = std::shared_ptr<const OnlineResponse>;

/// Each fallback that stood in, with commas between them.
std::string FallbackHeader(const OnlineResponse& response);

/// The HTTP status that stands for an outcome.
int HttpStatusOf(const Status& status);

/// All that the server does, whatever protocol asks for it. Safe from many threads.
class Service {
 public:
  /// `store` must outlive it.
  static Result<std::unique_ptr<Service>> Start(const FeatureStore& store, Options options,
                                                Transformer transformer);
  ~Service();

  const FeatureStore& store() const { return *store_; }
  const Options& options() const { return options_; }
  Access& access() const { return *access_; }
  Metrics& metrics() { return metrics_; }
  Log& log() { return log_; }

  /// Runs `work` as one of the requests in flight, unless it is shed.
  Status Admit(Call& call, const std::function<Status()>& work);

  /// Counts and logs a request that has been answered.
  void Conclude(const Call& call, int http_status, const Status& outcome);

  Result<ResponsePtr> Read(const Call& call, const FeatureChoice& choice, const EntityRows& rows);
  Result<ResponsePtr> Search(const FeatureChoice& choice, const VectorQuery& query);

  using Change = std::function<Result<Outcome>(const Serving&, const Serving::Caller&)>;
  Result<Outcome> Make(const Call& call, const Change& change);

  /// It fills in the rows of `push`.
  Result<Outcome> Push(const Call& call, PushRequest push, const EntityRows& rows);

  /// Returns at once. Only one runs at a time.
  Status MakeInBackground(const Call& call, Change change);

  /// Fails while the registry cannot be read, and once the server is about to stop.
  Status Health() const;
  void BeginToStop() { is_stopping_ = true; }

  /// Lets a change in the background go on until `end`, and then cancels all that are left.
  void Cancel(std::chrono::steady_clock::time_point end);

 private:
  using ReaderPtr = std::shared_ptr<const OnlineReader>;

  Service(const FeatureStore& store, Options options, Transformer transformer,
          std::shared_ptr<const BucketCache> cache, std::unique_ptr<Access> access);

  /// A reader is kept only once it has answered, so that mistakes push out none that works.
  Result<ResponsePtr> WithReader(
      const FeatureChoice& choice,
      const std::function<Result<OnlineResponse>(const OnlineReader&)>& read);
  void NoteDegraded(const Call& call, std::string_view service, const OnlineResponse& response);

  Status RefreshDefinitions();
  void Repeat(std::chrono::milliseconds interval, std::string_view failure,
              std::function<Status()> work);

  const FeatureStore* store_;
  Options options_;
  Transformer transformer_;
  std::shared_ptr<const BucketCache> cache_;
  std::unique_ptr<Access> access_;
  Log log_;
  Metrics metrics_;
  FeatureLog feature_log_;

  std::atomic<int> in_flight_ = 0;
  std::atomic<bool> is_stopping_ = false;
  std::atomic<bool> is_cancelled_ = false;
  int64_t registry_revision_ = -1;

  mutable std::mutex mutex_;
  std::unordered_map<std::string, ReaderPtr> readers_;
  Status registry_failure_;
  std::shared_future<void> background_;

  std::vector<std::jthread> chores_;
};

}  // namespace featurewell::server
