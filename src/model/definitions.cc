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
Status About(std::string_view kind, std::string_view name, const Check& check) {
  Status status = check();
  if (status.ok()) return status;
  return InContext(status, ErrorKind::kDefinition, Concat(kind, " ", Quote(name)));
}

}  // namespace

Status Validate(const Entity& entity) {
  return About("Entity", entity.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(entity.name));
    ARROW_RETURN_NOT_OK(Require(!entity.join_key.empty(), "the join key is empty. Name a column."));
    return entity.dtype.name.empty() ? Status::OK() : Validate(entity.dtype);
  });
}

Status Validate(const Source& source) {
  return About("Source", source.name, [&] {
    ARROW_RETURN_NOT_OK(Require(source.path.empty() != source.table.empty(),
                                "the path is empty. Give a file, folder or glob."));
    ARROW_RETURN_NOT_OK(Require(source.delay_us >= 0, "delay is negative. Use zero or more."));
    ARROW_RETURN_NOT_OK(
        Require(!source.timestamp_field.empty() || (!source.snapshot && source.delay_us == 0),
                "snapshot and delay need the time of each row. Set timestamp_field."));
    ARROW_RETURN_NOT_OK(Require(!source.is_static || source.timestamp_field.empty(),
                                "a static source has no timestamp_field. Remove one of them."));
    std::vector<std::string> targets;
    for (const auto& [from, to] : source.field_mapping) targets.push_back(to);
    ARROW_RETURN_NOT_OK(RequireDistinct(targets, "field_mapping target"));
    return TimeFormat(source.timestamp_format).Validate();
  });
}

Status Validate(const FeatureView& view) {
  return About("Feature view", view.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(view.name));
    ARROW_RETURN_NOT_OK(Validate(view.source));
    ARROW_RETURN_NOT_OK(
        Require(view.keys.size() == view.entities.size(), "each entity must have one join key."));
    ARROW_RETURN_NOT_OK(Require(view.ttl_us >= 0, "ttl is negative. Use zero for no limit."));
    ARROW_RETURN_NOT_OK(Require(view.match == Match::kAsOf || !view.source.timestamp_field.empty(),
                                "match compares times. Set timestamp_field on the source."));
    ARROW_RETURN_NOT_OK(Require(view.match != Match::kExact || view.source.delay_us == 0,
                                "with match='exact' and a delay, no row is ever visible in time. "
                                "Remove one of them."));
    std::vector<std::string> columns = view.on;
    for (const auto* fields : {&view.keys, &view.features}) {
      for (const Field& field : *fields) {
        columns.push_back(field.name);
        if (!field.dtype.name.empty()) ARROW_RETURN_NOT_OK(Validate(field.dtype));
      }
    }
    return RequireDistinct(columns, "column");
  });
}

Status Validate(const Projection& projection) {
  return About("Projection", projection.name(), [&] {
    ARROW_RETURN_NOT_OK(ValidateName(projection.name()));
    return RequireDistinct(projection.features, "feature");
  });
}

Status Validate(const FeatureService& service) {
  return About("Feature service", service.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(service.name));
    for (const auto& projection : service.projections) ARROW_RETURN_NOT_OK(Validate(projection));
    return Require(!service.projections.empty(), "features is empty. List at least one view.");
  });
}

Status Validate(const SavedDataset& dataset) {
  return About("Saved dataset", dataset.name, [&] { return ValidateName(dataset.name); });
}

std::vector<std::string> StructuralColumns(const FeatureView& view) {
  std::vector<std::string> columns = NamesOf(view.keys);
  columns.insert(columns.end(), view.on.begin(), view.on.end());
  const Source& source = view.source;
  for (const auto& time :
       {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
    if (!time.empty()) columns.push_back(time);
  }
  return columns;
}

}  // namespace featurewell
