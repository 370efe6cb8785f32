#include "offline/inference.h"

#include <algorithm>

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

Status InferFeatures(FeatureView& view, SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(view.source));
  const std::vector<std::string> structural = StructuralColumns(view);
  for (const std::string& column : structural) ARROW_RETURN_NOT_OK(dataset->Stored(column));
  view.features.clear();
  for (const std::string& name : dataset->ColumnNames()) {
    // Two underscores mark what a tool added, such as the index that pandas saves.
    if (name.empty() || name.starts_with("__") || std::ranges::count(structural, name) > 0) {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, dataset->Describe(name, opener.execution()));
    if (!info.displayed_number.empty()) {
      return Error(
          ErrorKind::kData, "the column ", Quote(name), " of ", Quote(dataset->name()),
          " has numbers written like ", Quote(info.displayed_number),
          ". Save them like '-1234.5' or, if they are text, declare the feature as String.");
    }
    view.features.push_back({{.name = name}, InferDType(info.type), /*inferred=*/true});
  }
  if (!view.features.empty()) return Status::OK();
  return Error(ErrorKind::kSchema, Quote(dataset->name()),
               " has no columns besides its keys and times. Add the features to it.");
}

Status Check(FeatureView& view, SourceOpener& opener) {
  Execution& execution = opener.execution();
  const Source& source = view.source;
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(source));
  for (const std::string& column : view.on) ARROW_RETURN_NOT_OK(dataset->RequireEverywhere(column));
  for (Field& key : view.keys) {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, KeyType(key, *dataset, execution));
    key.inferred = key.inferred || key.dtype.name.empty();
    if (key.inferred) {
      key.dtype = InferDType(arrow::is_floating(info.type->id()) ? arrow::int64() : info.type);
    }
  }
  for (const auto& time :
       {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
    ARROW_RETURN_NOT_OK(BindTime(source, time, *dataset, execution));
  }
  for (const Field& feature : view.features) {
    ARROW_RETURN_NOT_OK(FeatureType(feature, *dataset, execution));
  }
  return Status::OK();
}

}  // namespace

Status InferSource(Source& source, SourceOpener& opener) {
  ARROW_RETURN_NOT_OK(Validate(source));
  if (!source.timestamp_field.empty() || source.is_static) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(source));
  return InferTimeColumn(source, *dataset).Value(&source.timestamp_field);
}

Status InferView(FeatureView& view, SourceOpener& opener) {
  ARROW_RETURN_NOT_OK(InView(view.name, InferSource(view.source, opener)));
  ARROW_RETURN_NOT_OK(Validate(view));
  if (!std::ranges::all_of(view.features, &Field::inferred)) return Status::OK();
  return InView(view.name, InferFeatures(view, opener));
}

Status CheckView(FeatureView& view, SourceOpener& opener) {
  return InView(view.name, Check(view, opener));
}

}  // namespace featurewell
