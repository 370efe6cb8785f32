#include "model/definitions.h"

#include <algorithm>
#include <set>
#include <string_view>

#include "model/time_column.h"

namespace featurewell {
namespace {

template <typename... Args>
Status Require(bool holds, const Args&... otherwise) {
  return holds ? Status::OK() : Error(ErrorKind::kDefinition, otherwise...);
}

/// Names appear in references ("view:feature") and in lists of them on the command line.
Status ValidateName(std::string_view name) {
  constexpr size_t kLongest = 255;
  const bool is_plain =
      std::ranges::none_of(name, [](unsigned char c) { return c <= ' ' || c == ':' || c == ','; });
  return Require(!name.empty() && name.size() <= kLongest && is_plain, "the name must have 1 to ",
                 kLongest, " characters, with no space, colon or comma.");
}

Status RequireDistinct(const std::vector<std::string>& names, std::string_view what) {
  std::set<std::string_view> seen;
  for (const auto& name : names) {
    ARROW_RETURN_NOT_OK(Require(!name.empty(), "a ", what, " has an empty name. Name it."));
    ARROW_RETURN_NOT_OK(Require(seen.insert(name).second, "the ", what, " ", Quote(name),
                                " is listed twice. Remove one."));
  }
  return Status::OK();
}

template <typename Check>
Status Checking(std::string_view noun, std::string_view name, const Check& check) {
  return About(noun, name, ErrorKind::kDefinition, check());
}

Status ValidateFields(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (!field.dtype.name.empty()) ARROW_RETURN_NOT_OK(Validate(field.dtype));
  }
  return RequireDistinct(NamesOf(fields), "column");
}

std::vector<std::string> Joined(std::vector<std::string> names,
                                const std::vector<std::string>& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

Status ValidateBatchSource(const Source& source) {
  ARROW_RETURN_NOT_OK(Require(source.path.empty() != source.table.empty() || !source.schema.empty(),
                              "the path is empty. Give a file, folder or glob."));
  ARROW_RETURN_NOT_OK(Require(source.delay_us >= 0, "delay is negative. Use zero or more."));
  ARROW_RETURN_NOT_OK(
      Require(source.allowed_lateness_us >= 0, "allowed_lateness is negative. Use zero or more."));
  ARROW_RETURN_NOT_OK(
      Require(!source.timestamp_field.empty() || (!source.snapshot && source.delay_us == 0),
              "snapshot and delay need the time of each row. Set timestamp_field."));
  ARROW_RETURN_NOT_OK(Require(!source.is_static || source.timestamp_field.empty(),
                              "a static source has no timestamp_field. Remove one of them."));
  std::vector<std::string> targets;
  for (const auto& [from, to] : source.field_mapping) targets.push_back(to);
  ARROW_RETURN_NOT_OK(RequireDistinct(targets, "field_mapping target"));
  return TimeFormat(source.timestamp_format).Validate();
}

Status ValidateAggregating(const FeatureView& view) {
  ARROW_RETURN_NOT_OK(Require(!view.source.timestamp_field.empty(),
                              "aggregations need the time of each event. Set timestamp_field on "
                              "the source."));
  ARROW_RETURN_NOT_OK(Require(!view.source.snapshot,
                              "each copy in a snapshot source repeats its rows, so they are not "
                              "events to aggregate. To aggregate them all, remove snapshot=True."));
  return Require(view.match != Match::kExact,
                 "match='exact' has no meaning for aggregations. Put them in a view of their own.");
}

Status ValidateStoredView(const FeatureView& view) {
  ARROW_RETURN_NOT_OK(Validate(view.source));
  ARROW_RETURN_NOT_OK(
      Require(view.keys.size() == view.entities.size(), "each entity must have one join key."));
  ARROW_RETURN_NOT_OK(Require(view.ttl_us >= 0, "ttl is negative. Use zero for no limit."));
  ARROW_RETURN_NOT_OK(Require(view.match == Match::kAsOf || !view.source.timestamp_field.empty(),
                              "match compares times. Set timestamp_field on the source."));
  ARROW_RETURN_NOT_OK(Require(view.match != Match::kExact || view.source.delay_us == 0,
                              "with match='exact' and a delay, no row is ever visible in time. "
                              "Remove one of them."));
  ARROW_RETURN_NOT_OK(Require(view.push_source.empty() || !view.source.snapshot,
                              "a snapshot source takes no pushes. Use the batch source itself."));
  ARROW_RETURN_NOT_OK(RequireDistinct(view.online_stores, "online store"));
  return view.aggregations.empty() ? Status::OK() : ValidateAggregating(view);
}

Status ValidateComputedView(const FeatureView& view) {
  for (const Projection& input : view.inputs) ARROW_RETURN_NOT_OK(Validate(input));
  for (const Source& request : view.requests) ARROW_RETURN_NOT_OK(Validate(request));
  for (const Field& feature : view.features) {
    ARROW_RETURN_NOT_OK(Require(
        view.kind == ViewKind::kOnDemand || FindNamed(view.derived, feature.name) != nullptr,
        "the schema has ", Quote(feature.name), ", which has no expression. ",
        Suggest(feature.name, NamesOf(view.derived))));
  }
  return Require(view.kind == ViewKind::kOnDemand ? !view.features.empty() : !view.derived.empty(),
                 "it has no features. Give it at least one.");
}

}  // namespace

Status Validate(const Entity& entity) {
  return Checking("Entity", entity.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(entity.name));
    ARROW_RETURN_NOT_OK(Require(!entity.join_key.empty(), "the join key is empty. Name a column."));
    return entity.dtype.name.empty() ? Status::OK() : Validate(entity.dtype);
  });
}

Status Validate(const Source& source) {
  return Checking("Source", source.name, [&] {
    if (source.kind == SourceKind::kBatch) return ValidateBatchSource(source);
    ARROW_RETURN_NOT_OK(Require(!source.name.empty(), "the name is empty. Give it one."));
    return ValidateFields(source.schema);
  });
}

Status Validate(const FeatureView& view) {
  return Checking("Feature view", view.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(view.name));
    ARROW_RETURN_NOT_OK(view.is_computed() ? ValidateComputedView(view) : ValidateStoredView(view));
    ARROW_RETURN_NOT_OK(ValidateFields(view.keys));
    ARROW_RETURN_NOT_OK(ValidateFields(view.features));
    const std::vector<std::string> keys = Joined(NamesOf(view.keys), view.on);
    ARROW_RETURN_NOT_OK(RequireDistinct(Joined(keys, NamesOf(view.features)), "column"));
    return RequireDistinct(Joined(Joined(keys, NamesOf(view.aggregations)), NamesOf(view.derived)),
                           "feature");
  });
}

Status Validate(const Projection& projection) {
  return Checking("Projection", projection.name(), [&] {
    ARROW_RETURN_NOT_OK(ValidateName(projection.name()));
    return RequireDistinct(projection.features, "feature");
  });
}

Status Validate(const FeatureService& service) {
  return Checking("Feature service", service.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(service.name));
    for (const auto& projection : service.projections) ARROW_RETURN_NOT_OK(Validate(projection));
    ARROW_RETURN_NOT_OK(RequireDistinct(service.fallback, "fallback"));
    ARROW_RETURN_NOT_OK(Require(std::ranges::count(service.fallback, kDefaultsFallback) == 0 ||
                                    service.fallback.back() == kDefaultsFallback,
                                "no fallback after 'defaults' is ever used. Put that one last."));
    ARROW_RETURN_NOT_OK(Require(service.deadline_us >= 0, "deadline is negative. Use more."));
    ARROW_RETURN_NOT_OK(Require(service.log_sample_rate >= 0 && service.log_sample_rate <= 1,
                                "sample_rate is ", service.log_sample_rate, ". Give 0 to 1."));
    return Require(!service.projections.empty(), "features is empty. List at least one view.");
  });
}

Status Validate(const SavedDataset& dataset) {
  return Checking("Saved dataset", dataset.name, [&] { return ValidateName(dataset.name); });
}

bool IsStored(const FeatureView& view, std::string_view feature) {
  return !view.is_computed() && FindNamed(view.aggregations, feature) == nullptr &&
         FindNamed(view.derived, feature) == nullptr;
}

std::vector<std::string> StructuralColumns(const FeatureView& view) {
  std::vector<std::string> columns = Joined(NamesOf(view.keys), view.on);
  const Source& source = view.source;
  for (const auto& time :
       {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
    if (!time.empty()) columns.push_back(time);
  }
  return columns;
}

}  // namespace featurewell
