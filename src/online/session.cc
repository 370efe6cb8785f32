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
  request.essential.clear();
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

std::vector<bool> StepsToShed(const Plan& plan) {
  std::vector<bool> is_needed(plan.steps.size());
  for (const OutputColumn& output : plan.outputs) {
    if (output.is_essential) is_needed[output.step] = true;
  }
  std::vector<bool> is_shed = plan.WithFeeders(std::move(is_needed));
  is_shed.flip();
  return is_shed;
}

/// So that a store which holds nothing essential is not even asked for its manifest's tag.
void DropShedStores(Session& session) {
  std::erase_if(session.stores, [&](const StoreState& state) {
    bool is_shed = false;
    for (size_t step = 0; step < session.of_steps.size(); ++step) {
      if (session.of_steps[step] == nullptr || session.of_steps[step]->store != state.store) {
        continue;
      }
      if (!session.is_shed[step]) return false;
      is_shed = true;
    }
    return is_shed;
  });
}

}  // namespace

Result<Entity> FindEntity(const Registry& registry, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto found, registry.Get(kEntities, {name}));
  return FromJson<Entity>(found.front());
}

Result<FeatureRequest> FindService(const Registry& registry, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const auto found, registry.Get(kServices, {name}));
  ARROW_ASSIGN_OR_RAISE(const FeatureService service, FromJson<FeatureService>(found.front()));
  return FeatureRequest::Of(service);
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

std::chrono::milliseconds PatienceOf(const FeatureRequest& features,
                                     std::chrono::milliseconds usual) {
  using std::chrono::microseconds, std::chrono::milliseconds;
  constexpr milliseconds kBeforeFallback{250};
  constexpr microseconds kLongest = std::chrono::days(1);
  if (features.deadline_us <= 0) return features.fallback.empty() ? usual : kBeforeFallback;
  return std::chrono::ceil<milliseconds>(std::min(microseconds(features.deadline_us), kLongest));
}

size_t Session::PlaceOf(const ServedView& view) const {
  const auto own = std::ranges::find(stores, view.store, &StoreState::store);
  return static_cast<size_t>(own - stores.begin());
}

Result<Session> Session::Make(const FeatureRequest& features, const OnlineProject& project,
                              const Transformer& transformer, const Outage& outage) {
  Session session;
  ARROW_RETURN_NOT_OK(ReadJoinKeys(project.registry(), session.join_keys));
  Router router(features.fallback, project, transformer, outage);
  const ViewFinder find_served = [&](const std::string& name) -> Result<FeatureView> {
    ARROW_ASSIGN_OR_RAISE(FeatureView defined, project.FindView(name));
    if (defined.is_computed()) return defined;
    ARROW_ASSIGN_OR_RAISE(ServedView served, router.Serve(defined));
    session.views[name] = std::move(served);
    return session.views[name].view;
  };
  Result<Plan> plan = MakePlan(features, find_served);
  if (!plan.ok()) return WithOutdatedViews(plan.status(), session);
  session.plan = *std::move(plan);
  session.stores = std::move(router).TakeStores();
  for (const Step& step : session.plan.steps) {
    session.of_steps.push_back(step.view.is_computed() ? nullptr
                                                       : &session.views.at(step.view.name));
  }
  session.is_shed =
      outage.is_overloaded ? StepsToShed(session.plan) : std::vector<bool>(session.of_steps.size());
  DropShedStores(session);
  return session;
}

}  // namespace featurewell
