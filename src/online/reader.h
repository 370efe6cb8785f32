#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "online/bound_request.h"

namespace featurewell {

/// Arrow adds its functions to a table that it reads without a lock, so no thread may be computing
/// the first time that this is called. Whatever lets threads share the engine calls it first.
Status PrepareForThreads();

/// Serves one list of features. Safe from many threads and after fork.
///
/// Each read checks, in the same round trip, that the versions it used are still the active ones,
/// and starts again if not. It sees new definitions at once if this process applied them or a
/// publish followed, and otherwise within a second.
class OnlineReader {
 public:
  /// With no `cache`, it has one only if the features fall back on that.
  OnlineReader(ProjectPtr project, ReaderRequest request, Transformer transformer,
               std::shared_ptr<const BucketCache> cache = nullptr);

  /// A session, and what has been compiled for it.
  class Compiled {
   public:
    explicit Compiled(Session session) : session_(std::move(session)) {}

    const Session& session() const { return session_; }
    Result<std::shared_ptr<const BoundRequest>> BindTo(const EntityRows& rows) const;

   private:
    Session session_;
    mutable std::mutex mutex_;
    mutable std::vector<std::shared_ptr<const BoundRequest>> bound_;
  };

  /// A store that fails joins `outage`, and the read starts again with the features' fallbacks.
  Result<OnlineResponse> Read(const EntityRows& rows, Outage outage = {}) const;

  /// Calls `work` with the current session, and again with a newer one if it gives `Missing()`.
  /// It uses no fallback.
  Status WithSession(const std::function<Status(const Compiled&)>& work) const;

  const OnlineProject& project() const { return *project_; }
  const Transformer& transformer() const { return transformer_; }

 private:
  class Defined;
  using DefinedPtr = std::shared_ptr<const Defined>;

  struct Latest {
    std::mutex mutex;
    DefinedPtr defined;
  };

  Result<DefinedPtr> Current() const;
  void Replace(const DefinedPtr& old, DefinedPtr fresh) const;

  /// Leaves in `defined` what it last went by.
  Status Attempt(const Outage& outage, DefinedPtr& defined,
                 const std::function<Status(const Compiled&)>& work) const;

  ProjectPtr project_;
  ReaderRequest request_;
  Transformer transformer_;
  std::shared_ptr<const BucketCache> cache_;
  std::shared_ptr<const BucketCache> own_cache_;
  PerProcess<Latest> latest_;
};

}  // namespace featurewell
