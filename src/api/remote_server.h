#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/credentials.h"
#include "api/outcome.h"
#include "clients/http_client.h"
#include "online/vector_search.h"
#include "publish/publisher.h"
#include "publish/pusher.h"

namespace featurewell {

/// A feature server in place of the online stores. Its errors keep their kinds. If it cannot be
/// reached or is overloaded, that is an `IOError`. Safe from many threads and after fork.
class RemoteServer {
 public:
  /// `timeout` is for a read or a write; a publish may take any time.
  RemoteServer(std::string url, const TlsSettings& tls, std::chrono::milliseconds timeout,
               AuthSettings auth);

  /// A service goes by its name, and is read as the server has it.
  Result<OnlineResponse> Read(const ReaderRequest& request, const EntityRows& rows) const;
  Result<OnlineResponse> Search(const ReaderRequest& request, const VectorQuery& query) const;

  Result<Outcome> Publish(const std::vector<Subject>& subjects,
                          const PublishRequest& request) const;
  Result<Outcome> RollBack(const Subject& subject, std::optional<int64_t> to) const;
  Result<Outcome> Push(const PushRequest& request) const;
  Result<Outcome> Delete(const std::string& view, const TablePtr& keys) const;

  Result<std::vector<VersionInfo>> Versions(const Subject& subject) const;
  Result<std::vector<Run>> Runs(int64_t limit) const;

 private:
  struct Shared {
    std::mutex mutex;
    Breaker breaker;  ///< For the reads that have a fallback.
    /// The idempotency keys of pushes that may have arrived, by a hash of their content.
    std::multimap<uint64_t, std::string> unfinished;
  };

  Result<std::string> Send(http::Message request) const;
  Result<OnlineResponse> Answer(const std::string& path, Json request,
                                const EntityRows& rows) const;
  Result<Json> Exchange(http::Message request) const;
  Result<Outcome> Change(http::Message request) const;

  std::string url_;
  std::chrono::milliseconds timeout_;
  http::Client client_;
  Credentials credentials_;
  PerProcess<Shared> shared_;
};

}  // namespace featurewell
