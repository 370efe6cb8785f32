#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "publish/versions.h"

namespace featurewell {

struct PublishRequest {
  enum class Mode : uint8_t {
    kPublish,
    kMaterialize,  ///< Add the rows in `times` to the active version.
    kIncremental,  ///< Add the rows up to the end of `times` that it has not seen.
  };

  Mode mode = Mode::kPublish;
  std::vector<FeatureView> views;
  std::optional<Nanos> as_of;  ///< None for now.
  TimeRange times{-kForever, kForever};
  /// Only the files in these Hive folders. An empty name stands for the source's only one.
  StringMap partition;
  bool force = false;     ///< Even if the batch lacks events that were pushed.
  bool restamps = false;  ///< Every row gets the present as its event time.
};

/// The name of each mode, as runs and requests have it.
inline constexpr std::array kPublishModes{"publish", "materialize", "materialize_incremental"};

/// Loads the views into all their stores, and switches them together. If it fails or is killed,
/// readers see no change, except in a store that has Feast's layout.
Result<std::vector<VersionInfo>> Publish(const OnlineProject& project,
                                         const PublishRequest& request, SourceOpener& opener,
                                         Run& run);

}  // namespace featurewell
