#include "plan/plan.h"

#include <algorithm>
#include <array>
#include <memory>
#include <unordered_map>
#include <utility>

#include <arrow/util/string.h>

namespace featurewell {
namespace {

constexpr size_t kLongestChain = 64;
constexpr size_t kMostSteps = 100'000;

/// Where the views of one list, such as a service or a computed view's sources, get their columns.
struct Surroundings {
  std::span<const Projection> siblings;
  /// The caller's columns that stand for others here, or that a request source declares.
  std::map<std::string, Origin> columns;
};

Status RequireFeature(const FeatureView& view, const std::string& name) {
  if (FindNamed(view.features, name) != nullptr) return Status::OK();
  return Error(ErrorKind::kFeatureNotFound, "The view ", Quote(view.name), " has no feature ",
               Quote(name), ". ", Suggest(name, NamesOf(view.features)));
}

Result<std::vector<std::string>> FeaturesOf(const Projection& projection, const FeatureView& view) {
  for (const std::string& name : projection.features) {
    ARROW_RETURN_NOT_OK(RequireFeature(view, name));
  }
  return projection.features.empty() ? NamesOf(view.features) : projection.features;
}

Status RequireKnownKeys(const Projection& projection, const std::vector<std::string>& keys) {
  for (const auto& [key, column] : projection.join_key_map) {
    if (std::ranges::count(keys, key) > 0) continue;
    return Error(ErrorKind::kDefinition, "The join key map names ", Quote(key),
                 ", which is not a key of the view ", Quote(projection.view), ". ",
                 Suggest(key, keys));
  }
  return Status::OK();
}

class Planner {
 public:
  Planner(Plan& plan, const ViewFinder& find) : plan_(&plan), find_(&find) {}

  Result<size_t> StepFor(const Projection& projection, const Surroundings& around) {
    ARROW_RETURN_NOT_OK(Validate(projection));
    for (const Use& use : uses_[projection.name()]) {
      if (use.view == projection.view && use.join_key_map == projection.join_key_map &&
          use.columns == around.columns && use.siblings == SiblingsThatMatter(projection, around)) {
        return use.step;
      }
    }
    ARROW_RETURN_NOT_OK(Enter(projection));
    ARROW_ASSIGN_OR_RAISE(const FeatureView* view, Find(projection.view));
    Step step{.name = projection.name(), .view = *view};
    ARROW_RETURN_NOT_OK(view->is_computed() ? AddInputs(step, projection, around)
                                            : AddKeys(step, projection, around));
    chain_.pop_back();
    const size_t index = FindOrAdd(std::move(step));
    uses_[projection.name()].push_back({projection.view, projection.join_key_map, around.columns,
                                        SiblingsThatMatter(projection, around), index});
    return index;
  }

 private:
  /// Remembered, or views that share their sources would be planned exponentially often.
  struct Use {
    std::string view;
    StringMap join_key_map;
    std::map<std::string, Origin> columns;
    const Projection* siblings;
    size_t step;
  };

  static const Projection* SiblingsThatMatter(const Projection& projection,
                                              const Surroundings& around) {
    return projection.join_key_map.empty() ? nullptr : around.siblings.data();
  }

  Result<const FeatureView*> Find(const std::string& name) {
    if (!views_.contains(name)) {
      ARROW_ASSIGN_OR_RAISE(FeatureView view, (*find_)(name));
      views_.emplace(name, std::move(view));
    }
    return &views_.at(name);
  }

  Status Enter(const Projection& projection) {
    const bool is_again = std::ranges::count(chain_, &projection) > 0;
    chain_.push_back(&projection);
    if (!is_again && chain_.size() <= kLongestChain && plan_->steps.size() < kMostSteps) {
      return Status::OK();
    }
    return Refusal();
  }

  Status Refusal() const {
    std::vector<std::string> names;
    for (const Projection* link : chain_) {
      const bool is_again = std::ranges::count(names, link->name()) > 0;
      names.push_back(link->name());
      if (!is_again) continue;
      return Error(ErrorKind::kDefinition, "These views need each other in a cycle: ",
                   arrow::internal::JoinStrings(names, " -> "), ". Remove one of the links.");
    }
    return Error(ErrorKind::kDefinition, "Views may chain ", kLongestChain, " deep, in ",
                 FormatCount(kMostSteps), " uses. Simplify those behind ", Quote(names[0]), ".");
  }

  size_t FindOrAdd(Step step) {
    for (const Use& use : uses_[step.name]) {
      const Step& known = plan_->steps[use.step];
      if (known.view.name == step.view.name && known.keys == step.keys &&
          known.inputs == step.inputs) {
        return use.step;
      }
    }
    plan_->steps.push_back(std::move(step));
    return plan_->steps.size() - 1;
  }

  /// "view:feature" is a feature if there is such a view, under that alias or that name.
  Result<Origin> Resolve(const std::string& column, const Surroundings& around) {
    if (const auto known = around.columns.find(column); known != around.columns.end()) {
      return known->second;
    }
    const Result<Projection> reference = ParseReference(column);
    if (!reference.ok()) return Origin{.name = column};
    const auto sibling = std::ranges::find(around.siblings, reference->view, &Projection::name);
    const bool is_sibling = sibling != around.siblings.end();
    if (!is_sibling && KindOf(Find(reference->view).status()) == ErrorKind::kViewNotFound) {
      return Origin{.name = column};
    }
    ARROW_ASSIGN_OR_RAISE(const size_t step, StepFor(is_sibling ? *sibling : *reference, around));
    ARROW_RETURN_NOT_OK(RequireFeature(plan_->steps[step].view, reference->features[0]));
    return Origin{.step = step, .name = reference->features[0]};
  }

  Result<Origin> OriginOf(const Field& key, const Projection& projection,
                          const Surroundings& around) {
    Origin origin{.name = key.name};
    if (const auto mapped = projection.join_key_map.find(key.name);
        mapped != projection.join_key_map.end()) {
      ARROW_ASSIGN_OR_RAISE(origin, Resolve(mapped->second, around));
    } else if (around.columns.contains(key.name)) {
      origin = around.columns.at(key.name);
    }
    if (!origin.step && !origin.is_request) origin.dtype = key.dtype;
    return origin;
  }

  Status AddKeys(Step& step, const Projection& projection, const Surroundings& around) {
    std::vector<Field> keys = step.view.keys;
    for (const std::string& column : step.view.on) keys.push_back(Field{{.name = column}});
    ARROW_RETURN_NOT_OK(RequireKnownKeys(projection, NamesOf(keys)));
    for (const Field& key : keys) {
      ARROW_ASSIGN_OR_RAISE(Origin origin, OriginOf(key, projection, around));
      step.keys.push_back({key, std::move(origin)});
    }
    return Status::OK();
  }

  Status AddInputs(Step& step, const Projection& projection, const Surroundings& around) {
    const FeatureView& view = views_.at(step.view.name);
    Surroundings inside{view.inputs, around.columns};
    for (const auto& [name, column] : projection.join_key_map) {
      ARROW_ASSIGN_OR_RAISE(inside.columns[name], Resolve(column, around));
    }
    for (const Source& request : view.requests) {
      for (const Field& field : request.schema) {
        Origin& origin =
            inside.columns.try_emplace(field.name, Origin{.name = field.name}).first->second;
        if (!origin.step) origin = {.name = origin.name, .dtype = field.dtype, .is_request = true};
        if (FindNamed(step.inputs, field.name) != nullptr) continue;
        step.inputs.push_back({request.name, field.name, origin});
      }
    }
    std::vector<StepInput> keys;
    for (const Projection& input : view.inputs) {
      ARROW_ASSIGN_OR_RAISE(const size_t from, StepFor(input, inside));
      const Step& source = plan_->steps[from];
      ARROW_ASSIGN_OR_RAISE(const auto features, FeaturesOf(input, source.view));
      for (const std::string& name : features) {
        step.inputs.push_back({input.name(), name, {from, name}});
      }
      AddKeyColumns(input, source, keys);
    }
    for (const StepInput& key : keys) {
      if (FindNamed(step.inputs, key.name) == nullptr) step.inputs.push_back(key);
    }
    return RequireKnownKeys(projection, NamesOf(step.inputs));
  }

  /// The caller's columns by which `source` looks things up, under the names that its user gives
  /// them.
  static void AddKeyColumns(const Projection& use, const Step& source,
                            std::vector<StepInput>& keys) {
    const auto add = [&](const std::string& name, const Origin& origin) {
      const auto mapped = use.join_key_map.find(name);
      const std::string& own_name = mapped == use.join_key_map.end() ? name : mapped->second;
      if (!ParseReference(own_name).ok()) keys.push_back({"", own_name, origin});
    };
    for (const KeyBinding& key : source.keys) add(key.source.name, key.origin);
    for (const StepInput& input : source.inputs) {
      if (input.qualifier.empty() || input.origin.is_request) add(input.name, input.origin);
    }
  }

  Plan* plan_;
  const ViewFinder* find_;
  std::map<std::string, FeatureView> views_;
  std::unordered_map<std::string, std::vector<Use>> uses_;
  std::vector<const Projection*> chain_;
};

Status AddDefaults(Plan& plan, const StringMap& defaults) {
  std::vector<std::string> references;
  references.reserve(plan.outputs.size());
  for (OutputColumn& output : plan.outputs) {
    const auto found = defaults.find(references.emplace_back(plan.ReferenceOf(output)));
    if (found != defaults.end() && !output.is_time) output.default_value = found->second;
  }
  for (const auto& [reference, value] : defaults) {
    if (std::ranges::count(references, reference) > 0) continue;
    return Error(ErrorKind::kDefinition, "There is a default for ", Quote(reference),
                 ", which is not among the features. ", Suggest(reference, references));
  }
  return Status::OK();
}

Status MarkEssential(Plan& plan, const std::vector<std::string>& essential) {
  if (essential.empty()) return Status::OK();
  std::vector<std::string> known;
  for (OutputColumn& output : plan.outputs) {
    const std::array names{plan.steps[output.step].name, plan.ReferenceOf(output)};
    output.is_essential = std::ranges::find_first_of(names, essential) != names.end();
    known.insert(known.end(), names.begin(), names.end());
  }
  for (const std::string& name : essential) {
    if (std::ranges::count(known, name) > 0) continue;
    return Error(ErrorKind::kDefinition, Quote(name), " is essential, but not among the features. ",
                 Suggest(name, known));
  }
  return Status::OK();
}

}  // namespace

std::vector<bool> Plan::WithFeeders(std::vector<bool> chosen) const {
  const auto choose = [&](const auto& use) {
    if (use.origin.step) chosen[*use.origin.step] = true;
  };
  for (size_t step = steps.size(); step-- > 0;) {
    if (!chosen[step]) continue;
    std::ranges::for_each(steps[step].keys, choose);
    std::ranges::for_each(steps[step].inputs, choose);
  }
  return chosen;
}

FeatureRequest FeatureRequest::Of(const FeatureService& service) {
  return {.projections = service.projections,
          .defaults = service.defaults,
          .essential = service.essential,
          .fallback = service.fallback,
          .deadline_us = service.deadline_us};
}

ViewFinder FinderOf(const std::vector<FeatureView>& views) {
  const auto by_name = std::make_shared<std::unordered_map<std::string_view, const FeatureView*>>();
  for (const FeatureView& view : views) by_name->emplace(view.name, &view);
  return [by_name, &views](const std::string& name) -> Result<FeatureView> {
    if (const auto found = by_name->find(name); found != by_name->end()) return *found->second;
    return Error(ErrorKind::kViewNotFound, "There is no feature view ", Quote(name), ". ",
                 Suggest(name, NamesOf(views)));
  };
}

Result<Projection> ParseReference(std::string_view reference) {
  const size_t colon = reference.find(':');
  if (colon == 0 || colon == std::string_view::npos || colon + 1 == reference.size()) {
    return Error(ErrorKind::kArgument, Quote(reference),
                 " is not a feature reference. Write it as 'view:feature'.");
  }
  return Projection{.view = std::string(reference.substr(0, colon)),
                    .features = {std::string(reference.substr(colon + 1))}};
}

Result<Plan> MakePlan(const FeatureRequest& request, const ViewFinder& find) {
  if (request.projections.empty()) {
    return Error(ErrorKind::kArgument, "No features were asked for. Give references such as ",
                 "'view:feature', views, or a feature service.");
  }
  Plan plan{.full_feature_names = request.full_feature_names};
  Planner planner(plan, find);
  for (const Projection& projection : request.projections) {
    ARROW_ASSIGN_OR_RAISE(const size_t step, planner.StepFor(projection, {request.projections}));
    ARROW_ASSIGN_OR_RAISE(const auto features, FeaturesOf(projection, plan.steps[step].view));
    for (const std::string& feature : features) {
      const std::string name =
          plan.full_feature_names ? Concat(projection.name(), "__", feature) : feature;
      plan.outputs.push_back({name, step, feature});
      if (request.include_event_timestamps) {
        plan.outputs.push_back({name + "__ts", step, feature, true});
      }
    }
  }
  ARROW_RETURN_NOT_OK(AddDefaults(plan, request.defaults));
  ARROW_RETURN_NOT_OK(MarkEssential(plan, request.essential));
  return plan;
}

Status RequireDistinctOutputs(const Plan& plan, std::span<const std::string> labels) {
  std::unordered_map<std::string, std::string> origins;
  for (const std::string& label : labels) origins.emplace(label, "the labels");
  for (const OutputColumn& output : plan.outputs) {
    const std::string origin =
        (output.is_time ? "the time of " : "") + Quote(plan.ReferenceOf(output));
    const auto [earlier, is_new] = origins.emplace(output.name, origin);
    if (is_new) continue;
    const std::string_view cure =
        earlier->second == origin
            ? "Ask for it once, or rename one use of the view with with_name() and set "
              "full_feature_names=True."
            : "Set full_feature_names=True to name features 'view__feature'.";
    return Error(ErrorKind::kNameCollision, "The result would have two columns named ",
                 Quote(output.name), ", from ", earlier->second, " and ", origin, ". ", cure);
  }
  return Status::OK();
}

}  // namespace featurewell
