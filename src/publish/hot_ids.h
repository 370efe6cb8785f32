#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "online/project.h"

// For each entity, the default store keeps the last three lists of the ids that readers should have
// in memory.

namespace featurewell {

struct HotIds {
  int64_t number = 0;  ///< Zero, with null ids, if the entity has no list.
  int64_t published_us = 0;
  ArrayPtr ids;
};

/// Which ids of some labels are hot.
struct HotLabels {
  Source labels;
  std::optional<Nanos> within;  ///< Only labels this near to the newest one count.
  int64_t top = 0;              ///< The most frequent this many.
};

/// Most frequent first.
Result<ArrayPtr> DeriveHotIds(const OnlineProject& project, const std::string& entity,
                              HotLabels from, SourceOpener& opener);

/// Stores one of each id that is not null, as a new list.
Result<HotIds> SetHotIds(const OnlineProject& project, const std::string& entity,
                         const ArrayPtr& ids, Run& run);

/// The newest list, unless `number` names another.
Result<HotIds> GetHotIds(const OnlineProject& project, const std::string& entity,
                         std::optional<int64_t> number = std::nullopt);

/// The number of the newest list, which is cheap to ask for.
Result<int64_t> NewestHotList(const OnlineProject& project, const std::string& entity);

}  // namespace featurewell
