#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/json.h"

namespace featurewell {

struct Kind {
  std::string_view key;  ///< The member of `Definitions`, as its JSON and the registry name it.
  std::string_view noun;
  ErrorKind not_found;
};

inline constexpr Kind kProjects{"projects", "project", ErrorKind::kProjectNotFound};
inline constexpr Kind kEntities{"entities", "entity", ErrorKind::kEntityNotFound};
inline constexpr Kind kSources{"data_sources", "data source", ErrorKind::kSourceNotFound};
inline constexpr Kind kViews{"feature_views", "feature view", ErrorKind::kViewNotFound};
inline constexpr Kind kServices{"feature_services", "feature service", ErrorKind::kServiceNotFound};
inline constexpr Kind kSavedDatasets{"saved_datasets", "saved dataset",
                                     ErrorKind::kDatasetNotFound};
inline constexpr Kind kPipelines{"pipelines", "pipeline", ErrorKind::kArgument};

/// In the order in which they depend on each other.
inline constexpr std::array kKinds{kProjects, kEntities,      kSources,  kViews,
                                   kServices, kSavedDatasets, kPipelines};

Result<Kind> KindNamed(std::string_view key);

/// A project's definitions in their stored form, by the key of their kind and then their name.
using Records = std::map<std::string, std::map<std::string, Json>, std::less<>>;

/// Fails if two different definitions of one kind share a name.
Result<Records> ToRecords(const Definitions& definitions);
Result<Definitions> FromRecords(const Records& records);

/// One definition created, updated or deleted. The missing side is null.
struct Change {
  std::string kind;
  std::string name;
  Json before;
  Json after;
};

std::vector<Change> Compare(const Records& before, const Records& after);

/// One line for each member that an update changes, such as "ttl: 1d -> 7d".
std::vector<std::string> DescribeUpdate(const Json& before, const Json& after);

}  // namespace featurewell
