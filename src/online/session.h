#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "online/served_view.h"

namespace featurewell {

/// The features that a reader gives.
struct ReaderRequest {
  FeatureRequest features;
  std::string service;  ///< Instead of the projections and defaults: a service in the registry.
  std::string entity;   ///< If set, only the features that need no other key.

  Result<FeatureRequest> Resolve(const OnlineProject& project) const;
};

/// A plan, with the definitions and manifests that it was made from. Immutable.
struct Session {
  static Result<Session> Make(const ReaderRequest& request, const OnlineProject& project,
                              const Transformer& transformer);

  /// The place in `manifests` of the view's store; past the end if that has none.
  size_t PlaceOf(const ServedView& view) const;

  Plan plan;
  std::map<std::string, ServedView> views;
  std::vector<const ServedView*> of_steps;  ///< Null for a computed view.
  /// A read holds only if none of these has changed by its end.
  std::vector<std::pair<const OnlineStore*, SnapshotPtr>> manifests;
  /// From each join key of the project, and each entity's name, to the join key.
  StringMap join_keys;
  int64_t registry_revision = 0;
};

Result<Entity> FindEntity(const Registry& registry, const std::string& name);

/// The features of an applied service.
Result<FeatureRequest> FindService(const Registry& registry, const std::string& name);

}  // namespace featurewell
