#include "offline/bound_lookup.h"

#include <algorithm>
#include <utility>

#include "model/conform.h"
#include "offline/bound_windows.h"

namespace featurewell {
namespace {

Status BindTimes(const FeatureView& view, bool for_windows, const TrainingOptions& options,
                 BoundLookup& bound, Execution& execution) {
  const Source& source = view.source;
  const auto bind = [&](const std::string& name) {
    return BindTime(source, name, *bound.dataset, execution);
  };
  ARROW_ASSIGN_OR_RAISE(bound.event_time, bind(source.timestamp_field));
  ARROW_ASSIGN_OR_RAISE(bound.created_time, bind(source.created_timestamp_column));
  ARROW_ASSIGN_OR_RAISE(const auto available_at, bind(source.available_at_column));
  bound.match = for_windows ? Match::kBefore : view.match;
  bound.snapshot = source.snapshot;
  if (bound.event_time && view.ttl_us > 0) bound.max_age = ToNanos(view.ttl_us, TimeUnit::MICRO);
  if (bound.match == Match::kExact) bound.max_age = 0;
  // An exact match names one row's time, so there is no "newest" for scoring to take instead.
  if (!options.strict_pit && bound.match != Match::kExact) {
    bound.lag = for_windows ? 1 : -kForever;
    return Status::OK();
  }
  Nanos delay = ToNanos(source.delay_us, TimeUnit::MICRO);
  if (bound.event_time && delay > 0 && bound.dataset->has_live_rows()) {
    TimeColumn& arrival = bound.arrivals.emplace_back(*bound.event_time);
    arrival.unit = std::max(arrival.unit, TimeUnit::MICRO);
    arrival.batch_delay = std::exchange(delay, 0);
  }
  // Times are whole nanoseconds, so "before" is "a nanosecond or more earlier".
  bound.lag = std::max<Nanos>(delay, bound.match == Match::kBefore ? 1 : 0);
  if (!bound.event_time) bound.lag = -kForever;
  if (available_at) bound.arrivals.push_back(*available_at);
  if (options.filter_by_created_timestamp && bound.created_time) {
    bound.arrivals.push_back(*bound.created_time);
  }
  return Status::OK();
}

}  // namespace

Result<ArrayPtr> BoundKey::Encode(const ArrayPtr& stored) const {
  if (!IsText(stored->type()) || IsText(source.type)) return EncodeKeys(stored, encoding);
  ARROW_ASSIGN_OR_RAISE(auto parsed, Conform(stored, source.type));
  return EncodeKeys(parsed, encoding);
}

Result<BoundLookup> BindRows(const Step& step, bool for_windows, const TrainingOptions& options,
                             SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(DatasetPtr dataset, opener.Open(step.view));
  return BindRows(step, for_windows, options, std::move(dataset), opener.execution());
}

Result<BoundLookup> BindRows(const Step& step, bool for_windows, const TrainingOptions& options,
                             DatasetPtr dataset, Execution& execution) {
  BoundLookup bound{.name = step.name, .dataset = std::move(dataset)};
  ARROW_RETURN_NOT_OK(BindTimes(step.view, for_windows, options, bound, execution));
  const ColumnTyper type_of = TyperOf(step.view, *bound.dataset, execution);
  ARROW_ASSIGN_OR_RAISE(
      bound.filter, SourceExpression::CompileFilter(FilterOf(step.view), *bound.dataset, type_of,
                                                    bound.expression_columns));
  if (for_windows) ARROW_RETURN_NOT_OK(BindEvents(step.view.source, type_of, bound));
  return bound;
}

Result<BoundKey> BindKey(const Plan& plan, size_t step, size_t binding, const TypePtr& label_type,
                         const Dataset& source, Execution& execution) {
  const auto& [key, origin] = plan.steps[step].keys[binding];
  const std::string label = (origin.step ? plan.steps[*origin.step].name + ":" : "") + origin.name;
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, source.Stored(key.name));
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, KeyType(key, source, execution));
  if (info.is_untyped && IsText(label_type)) info.type = stored.type;
  const auto encoding = CommonKeyEncoding(label_type, info.type);
  if (!encoding) {
    return Error(ErrorKind::kSchema, "the key ", Quote(key.name), " is ", *PlainType(info.type),
                 " in ", Quote(source.name()), ", and ",
                 origin.step ? "the feature " : "the labels' ", Quote(label), " is ",
                 *PlainType(label_type),
                 ", so they cannot be compared. Give both one type: "
                 "integer, string, bytes, boolean, date or timestamp.");
  }
  return BoundKey{{key.name, info.type}, binding, label, *encoding};
}

}  // namespace featurewell
