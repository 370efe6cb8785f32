#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "online/lookups.h"
#include "publish/switching.h"

// A reader never serves a version that has been replaced, so it cannot put off a switch until its
// cache is warm. Instead, the publisher announces the version and waits a little.

namespace featurewell {

/// Does nothing unless one of the views is of an entity that has hot ids, and read from a server.
Status AnnounceAndWait(std::span<const Activation> activations, const OnlineProject& project,
                       Execution& execution);

/// Reads into a cache what the hot ids need of the active versions and of those that are announced.
/// For one thread.
class CacheWarmer {
 public:
  /// How often `Refresh` must be called to be in time for a switch.
  static constexpr std::chrono::milliseconds kInterval{250};

  CacheWarmer(ProjectPtr project, std::shared_ptr<const BucketCache> cache)
      : project_(std::move(project)), cache_(std::move(cache)) {}

  /// Returns how many keys it read, which is none unless something has changed.
  Result<int64_t> Refresh();

 private:
  Status WarmStore(const OnlineStore& store, const Manifest& lists);
  Status WarmVersion(const StoreState& state, const FeatureView& view, Version version,
                     const HotList& list);

  ProjectPtr project_;
  std::shared_ptr<const BucketCache> cache_;
  std::string tags_;
  /// What was warm after the last refresh, and what has been found so in this one.
  std::set<std::string> was_warm_;
  std::set<std::string> is_warm_;
  int64_t keys_read_ = 0;
};

}  // namespace featurewell
