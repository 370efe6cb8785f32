#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "online/project.h"
#include "plan/plan.h"

namespace featurewell {

/// Some views: by name, or those that a service or other features read.
struct Subject {
  std::string name;                     ///< Of a view or, if there is none such, of a service.
  std::vector<Projection> projections;  ///< If there are any, in place of what the name stands for.

  /// Each once. They are stored and online.
  Result<std::vector<FeatureView>> Views(const OnlineProject& project) const;
};

struct VersionInfo {
  std::string view;
  int64_t number = 0;  ///< Zero in Feast's layout, which has no versions.
  int64_t rows = 0;
  int64_t bytes = 0;
  int64_t as_of_us = 0;
  int64_t published_us = 0;
  bool active = false;

  static VersionInfo Of(const std::string& view, const Version& version, bool is_active);
};

Json ToJson(const std::vector<VersionInfo>& versions);
std::vector<VersionInfo> VersionsFromJson(const Json& json);

/// For each view, oldest first, as the store that it is read from has them.
Result<std::vector<VersionInfo>> ListVersions(const OnlineProject& project, const Subject& subject);

/// Makes the version before the active one, or that of the number `to`, active for every view in
/// one step.
Result<std::vector<VersionInfo>> RollBack(const OnlineProject& project, const Subject& subject,
                                          std::optional<int64_t> to, Run& run);

/// Removes all that the stores have of these views, but for which keys were deleted. With no names
/// it removes everything. A store that this registry has never seen them in may be unreachable.
Status DropViews(const OnlineProject& project, const std::vector<std::string>& names);

}  // namespace featurewell
