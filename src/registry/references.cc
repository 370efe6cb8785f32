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

Status CheckService(const FeatureService& service, const ByName<FeatureView>& views,
                    const Definitions& all) {
  for (const Projection& projection : service.projections) {
    const FeatureView* view = views.Find(projection.view);
    if (view == nullptr) {
      return Error(ErrorKind::kViewNotFound, "it uses the feature view ", Quote(projection.view),
                   ", which would not exist. Apply that view too, or change the service. ",
                   Suggest(projection.view, NamesOf(all.feature_views)));
    }
    ARROW_RETURN_NOT_OK(FeaturesOf(projection, *view));
  }
  return Status::OK();
}

}  // namespace

Status CheckReferences(const Definitions& definitions) {
  const ByName entities(definitions.entities);
  const ByName sources(definitions.data_sources);
  const ByName views(definitions.feature_views);
  for (const FeatureView& view : definitions.feature_views) {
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
  }
  for (const FeatureService& service : definitions.feature_services) {
    ARROW_RETURN_NOT_OK(InContext(CheckService(service, views, definitions), ErrorKind::kDefinition,
                                  Concat("Feature service ", Quote(service.name))));
  }
  return Status::OK();
}

}  // namespace featurewell
