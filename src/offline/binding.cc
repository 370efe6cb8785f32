#include "offline/binding.h"

#include <algorithm>
#include <map>
#include <utility>

#include "offline/bound_windows.h"

namespace featurewell {
namespace {

bool DependsOnTime(const BoundLookup& lookup) {
  return lookup.event_time || !lookup.arrivals.empty();
}

/// The name of the labels' time column; empty if they have none and need none.
Result<std::string> FindLabelTime(const BoundLabels& labels, bool is_needed,
                                  const TrainingOptions& options) {
  const std::string& named = options.timestamp_field;
  if (!named.empty()) {
    if (labels.dataset->Has(named)) return named;
    return Error(ErrorKind::kLabelTime, "The labels have no time column ", Quote(named), ". ",
                 Suggest(named, labels.dataset->ColumnNames()));
  }
  if (labels.dataset->Has(kUsualTimeColumn)) return kUsualTimeColumn;
  if (!is_needed) return std::string();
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

Status BindLabelTime(BoundLabels& labels, bool is_needed, const TrainingOptions& options,
                     Execution& execution) {
  if (!labels.dataset || labels.time) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::string time, FindLabelTime(labels, is_needed, options));
  if (time.empty()) return Status::OK();
  const TimeFormat format(options.timestamp_format);
  ARROW_RETURN_NOT_OK(format.Validate());
  ARROW_ASSIGN_OR_RAISE(labels.time, TimeColumn::Resolve(*labels.dataset, time, format, execution));
  // As a float, a time written with a fraction could lose its last digits.
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, labels.dataset->Stored(time));
  TypePtr& type = labels.columns[labels.IndexOf(time)].type;
  if (stored.is_untyped && arrow::is_floating(type->id())) type = stored.type;
  return Status::OK();
}

/// Bare text has no type of its own: digits are a string key if the other side's keys are strings.
Status KeepLabelKeysAsText(const Step& step, BoundLabels& labels, SourceOpener& opener) {
  for (const auto& [key, origin] : step.keys) {
    if (origin.step || !labels.dataset->Has(origin.name)) continue;
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo label, labels.dataset->Stored(origin.name));
    if (!label.is_untyped) continue;
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr source, opener.Open(step.view));
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo other, KeyType(key, *source, opener.execution()));
    if (CommonKeyEncoding(other.type, label.type) && other.type->id() != arrow::Type::NA) {
      labels.columns[labels.IndexOf(origin.name)].type = label.type;
    }
  }
  return Status::OK();
}

/// Likewise where a request declares it a string: "1.50" is not "1.5".
Status KeepRequestsAsText(const Step& step, BoundLabels& labels) {
  for (const StepInput& input : step.inputs) {
    const Origin& origin = input.origin;
    if (!origin.is_request || !labels.dataset->Has(origin.name)) continue;
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo label, labels.dataset->Stored(origin.name));
    if (label.is_untyped && IsText(ResolveType(origin.dtype, label.type))) {
      labels.columns[labels.IndexOf(origin.name)].type = label.type;
    }
  }
  return Status::OK();
}

class Binder : public PlanTypes {
 public:
  Binder(const Plan& plan, const TrainingOptions& options, SourceOpener& opener)
      : plan_(&plan), options_(&options), opener_(&opener) {
    bound_.fetched.resize(plan.steps.size());
  }

  Result<BoundPlan> Bind(DatasetPtr labels) && {
    Execution& execution = opener_->execution();
    bound_.labels = {.dataset = std::move(labels), .now = Now()};
    if (bound_.labels.dataset) {
      ARROW_ASSIGN_OR_RAISE(bound_.labels.columns, AllColumns(*bound_.labels.dataset, execution));
      for (const Step& step : plan_->steps) {
        ARROW_RETURN_NOT_OK(InView(step.name, KeepLabelKeysAsText(step, bound_.labels, *opener_)));
        ARROW_RETURN_NOT_OK(KeepRequestsAsText(step, bound_.labels));
      }
    }
    ARROW_ASSIGN_OR_RAISE(bound_.program, Program::Compile(*plan_, *this));
    const bool needs_time = std::ranges::any_of(bound_.lookups, DependsOnTime);
    ARROW_RETURN_NOT_OK(BindLabelTime(bound_.labels, needs_time, *options_, execution));
    for (BoundLookup& lookup : bound_.lookups) {
      ARROW_RETURN_NOT_OK(InView(lookup.name, BindKeys(lookup)));
    }
    return std::move(bound_);
  }

  Result<TypePtr> OfCallerColumn(const Origin& origin, const Step& step) override {
    const BoundLabels& labels = bound_.labels;
    if (!labels.dataset) return ResolveType(origin.dtype, arrow::null());
    if (labels.dataset->Has(origin.name)) {
      ARROW_RETURN_NOT_OK(labels.dataset->RequireEverywhere(origin.name));
      return labels.columns[labels.IndexOf(origin.name)].type;
    }
    return Error(
        origin.is_request ? ErrorKind::kRequestColumnsMissing : ErrorKind::kLabelColumnsMissing,
        "The labels have no column ", Quote(origin.name),
        origin.is_request ? ", a request field" : ", a key", " of the view ", Quote(step.name),
        ". ", Suggest(origin.name, labels.dataset->ColumnNames()),
        " Rename the column, or point the view at it with with_join_key_map().");
  }

  Result<TypePtr> OfNow() override {
    ARROW_RETURN_NOT_OK(BindLabelTime(bound_.labels, true, *options_, opener_->execution()));
    return bound_.labels.time_type();
  }

  Result<TypePtr> OfFetched(size_t step, const std::string& feature) override {
    return InView(plan_->steps[step].name, AddFetched(step, feature));
  }

 private:
  Result<size_t> LookupOf(size_t step, bool for_windows) {
    const auto [known, is_new] = lookups_.try_emplace({step, for_windows}, bound_.lookups.size());
    if (is_new) {
      ARROW_ASSIGN_OR_RAISE(bound_.lookups.emplace_back(),
                            BindRows(plan_->steps[step], for_windows, *options_, *opener_));
      bound_.lookups.back().step = step;
    }
    return known->second;
  }

  Result<TypePtr> AddFetched(size_t step, const std::string& feature) {
    const FeatureView& view = plan_->steps[step].view;
    const Aggregation* aggregation = FindNamed(view.aggregations, feature);
    ARROW_ASSIGN_OR_RAISE(const size_t index, LookupOf(step, aggregation != nullptr));
    BoundLookup& lookup = bound_.lookups[index];
    bound_.fetched[step].push_back({index, lookup.features.size()});
    Execution& execution = opener_->execution();
    if (aggregation != nullptr) {
      ARROW_RETURN_NOT_OK(
          AddAggregation(*aggregation, TyperOf(view, *lookup.dataset, execution), lookup));
    } else if (const Field* field = FindNamed(view.features, feature)) {
      ARROW_ASSIGN_OR_RAISE(auto type, FeatureType(*field, *lookup.dataset, execution));
      lookup.features.push_back({feature, std::move(type)});
    } else {
      lookup.features.push_back(EventTimeOf(lookup));
    }
    return lookup.features.back().type;
  }

  /// A static view reads a column that no file has, and so gives nulls.
  static WantedColumn EventTimeOf(const BoundLookup& lookup) {
    const TimeColumn time =
        lookup.event_time.value_or(TimeColumn{.name = "__no_time", .unit = TimeUnit::MICRO});
    return {
        .name = time.name, .type = arrow::timestamp(time.unit, "UTC"), .time_format = time.format};
  }

  Status BindKeys(BoundLookup& lookup) const {
    const Program& program = bound_.program;
    const std::vector<size_t>& slots = program.FetchOf(lookup.step).keys;
    for (size_t k = 0; k < slots.size(); ++k) {
      ARROW_ASSIGN_OR_RAISE(lookup.keys.emplace_back(),
                            BindKey(*plan_, lookup.step, k, program.slot_types[slots[k]],
                                    *lookup.dataset, opener_->execution()));
    }
    // Views that list the same keys in another order then share an index of the labels.
    std::ranges::sort(lookup.keys, {}, &BoundKey::label_column);
    return Status::OK();
  }

  const Plan* plan_;
  const TrainingOptions* options_;
  SourceOpener* opener_;
  BoundPlan bound_;
  std::map<std::pair<size_t, bool>, size_t> lookups_;
};

}  // namespace

size_t BoundLabels::IndexOf(const std::string& column) const {
  return static_cast<size_t>(std::ranges::find(columns, column, &WantedColumn::name) -
                             columns.begin());
}

Result<BoundPlan> Bind(const Plan& plan, DatasetPtr labels, const TrainingOptions& options,
                       SourceOpener& opener) {
  return Binder(plan, options, opener).Bind(std::move(labels));
}

}  // namespace featurewell
