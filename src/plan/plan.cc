#include "plan/plan.h"

#include <algorithm>
#include <unordered_map>

namespace featurewell {
namespace {

std::vector<KeyBinding> BindKeys(const Projection& projection, const FeatureView& view) {
  std::vector<KeyBinding> keys;
  keys.reserve(view.keys.size() + view.on.size());
  for (const Field& key : view.keys) keys.push_back({key, key.name});
  for (const std::string& column : view.on) keys.push_back({Field{{.name = column}}, column});
  for (KeyBinding& key : keys) {
    const auto mapped = projection.join_key_map.find(key.source.name);
    if (mapped != projection.join_key_map.end()) key.label_column = mapped->second;
  }
  return keys;
}

size_t FindOrAddLookup(Plan& plan, const Projection& projection, const FeatureView& view) {
  const std::vector<KeyBinding> keys = BindKeys(projection, view);
  const auto found = std::ranges::find_if(plan.lookups, [&](const Lookup& lookup) {
    return lookup.name == projection.name() && lookup.view.name == view.name && lookup.keys == keys;
  });
  const auto index = static_cast<size_t>(found - plan.lookups.begin());
  if (index == plan.lookups.size()) {
    plan.lookups.push_back({.name = projection.name(), .view = view, .keys = keys});
  }
  return index;
}

}  // namespace

Result<Projection> ParseReference(std::string_view reference) {
  const size_t colon = reference.find(':');
  if (colon == 0 || colon == std::string_view::npos || colon + 1 == reference.size()) {
    return Error(ErrorKind::kArgument, Quote(reference),
                 " is not a feature reference. Write it as 'view:feature'.");
  }
  return Projection{.view = std::string(reference.substr(0, colon)),
                    .features = {std::string(reference.substr(colon + 1))}};
}

Result<std::vector<Field>> FeaturesOf(const Projection& projection, const FeatureView& view) {
  std::vector<std::string> keys = NamesOf(view.keys);
  keys.insert(keys.end(), view.on.begin(), view.on.end());
  for (const auto& [key, label_column] : projection.join_key_map) {
    if (std::ranges::find(keys, key) == keys.end()) {
      return Error(ErrorKind::kDefinition, "The join key map names ", Quote(key),
                   ", which is not a key of the view ", Quote(view.name), ". ", Suggest(key, keys));
    }
  }
  if (projection.features.empty()) return view.features;
  std::vector<Field> features;
  for (const std::string& name : projection.features) {
    const auto found = std::ranges::find(view.features, name, &Field::name);
    if (found == view.features.end()) {
      return Error(ErrorKind::kFeatureNotFound, "The view ", Quote(view.name), " has no feature ",
                   Quote(name), ". ", Suggest(name, NamesOf(view.features)));
    }
    features.push_back(*found);
  }
  return features;
}

Result<Plan> MakePlan(std::span<const Projection> projections, std::span<const FeatureView> views,
                      bool full_feature_names) {
  if (projections.empty()) {
    return Error(ErrorKind::kArgument, "No features were asked for. Give references such as ",
                 "'view:feature', views, or a feature service.");
  }
  Plan plan{.full_feature_names = full_feature_names};
  std::unordered_map<std::string, std::string> reference_of_output;
  for (const Projection& projection : projections) {
    ARROW_RETURN_NOT_OK(Validate(projection));
    const auto view = std::ranges::find(views, projection.view, &FeatureView::name);
    if (view == views.end()) {
      return Error(ErrorKind::kViewNotFound, "There is no feature view ", Quote(projection.view),
                   ".");
    }
    ARROW_ASSIGN_OR_RAISE(auto features, FeaturesOf(projection, *view));
    const size_t index = FindOrAddLookup(plan, projection, *view);
    Lookup& lookup = plan.lookups[index];
    for (Field& feature : features) {
      const std::string name =
          full_feature_names ? lookup.name + "__" + feature.name : feature.name;
      const std::string reference = Quote(lookup.name + ":" + feature.name);
      const auto [earlier, is_new] = reference_of_output.emplace(name, reference);
      if (!is_new) return NameCollision(name, earlier->second, reference);
      plan.outputs.push_back({name, index, lookup.features.size()});
      lookup.features.push_back(std::move(feature));
    }
  }
  return plan;
}

Status NameCollision(std::string_view name, std::string_view first, std::string_view second) {
  const std::string_view cure =
      first == second ? "Ask for it once, or rename one use of the view with with_name() and set "
                        "full_feature_names=True."
                      : "Set full_feature_names=True to name features 'view__feature'.";
  return Error(ErrorKind::kNameCollision, "The result would have two columns named ", Quote(name),
               ", from ", first, " and ", second, ". ", cure);
}

}  // namespace featurewell
