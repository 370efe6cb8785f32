#include "registry/references.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "plan/plan.h"

namespace featurewell {
namespace {

template <typename Definition>
class ByName {
 public:
  explicit ByName(const std::vector<Definition>& definitions) {
    for (const Definition& definition : definitions) {
      definitions_.emplace(definition.name, &definition);
    }
  }

  const Definition* Find(std::string_view name) const {
    const auto found = definitions_.find(name);
    return found == definitions_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, const Definition*> definitions_;
};

Status LeftBehind(const FeatureView& view, std::string_view noun, std::string_view name,
                  bool exists) {
  return Error(ErrorKind::kDefinition, "The feature view ", Quote(view.name), " uses the ", noun,
               " ", Quote(name),
               exists ? " as it was before this change. Apply the view with it."
                      : ", which would not exist. Keep that, or delete the view with it.");
}

Status CheckStoredView(const FeatureView& view, const ByName<Entity>& entities,
                       const ByName<Source>& sources) {
  for (size_t i = 0; i < view.entities.size(); ++i) {
    const Entity* entity = entities.Find(view.entities[i]);
    if (entity == nullptr || entity->join_key != view.keys[i].name) {
      return LeftBehind(view, "entity", view.entities[i], entity != nullptr);
    }
  }
  const Source* source = sources.Find(view.source.name);
  if (source == nullptr || (view.source.is_named() && *source != view.source)) {
    return LeftBehind(view, "data source", view.source.name, source != nullptr);
  }
  if (view.push_source.empty()) return Status::OK();
  const Source* push = sources.Find(view.push_source);
  if (push != nullptr && push->batch_sources == std::vector{view.source}) return Status::OK();
  return LeftBehind(view, "push source", view.push_source, push != nullptr);
}

Status CheckComputedView(const FeatureView& view, const ByName<Source>& sources,
                         const ViewFinder& find) {
  for (const Source& request : view.requests) {
    const Source* source = sources.Find(request.name);
    if (source == nullptr || *source != request) {
      return LeftBehind(view, "request source", request.name, source != nullptr);
    }
  }
  return InView(view.name, MakePlan({.projections = {{.view = view.name}}}, find).status());
}

}  // namespace

Status CheckReferences(const Definitions& definitions) {
  const ByName entities(definitions.entities);
  const ByName sources(definitions.data_sources);
  const ByName views(definitions.feature_views);
  const ViewFinder find = [&](const std::string& name) -> Result<FeatureView> {
    if (const FeatureView* view = views.Find(name)) return *view;
    return Error(ErrorKind::kViewNotFound, "it uses the feature view ", Quote(name),
                 ", which would not exist. Apply that view too, or stop using it. ",
                 Suggest(name, NamesOf(definitions.feature_views)));
  };
  for (const FeatureView& view : definitions.feature_views) {
    ARROW_RETURN_NOT_OK(view.is_computed() ? CheckComputedView(view, sources, find)
                                           : CheckStoredView(view, entities, sources));
  }
  for (const FeatureService& service : definitions.feature_services) {
    ARROW_RETURN_NOT_OK(About("Feature service", service.name, ErrorKind::kDefinition,
                              MakePlan(FeatureRequest::Of(service), find)));
  }
  return Status::OK();
}

}  // namespace featurewell
