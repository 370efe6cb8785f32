#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "online/router.h"

namespace featurewell {

/// The features that a reader gives.
struct ReaderRequest {
  FeatureRequest features;
  std::string service;  ///< Instead of the projections and defaults: a service in the registry.
  std::string entity;   ///< If set, only the features that need no other key.
  /// For a round trip, if the features have neither a deadline nor a fallback. Zero for none.
  std::chrono::milliseconds deadline{0};

  Result<FeatureRequest> Resolve(const OnlineProject& project) const;
};

/// How long one round trip to a store may take; `usual` if the features declare nothing of it.
std::chrono::milliseconds PatienceOf(const FeatureRequest& features,
                                     std::chrono::milliseconds usual);

/// A plan, with the definitions and manifests that it was made from. Immutable.
struct Session {
  static Result<Session> Make(const FeatureRequest& features, const OnlineProject& project,
                              const Transformer& transformer, const Outage& outage);

  /// The place in `stores` of the view's store; past the end if that has no manifest.
  size_t PlaceOf(const ServedView& view) const;

  Plan plan;
  std::map<std::string, ServedView> views;
  std::vector<const ServedView*> of_steps;  ///< Null for a computed view.
  std::vector<bool> is_shed;                ///< For each step, if the outage is an overload.
  /// A read holds only if none of their manifests has changed by its end.
  std::vector<StoreState> stores;
  /// From each join key of the project, and each entity's name, to the join key.
  StringMap join_keys;
};

Result<Entity> FindEntity(const Registry& registry, const std::string& name);

/// The features of an applied service.
Result<FeatureRequest> FindService(const Registry& registry, const std::string& name);

}  // namespace featurewell
