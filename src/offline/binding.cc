#include "offline/binding.h"

#include <algorithm>
#include <utility>

#include "model/conform.h"

namespace featurewell {
namespace {

bool DependsOnTime(const Lookup& lookup, const TrainingOptions& options) {
  const Source& source = lookup.view.source;
  return !source.timestamp_field.empty() || !source.available_at_column.empty() ||
         (options.filter_by_created_timestamp && !source.created_timestamp_column.empty());
}

/// The name of the labels' time column; empty if they have none and need none.
Result<std::string> FindLabelTime(const BoundLabels& labels, const Plan& plan,
                                  const TrainingOptions& options) {
  const std::string& named = options.timestamp_field;
  if (!named.empty()) {
    if (labels.dataset->Has(named)) return named;
    return Error(ErrorKind::kLabelTime, "The labels have no time column ", Quote(named), ". ",
                 Suggest(named, labels.dataset->ColumnNames()));
  }
  if (labels.dataset->Has(kUsualTimeColumn)) return kUsualTimeColumn;
  if (std::ranges::none_of(plan.lookups,
                           [&](const auto& each) { return DependsOnTime(each, options); })) {
    return std::string();
  }
  ARROW_ASSIGN_OR_RAISE(const auto timestamps, TimestampColumns(*labels.dataset));
  if (timestamps.size() == 1) return timestamps.front();
  if (timestamps.size() > 1) {
    return Error(ErrorKind::kLabelTime,
                 "The labels have several timestamp columns: ", QuoteAll(timestamps),
                 ". Set timestamp_field to the time of each prediction.");
  }
  if (!options.strict_pit) return std::string();
  return Error(ErrorKind::kLabelTime, "The labels have no '", kUsualTimeColumn,
               "' and no other timestamp column; they have ",
               QuoteAll(labels.dataset->ColumnNames()),
               ". Set timestamp_field to the time of each prediction, or strict_pit=False to take "
               "each key's newest row.");
}

Result<BoundLabels> BindLabels(DatasetPtr dataset, const Plan& plan, const TrainingOptions& options,
                               Execution& execution) {
  BoundLabels labels{.dataset = std::move(dataset), .now = Now()};
  ARROW_ASSIGN_OR_RAISE(labels.columns, AllColumns(*labels.dataset, execution));
  for (const Lookup& lookup : plan.lookups) {
    for (const KeyBinding& key : lookup.keys) {
      if (!labels.dataset->Has(key.label_column)) {
        return Error(ErrorKind::kLabelColumnsMissing, "The labels have no column ",
                     Quote(key.label_column), ", a key of the view ", Quote(lookup.name), ". ",
                     Suggest(key.label_column, labels.dataset->ColumnNames()),
                     " Rename the column, or point the view at it with with_join_key_map().");
      }
      ARROW_RETURN_NOT_OK(labels.dataset->RequireEverywhere(key.label_column));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const std::string time, FindLabelTime(labels, plan, options));
  if (time.empty()) return labels;
  const TimeFormat format(options.timestamp_format);
  ARROW_RETURN_NOT_OK(format.Validate());
  ARROW_ASSIGN_OR_RAISE(labels.time, TimeColumn::Resolve(*labels.dataset, time, format, execution));
  // As a float, a time written with a fraction could lose its last digits.
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, labels.dataset->Stored(time));
  TypePtr& type = labels.columns[labels.IndexOf(time)].type;
  if (stored.is_untyped && arrow::is_floating(type->id())) type = stored.type;
  return labels;
}

/// Bare text has no type of its own: digits are a string key if the other side's keys are strings.
Status KeepLabelKeysAsText(const Lookup& lookup, const Dataset& source, BoundLabels& labels,
                           Execution& execution) {
  for (const KeyBinding& key : lookup.keys) {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo label, labels.dataset->Stored(key.label_column));
    if (!label.is_untyped) continue;
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo other, KeyType(key.source, source, execution));
    if (CommonKeyEncoding(other.type, label.type) && other.type->id() != arrow::Type::NA) {
      labels.columns[labels.IndexOf(key.label_column)].type = label.type;
    }
  }
  return Status::OK();
}

Result<BoundKey> BindKey(const KeyBinding& key, const Dataset& source, const BoundLabels& labels,
                         Execution& execution) {
  const TypePtr& label_type = labels.columns[labels.IndexOf(key.label_column)].type;
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, source.Stored(key.source.name));
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, KeyType(key.source, source, execution));
  if (info.is_untyped && IsText(label_type)) info.type = stored.type;
  const auto encoding = CommonKeyEncoding(label_type, info.type);
  if (!encoding) {
    return Error(ErrorKind::kSchema, "the key ", Quote(key.source.name), " is ",
                 *PlainType(info.type), " in ", Quote(source.name()), ", and the labels' ",
                 Quote(key.label_column), " is ", *PlainType(label_type),
                 ", so they cannot be compared. Give both one type: "
                 "integer, string, bytes, boolean, date or timestamp.");
  }
  return BoundKey{{key.source.name, info.type}, key.label_column, *encoding};
}

Status BindTimes(const FeatureView& view, const TrainingOptions& options, BoundLookup& bound,
                 Execution& execution) {
  const Source& source = view.source;
  const auto bind = [&](const std::string& name) {
    return BindTime(source, name, *bound.dataset, execution);
  };
  ARROW_ASSIGN_OR_RAISE(bound.event_time, bind(source.timestamp_field));
  ARROW_ASSIGN_OR_RAISE(bound.created_time, bind(source.created_timestamp_column));
  ARROW_ASSIGN_OR_RAISE(const auto available_at, bind(source.available_at_column));
  bound.match = view.match;
  bound.snapshot = source.snapshot;
  if (bound.event_time && view.ttl_us > 0) bound.max_age = ToNanos(view.ttl_us, TimeUnit::MICRO);
  if (view.match == Match::kExact) bound.max_age = 0;
  // An exact match names one row's time, so there is no "newest" for scoring to take instead.
  if (!options.strict_pit && view.match != Match::kExact) {
    bound.lag = -kForever;
    return Status::OK();
  }
  // Times are whole nanoseconds, so "before" is "a nanosecond or more earlier".
  bound.lag = std::max<Nanos>(ToNanos(source.delay_us, TimeUnit::MICRO),
                              view.match == Match::kBefore ? 1 : 0);
  if (!bound.event_time) bound.lag = -kForever;
  if (available_at) bound.arrivals.push_back(*available_at);
  if (options.filter_by_created_timestamp && bound.created_time) {
    bound.arrivals.push_back(*bound.created_time);
  }
  return Status::OK();
}

Status BindLookup(const Lookup& lookup, const BoundLabels& labels, const TrainingOptions& options,
                  BoundLookup& bound, Execution& execution) {
  for (const KeyBinding& key : lookup.keys) {
    ARROW_ASSIGN_OR_RAISE(bound.keys.emplace_back(),
                          BindKey(key, *bound.dataset, labels, execution));
  }
  // Views that list the same keys in another order then share an index of the labels.
  std::ranges::sort(bound.keys, {}, &BoundKey::label_column);
  for (const Field& feature : lookup.features) {
    ARROW_ASSIGN_OR_RAISE(auto type, FeatureType(feature, *bound.dataset, execution));
    bound.features.push_back({feature.name, std::move(type)});
  }
  return BindTimes(lookup.view, options, bound, execution);
}

}  // namespace

Result<ArrayPtr> BoundKey::Encode(const ArrayPtr& stored) const {
  if (!IsText(stored->type()) || IsText(source.type)) return EncodeKeys(stored, encoding);
  ARROW_ASSIGN_OR_RAISE(auto parsed, Conform(stored, source.type));
  return EncodeKeys(parsed, encoding);
}

size_t BoundLabels::IndexOf(const std::string& column) const {
  return static_cast<size_t>(std::ranges::find(columns, column, &WantedColumn::name) -
                             columns.begin());
}

Result<ColumnInfo> KeyType(const Field& key, const Dataset& dataset, Execution& execution) {
  ARROW_RETURN_NOT_OK(dataset.RequireEverywhere(key.name));
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, dataset.Stored(key.name));
  if (key.inferred || key.dtype.name.empty()) {
    ARROW_ASSIGN_OR_RAISE(info, dataset.Describe(key.name, execution));
    // Text such as "12.0" is parsed straight to an integer, never rounded on the way.
    if (info.is_untyped && arrow::is_floating(info.type->id())) info.type = arrow::int64();
    if (CommonKeyEncoding(info.type, info.type)) return info;
    return Error(ErrorKind::kSchema, "the key ", Quote(key.name), " is ", *info.type, " in ",
                 Quote(dataset.name()),
                 ". Use an integer, string, bytes, boolean, date or timestamp.");
  }
  const TypePtr declared = ResolveType(key.dtype, info.type);
  if (info.is_untyped) return ColumnInfo{declared};
  if (CommonKeyEncoding(declared, info.type)) return info;
  return Error(ErrorKind::kSchema, "the key ", Quote(key.name), " is declared as ",
               ToString(key.dtype), " but is ", *info.type, " in ", Quote(dataset.name()),
               ". Correct the declaration or the data.");
}

Result<TypePtr> FeatureType(const Field& feature, const Dataset& dataset, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, dataset.Stored(feature.name));
  TypePtr type = ResolveType(feature.dtype, info.type);
  if (feature.inferred || (info.is_untyped && type->id() == arrow::Type::TIMESTAMP)) {
    ARROW_ASSIGN_OR_RAISE(info, dataset.Describe(feature.name, execution));
    // An inferred type only names the stored one, which may say more: a width, a fixed length.
    const bool is_unchanged = feature.inferred && InferDType(info.type) == feature.dtype;
    type = is_unchanged ? PlainType(info.type) : ResolveType(feature.dtype, info.type);
  }
  if (info.is_untyped ? !arrow::is_nested(type->id()) : CanConform(info.type, type)) return type;
  return Error(ErrorKind::kSchema, "the feature ", Quote(feature.name), " is ",
               ToString(feature.dtype), " in the view but ", *info.type, " in ",
               Quote(dataset.name()), ". Correct the view's schema and apply it again.");
}

Result<std::optional<TimeColumn>> BindTime(const Source& source, const std::string& name,
                                           const Dataset& dataset, Execution& execution) {
  if (name.empty()) return std::nullopt;
  auto column = TimeColumn::Resolve(dataset, name, TimeFormat(source.timestamp_format), execution);
  if (!column.ok() && name != source.timestamp_field) {
    // A format is often there for a partition such as dt=20260115, beside ordinary ISO times.
    if (auto iso = TimeColumn::Resolve(dataset, name, TimeFormat(), execution); iso.ok()) {
      column = iso;
    }
  }
  ARROW_RETURN_NOT_OK(column);
  return std::optional(*std::move(column));
}

Result<BoundPlan> Bind(const Plan& plan, DatasetPtr labels, const TrainingOptions& options,
                       SourceOpener& opener) {
  Execution& execution = opener.execution();
  BoundPlan bound;
  ARROW_ASSIGN_OR_RAISE(bound.labels, BindLabels(std::move(labels), plan, options, execution));
  for (const Lookup& lookup : plan.lookups) {
    ARROW_ASSIGN_OR_RAISE(auto dataset, InView(lookup.name, opener.Open(lookup.view.source)));
    ARROW_RETURN_NOT_OK(
        InView(lookup.name, KeepLabelKeysAsText(lookup, *dataset, bound.labels, execution)));
    bound.lookups.push_back({.name = lookup.name, .dataset = std::move(dataset)});
  }
  for (size_t i = 0; i < plan.lookups.size(); ++i) {
    const Lookup& lookup = plan.lookups[i];
    ARROW_RETURN_NOT_OK(InView(
        lookup.name, BindLookup(lookup, bound.labels, options, bound.lookups[i], execution)));
  }
  return bound;
}

}  // namespace featurewell
