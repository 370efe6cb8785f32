#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "online/bound_request.h"

namespace featurewell {

/// Serves one list of features. Safe from many threads and after fork.
///
/// Each read checks, in the same round trip, that the versions it used are still the active ones,
/// and starts again if not. It sees new definitions at once if this process applied them or a
/// publish followed, and otherwise within a second.
class OnlineReader {
 public:
  /// `cache` may be null.
  OnlineReader(ProjectPtr project, ReaderRequest request, Transformer transformer,
               std::shared_ptr<const BucketCache> cache = nullptr)
      : project_(std::move(project)),
        request_(std::move(request)),
        transformer_(std::move(transformer)),
        cache_(std::move(cache)) {}

  /// A session, and what has been compiled for it.
  class Compiled {
   public:
    explicit Compiled(Session session) : session_(std::move(session)) {}

    const Session& session() const { return session_; }
    Result<std::shared_ptr<const BoundRequest>> BindTo(const EntityRows& rows) const;

   private:
    friend OnlineReader;

    Session session_;
    mutable std::mutex mutex_;
    mutable std::vector<std::shared_ptr<const BoundRequest>> bound_;
    mutable std::atomic<uint64_t> updates_seen_ = 0;
    mutable std::atomic<std::chrono::steady_clock::time_point> next_check_;
  };

  Result<OnlineResponse> Read(const EntityRows& rows) const;

  /// Calls `work` with the current session, and again with a newer one if it gives `Missing()`.
  Status WithSession(const std::function<Status(const Compiled&)>& work) const;

  const OnlineProject& project() const { return *project_; }
  const Transformer& transformer() const { return transformer_; }

 private:
  using CompiledPtr = std::shared_ptr<const Compiled>;

  struct Latest {
    std::mutex mutex;
    CompiledPtr compiled;
  };

  Result<CompiledPtr> Current() const;
  Result<bool> IsStillDefined(const Compiled& compiled) const;
  void Replace(const CompiledPtr& old, CompiledPtr fresh) const;

  ProjectPtr project_;
  ReaderRequest request_;
  Transformer transformer_;
  std::shared_ptr<const BucketCache> cache_;
  PerProcess<Latest> latest_;
};

}  // namespace featurewell
