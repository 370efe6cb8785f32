#include "offline/inference.h"

#include <algorithm>

#include "aggregate/aggregator.h"
#include "offline/binding.h"

namespace featurewell {
namespace {

Result<std::string> InferTimeColumn(const Source& source, const Dataset& dataset) {
  if (dataset.Has(kUsualTimeColumn)) return kUsualTimeColumn;
  ARROW_ASSIGN_OR_RAISE(auto candidates, TimestampColumns(dataset));
  std::erase(candidates, source.created_timestamp_column);
  std::erase(candidates, source.available_at_column);
  if (candidates.size() <= 1) return candidates.empty() ? "" : candidates.front();
  return Error(ErrorKind::kDefinition, Quote(dataset.name()),
               " has several timestamp columns: ", QuoteAll(candidates),
               ". Set timestamp_field to the time from which each row holds, "
               "or static=True if the rows hold at every time.");
}

Status InferStoredFeatures(FeatureView& view, SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(view));
  const std::vector<std::string> structural = StructuralColumns(view);
  for (const std::string& column : structural) {
    if (column != kArrivedAt) ARROW_RETURN_NOT_OK(dataset->Stored(column));
  }
  std::vector<Field> features;
  for (const std::string& name : dataset->ColumnNames()) {
    // Two underscores mark what a tool added, such as the index that pandas saves.
    if (name.empty() || name.starts_with("__") || std::ranges::count(structural, name) > 0 ||
        name == view.source.event_id_column || name == kArrivedAt) {
      continue;
    }
    if (!IsStored(view, name)) {
      return Error(ErrorKind::kDefinition, "the derived feature ", Quote(name), " has the name of ",
                   "a column of ", Quote(dataset->name()), ". Give it a name of its own.");
    }
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, dataset->Describe(name, opener.execution()));
    ARROW_RETURN_NOT_OK(RequirePlainNumbers(name, info, *dataset));
    features.push_back({{.name = name}, InferDType(info.type), /*inferred=*/true});
  }
  view.features.insert(view.features.begin(), features.begin(), features.end());
  if (!features.empty()) return Status::OK();
  return Error(ErrorKind::kSchema, Quote(dataset->name()),
               " has no columns besides its keys and times. Add the features to it.");
}

Status InferFeatures(FeatureView& view, SourceOpener& opener) {
  std::erase_if(view.features, [](const Field& feature) { return feature.inferred; });
  const auto is_stored = [&](const Field& feature) { return IsStored(view, feature.name); };
  if (!view.is_computed() && view.aggregations.empty() &&
      std::ranges::none_of(view.features, is_stored)) {
    ARROW_RETURN_NOT_OK(InferStoredFeatures(view, opener));
  }
  for (const auto& names : {NamesOf(view.aggregations), NamesOf(view.derived)}) {
    for (const std::string& name : names) {
      if (FindNamed(view.features, name) != nullptr) continue;
      view.features.push_back({{.name = name}, DType(), /*inferred=*/true});
    }
  }
  return Status::OK();
}

Status Check(FeatureView& view, SourceOpener& opener) {
  Execution& execution = opener.execution();
  ARROW_ASSIGN_OR_RAISE(const BoundLookup rows,
                        BindRows({.view = view}, /*for_windows=*/false, {}, opener));
  const Dataset& dataset = *rows.dataset;
  for (const std::string& column : view.on) ARROW_RETURN_NOT_OK(dataset.RequireEverywhere(column));
  for (Field& key : view.keys) {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, KeyType(key, dataset, execution));
    key.inferred = key.inferred || key.dtype.name.empty();
    if (key.inferred) {
      key.dtype = InferDType(arrow::is_floating(info.type->id()) ? arrow::int64() : info.type);
    }
  }
  for (const Field& feature : view.features) {
    if (IsStored(view, feature.name)) ARROW_RETURN_NOT_OK(FeatureType(feature, dataset, execution));
  }
  return Status::OK();
}

}  // namespace

Status InferSource(Source& source, SourceOpener& opener) {
  ARROW_RETURN_NOT_OK(Validate(source));
  for (Source& batch : source.batch_sources) ARROW_RETURN_NOT_OK(InferSource(batch, opener));
  if (source.kind != SourceKind::kBatch || !source.timestamp_field.empty() || source.is_static) {
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(source));
  return InferTimeColumn(source, *dataset).Value(&source.timestamp_field);
}

Status InferView(FeatureView& view, SourceOpener& opener) {
  if (!view.is_computed()) ARROW_RETURN_NOT_OK(InView(view.name, InferSource(view.source, opener)));
  ARROW_RETURN_NOT_OK(Validate(view));
  for (const Aggregation& aggregation : view.aggregations) {
    ARROW_RETURN_NOT_OK(InView(view.name, About("aggregation", aggregation.name,
                                                ErrorKind::kDefinition, Validate(aggregation))));
  }
  return InView(view.name, InferFeatures(view, opener));
}

Status CheckView(FeatureView& view, SourceOpener& opener) {
  return view.is_computed() ? Status::OK() : InView(view.name, Check(view, opener));
}

Result<std::vector<TypePtr>> CheckFeatures(const FeatureRequest& request, const ViewFinder& find,
                                           SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(const Plan plan, MakePlan(request, find));
  ARROW_ASSIGN_OR_RAISE(const BoundPlan bound, Bind(plan, nullptr, {}, opener));
  std::vector<TypePtr> types;
  types.reserve(plan.outputs.size());
  for (const size_t slot : bound.program.outputs) types.push_back(bound.program.slot_types[slot]);
  return types;
}

Status TypeComputedFeatures(FeatureView& view, const ViewFinder& find, SourceOpener& opener) {
  if (view.kind != ViewKind::kOnDemand && view.aggregations.empty() && view.derived.empty()) {
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const auto types,
                        CheckFeatures({.projections = {{.view = view.name}}}, find, opener));
  for (size_t i = 0; i < types.size(); ++i) {
    if (view.features[i].inferred) view.features[i].dtype = InferDType(types[i]);
  }
  return Status::OK();
}

}  // namespace featurewell
