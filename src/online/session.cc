#include "online/session.h"

#include <algorithm>

namespace featurewell {
namespace {

/// Whether the step needs some column of the caller's but `key`.
bool NeedsOtherColumns(const Plan& plan, size_t step, const std::string& key) {
  const auto is_other = [&](const auto& use) {
    return use.origin.step ? NeedsOtherColumns(plan, *use.origin.step, key)
                           : use.origin.name != key;
  };
  return std::ranges::any_of(plan.steps[step].keys, is_other) ||
         std::ranges::any_of(plan.steps[step].inputs, is_other);
}

Status KeepPartOf(const std::string& entity, const Registry& registry, FeatureRequest& request,
                  const ViewFinder& find) {
  ARROW_ASSIGN_OR_RAISE(const Entity known, FindEntity(registry, entity));
  ARROW_ASSIGN_OR_RAISE(const Plan whole, MakePlan(request, find));
  for (const OutputColumn& output : whole.outputs) {
    if (!NeedsOtherColumns(whole, output.step, known.join_key)) continue;
    request.defaults.erase(whole.ReferenceOf(output));
    std::erase_if(request.projections, [&](const Projection& projection) {
      return projection.name() == whole.steps[output.step].name;
    });
  }
  if (!request.projections.empty()) return Status::OK();
  return Error(ErrorKind::kArgument, "None of the features is of the entity ", Quote(entity),
               " alone. Name another entity, or none.");
}

Status ReadJoinKeys(const Registry& registry, StringMap& join_keys) {
  ARROW_ASSIGN_OR_RAISE(const auto entities, registry.List(kEntities));
  for (const Json& stored : entities) {
    ARROW_ASSIGN_OR_RAISE(const Entity entity, FromJson<Entity>(stored));
    join_keys[entity.join_key] = entity.join_key;
    join_keys.try_emplace(entity.name, entity.join_key);
  }
  return Status::OK();
}

Status WithOutdatedViews(const Status& failure, const Session& session) {
  for (const auto& [name, view] : session.views) {
    if (!view.is_outdated) continue;
    return failure.WithMessage(failure.message(), " The view ", Quote(name),
                               " serves as it was before its last change, until it is published.");
  }
  return failure;
}

}  // namespace

Result<Entity> FindEntity(const Registry& registry, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto found, registry.Get(kEntities, {name}));
  return FromJson<Entity>(found.front());
}

Result<FeatureRequest> FindService(const Registry& registry, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto found, registry.Get(kServices, {name}));
  ARROW_ASSIGN_OR_RAISE(const FeatureService service, FromJson<FeatureService>(found.front()));
  return FeatureRequest{service.projections, service.defaults};
}

Result<FeatureRequest> ReaderRequest::Resolve(const OnlineProject& project) const {
  FeatureRequest resolved = features;
  if (!service.empty()) {
    ARROW_ASSIGN_OR_RAISE(resolved, FindService(project.registry(), service));
    resolved.full_feature_names = features.full_feature_names;
  }
  if (!entity.empty()) {
    ARROW_RETURN_NOT_OK(KeepPartOf(entity, project.registry(), resolved, project.finder()));
  }
  return resolved;
}

size_t Session::PlaceOf(const ServedView& view) const {
  const auto is_own = [&](const auto& manifest) { return manifest.first == view.store; };
  return static_cast<size_t>(std::ranges::find_if(manifests, is_own) - manifests.begin());
}

Result<Session> Session::Make(const ReaderRequest& request, const OnlineProject& project,
                              const Transformer& transformer) {
  Session session;
  const Registry& registry = project.registry();
  ARROW_ASSIGN_OR_RAISE(session.registry_revision, registry.LastRevision());
  ARROW_RETURN_NOT_OK(ReadJoinKeys(registry, session.join_keys));
  ARROW_ASSIGN_OR_RAISE(const FeatureRequest features, request.Resolve(project));
  const SnapshotFinder find_manifest = [&](const std::string& name) -> Result<SnapshotPtr> {
    ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, project.FindStore(name));
    for (const auto& [known, snapshot] : session.manifests) {
      if (known == store) return snapshot;
    }
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, store->Load());
    return session.manifests.emplace_back(store, std::move(snapshot)).second;
  };
  const ViewFinder find_served = [&](const std::string& name) -> Result<FeatureView> {
    ARROW_ASSIGN_OR_RAISE(FeatureView defined, project.FindView(name));
    if (defined.is_computed()) return defined;
    ARROW_ASSIGN_OR_RAISE(session.views[name],
                          ServedView::Find(defined, project, find_manifest, transformer));
    return session.views[name].view;
  };
  Result<Plan> plan = MakePlan(features, find_served);
  if (!plan.ok()) return WithOutdatedViews(plan.status(), session);
  session.plan = *std::move(plan);
  for (const Step& step : session.plan.steps) {
    session.of_steps.push_back(step.view.is_computed() ? nullptr
                                                       : &session.views.at(step.view.name));
  }
  return session;
}

}  // namespace featurewell
