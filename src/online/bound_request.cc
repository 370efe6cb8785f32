#include "online/bound_request.h"

#include <algorithm>
#include <set>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/table.h>

#include "runtime/flat_array.h"

namespace featurewell {
namespace {

const TypePtr kTimeType = arrow::timestamp(TimeUnit::MICRO, "UTC");

template <typename Value>
ArrayPtr Filled(const TypePtr& type, int64_t rows, Value value) {
  const FlatArray<Value> values(static_cast<size_t>(rows));
  std::ranges::fill(values, value);
  return arrow::MakeArray(arrow::ArrayData::Make(type, rows, {nullptr, values.buffer()}, 0));
}

/// The one length other than one that the columns have.
Result<int64_t> CountRows(const EntityRows& rows) {
  const std::string* leader = nullptr;
  int64_t count = rows.columns.empty() ? rows.count : 1;
  for (size_t c = 0; c < rows.columns.size(); ++c) {
    const int64_t length = rows.columns[c]->length();
    if (length == 1) continue;
    if (leader != nullptr && length != count) {
      return Error(ErrorKind::kArgument, Quote(*leader), " has ", count, " values and ",
                   Quote(rows.names[c]), " has ", length,
                   ". Give each column a value for every row, or one for all.");
    }
    leader = &rows.names[c];
    count = length;
  }
  if (count <= EntityRows::kMostRows) return count;
  return Error(ErrorKind::kArgument, "A request may have ", FormatCount(EntityRows::kMostRows),
               " rows. Split it, or use get_historical_features with strict_pit=False.");
}

/// A declared type says more, such as that a list is a set, unless the values are of another form.
DType DTypeOf(const Field* field, const TypePtr& type) {
  const bool fits = field != nullptr && !field->dtype.name.empty() &&
                    InferDType(ResolveType(field->dtype, arrow::null())) == InferDType(type);
  return fits ? field->dtype : InferDType(type);
}

/// A Python function is not called if it is shed, or on features that were not read: they are null
/// where no training set would have them so. Its own are then null too.
Transformer Sparing(const Transformer& transformer, const Session& session,
                    std::vector<Matches>& matches) {
  return [&](const FeatureView& view, const TablePtr& rows) -> Result<TablePtr> {
    const std::vector<Step>& steps = session.plan.steps;
    std::vector<bool> is_own(steps.size());
    for (size_t i = 0; i < steps.size(); ++i) is_own[i] = steps[i].view.name == view.name;
    const std::vector<bool> feeds = session.plan.WithFeeders(is_own);
    std::string fallback;
    for (size_t i = 0; i < steps.size(); ++i) {
      if (feeds[i] && matches[i].is_lacking()) fallback = matches[i].fallback;
      if (is_own[i] && session.is_shed[i]) fallback = kOverloadFallback;
    }
    if (fallback.empty()) return transformer(view, rows);
    for (size_t i = 0; i < steps.size(); ++i) {
      if (is_own[i]) matches[i].fallback = fallback;
    }
    arrow::FieldVector fields;
    for (const Field& feature : view.features) {
      fields.push_back(arrow::field(feature.name, arrow::null()));
    }
    const arrow::ArrayVector nulls(fields.size(),
                                   std::make_shared<arrow::NullArray>(rows->num_rows()));
    return arrow::Table::Make(arrow::schema(std::move(fields)), nulls);
  };
}

}  // namespace

class BoundRequest::Binder : public PlanTypes {
 public:
  explicit Binder(BoundRequest& bound) : bound_(&bound), session_(bound.session_) {}

  Status Bind(const EntityRows& rows) {
    for (size_t c = 0; c < rows.names.size(); ++c) {
      bound_->given_.push_back({rows.names[c], rows.columns[c]->type()});
    }
    ARROW_RETURN_NOT_OK(NameColumns(rows));
    ARROW_RETURN_NOT_OK(ChooseKeyTypes(rows));
    Plan plan = session_->plan;
    // A status tells of the value before its default.
    for (const OutputColumn& output : session_->plan.outputs) {
      if (output.default_value.empty()) continue;
      plan.outputs.push_back({output.name, output.step, output.feature});
    }
    bound_->wanted_.resize(plan.steps.size());
    ARROW_ASSIGN_OR_RAISE(bound_->program_, Program::Compile(plan, *this));
    for (const auto& [name, slot] : bound_->program_.caller_columns) {
      bound_->callers_.push_back(PlaceOf(name));
    }
    return DescribeColumns();
  }

  Result<TypePtr> OfCallerColumn(const Origin& origin, const Step& step) override {
    if (const size_t place = PlaceOf(origin.name); place < names_.size()) return types_[place];
    return Error(
        origin.is_request ? ErrorKind::kRequestFieldsMissing : ErrorKind::kEntityKeysMissing,
        "The request has no ", Quote(origin.name), origin.is_request ? ", a field" : ", a key",
        " of the view ", Quote(step.name), ". Add it to entity_rows. ",
        Suggest(origin.name, names_));
  }

  Result<TypePtr> OfNow() override { return kTimeType; }

  Result<TypePtr> OfFetched(size_t step, const std::string& feature) override {
    const Layout& layout = *session_->of_steps[step]->layout;
    WantedFeatures& wanted = bound_->wanted_[step];
    const bool is_aggregation = FindNamed(layout.aggregations, feature) != nullptr;
    const auto& columns = is_aggregation ? layout.aggregations : layout.features;
    const WantedColumn* column = FindNamed(columns, feature);
    wanted.is_aggregation.push_back(is_aggregation);
    (is_aggregation ? wanted.aggregations : wanted.stored)
        .push_back(static_cast<size_t>(column - columns.data()));
    return column->type;
  }

 private:
  size_t PlaceOf(const std::string& name) const {
    return static_cast<size_t>(std::ranges::find(names_, name) - names_.begin());
  }

  /// Returns the names of all the caller's columns that the plan has.
  std::set<std::string> FindKeys() {
    std::set<std::string> names;
    for (const Step& step : session_->plan.steps) {
      for (const KeyBinding& key : step.keys) {
        if (key.origin.step) continue;
        names.insert(key.origin.name);
        if (!key.origin.is_request) keys_.insert(key.origin.name);
      }
      for (const StepInput& input : step.inputs) {
        if (!input.origin.step) names.insert(input.origin.name);
      }
    }
    return names;
  }

  /// As in Feast, an entity's name works in place of its join key.
  Status NameColumns(const EntityRows& rows) {
    const std::set<std::string> own_names = FindKeys();
    for (const std::string& name : rows.names) {
      const auto key = session_->join_keys.find(name);
      const bool is_key = key != session_->join_keys.end() && !own_names.contains(name) &&
                          (key->second == name || std::ranges::count(rows.names, key->second) == 0);
      if (is_key) keys_.insert(key->second);
      if (PlaceOf(is_key ? key->second : name) < names_.size()) {
        return Error(ErrorKind::kArgument, "The request has ", Quote(name), " twice. Remove one.");
      }
      names_.push_back(is_key ? key->second : name);
    }
    return Status::OK();
  }

  /// Expressions and the answer then see a key such as "7" as training does.
  Status ChooseKeyTypes(const EntityRows& rows) {
    types_.reserve(names_.size());
    for (const Given& given : bound_->given_) types_.push_back(given.type);
    for (size_t step = 0; step < session_->of_steps.size(); ++step) {
      const std::vector<KeyBinding>& keys = session_->plan.steps[step].keys;
      for (size_t k = 0; k < keys.size(); ++k) {
        const size_t place = PlaceOf(keys[k].origin.name);
        if (keys[k].origin.step || place == names_.size() || !IsText(types_[place])) continue;
        const TypePtr& stored = session_->of_steps[step]->layout->key_types[k];
        ARROW_ASSIGN_OR_RAISE(
            const ArrayPtr parsed,
            InView(session_->plan.steps[step].name,
                   AsKeyOf(rows.columns[place]->Slice(0, 0), stored, names_[place])));
        if (!IsText(parsed->type())) bound_->given_[place].key_type = stored;
        types_[place] = parsed->type();
      }
    }
    return Status::OK();
  }

  struct Needs {
    std::set<size_t> given;
    std::set<size_t> steps;
  };

  /// What each slot depends on.
  std::vector<Needs> Dependencies() const {
    const Program& program = bound_->program_;
    std::vector<Needs> needs(program.slot_types.size());
    for (const auto& [name, slot] : program.caller_columns) needs[slot].given = {PlaceOf(name)};
    const auto pass_on = [&](const std::vector<size_t>& inputs, const std::vector<size_t>& outputs,
                             std::optional<size_t> step) {
      for (const size_t output : outputs) {
        if (step) needs[output].steps.insert(*step);
        for (const size_t input : inputs) {
          needs[output].given.insert(needs[input].given.begin(), needs[input].given.end());
          needs[output].steps.insert(needs[input].steps.begin(), needs[input].steps.end());
        }
      }
    };
    for (size_t round = 0; round <= program.rounds; ++round) {
      for (const Program::Fetch& each : program.fetches) {
        pass_on(each.keys, each.outputs, each.step);
      }
      for (const Program::Operation& each : program.operations) {
        pass_on(each.inputs, each.outputs,
                each.formula.empty() ? std::nullopt : std::optional(each.step));
      }
    }
    return needs;
  }

  OnlineResponse::Column DescribeGiven(size_t place, DType dtype) const {
    const size_t array = bound_->program_.outputs.size() + place;
    return {names_[place],   array, array, {}, {place}, keys_.contains(names_[place]),
            std::move(dtype)};
  }

  void DescribeRequestFields() {
    std::vector<OnlineResponse::Column> fields;
    const auto add = [&](const auto& use) {
      const size_t place = PlaceOf(use.origin.name);
      if (use.origin.step || place == names_.size() || keys_.contains(use.origin.name)) return;
      if (FindNamed(fields, use.origin.name)) return;
      fields.push_back(DescribeGiven(place, use.origin.dtype));
    };
    for (const Step& step : session_->plan.steps) {
      std::ranges::for_each(step.keys, add);
      std::ranges::for_each(step.inputs, add);
    }
    bound_->request_fields_ = std::make_shared<const decltype(fields)>(std::move(fields));
  }

  Status DescribeColumns() {
    const Program& program = bound_->program_;
    const Plan& plan = session_->plan;
    std::vector<OnlineResponse::Column> columns;
    for (size_t place = 0; place < names_.size(); ++place) {
      if (!keys_.contains(names_[place])) continue;
      columns.push_back(DescribeGiven(place, InferDType(types_[place])));
    }
    ARROW_RETURN_NOT_OK(RequireDistinctOutputs(plan, NamesOf(columns)));
    const auto needs = Dependencies();
    size_t next_bare = plan.outputs.size();
    for (size_t i = 0; i < plan.outputs.size(); ++i) {
      const OutputColumn& output = plan.outputs[i];
      const Step& step = plan.steps[output.step];
      const Needs& own = needs[program.outputs[i]];
      const bool has_one_row = IsStored(step.view, output.feature) &&
                               program.FetchOf(output.step).times == Program::kTimes;
      std::vector<size_t> steps{output.step};
      std::ranges::remove_copy(own.steps, std::back_inserter(steps), output.step);
      columns.push_back({.name = output.name,
                         .values = i,
                         .before_default = output.default_value.empty() ? i : next_bare++,
                         .step = has_one_row ? std::optional(output.step) : std::nullopt,
                         .needs = {own.given.begin(), own.given.end()},
                         .dtype = DTypeOf(FindNamed(step.view.features, output.feature),
                                          program.slot_types[program.outputs[i]]),
                         .steps = std::move(steps),
                         .view = step.view.name,
                         .use = step.name,
                         .feature = output.feature});
    }
    bound_->columns_ = std::make_shared<const decltype(columns)>(std::move(columns));
    DescribeRequestFields();
    return Status::OK();
  }

  BoundRequest* bound_;
  const Session* session_;
  std::vector<std::string> names_;  ///< This and the next are of the given, as the plan sees them.
  std::vector<TypePtr> types_;
  std::set<std::string> keys_;
};

Result<std::shared_ptr<const BoundRequest>> BoundRequest::Make(const Session& session,
                                                               const EntityRows& rows) {
  // Compiling is what first sets up Arrow's functions and our own tables of them.
  const ForkGuard guard;
  auto bound = std::make_shared<BoundRequest>();
  bound->session_ = &session;
  ARROW_RETURN_NOT_OK(Binder(*bound).Bind(rows));
  return bound;
}

bool BoundRequest::Fits(const EntityRows& rows) const {
  return std::ranges::equal(given_, rows.names, {}, &Given::name) &&
         std::ranges::equal(given_, rows.columns, [](const Given& given, const ArrayPtr& column) {
           return given.type->Equals(*column->type());
         });
}

Result<Columns> BoundRequest::Spread(const EntityRows& rows, OnlineResponse& response,
                                     Columns& repeated) const {
  ARROW_ASSIGN_OR_RAISE(response.rows, CountRows(rows));
  Columns given;
  given.reserve(given_.size());
  for (size_t c = 0; c < given_.size(); ++c) {
    ArrayPtr column = rows.columns[c];
    if (given_[c].key_type) {
      ARROW_ASSIGN_OR_RAISE(column, AsKeyOf(column, given_[c].key_type, given_[c].name));
    }
    response.is_single.push_back(column->length() == 1);
    const bool is_repeated = column->length() != response.rows;
    if (is_repeated) {
      ARROW_ASSIGN_OR_RAISE(
          column,
          arrow::compute::Take(*column, *Filled(arrow::uint8(), response.rows, uint8_t{0})));
    }
    given.push_back(std::make_shared<arrow::ChunkedArray>(std::move(column)));
    if (is_repeated) repeated.push_back(given.back());
  }
  return given;
}

Result<OnlineResponse> BoundRequest::Run(const EntityRows& rows, const Transformer& transformer,
                                         const BucketCache* cache) const {
  OnlineResponse response{.columns = columns_, .request_fields = request_fields_};
  Columns repeated;
  ARROW_ASSIGN_OR_RAISE(Columns given, Spread(rows, response, repeated));
  if (response.rows == 0) {
    response.matches.resize(wanted_.size());
    for (const size_t slot : program_.outputs) {
      ARROW_ASSIGN_OR_RAISE(response.arrays.emplace_back(),
                            arrow::ChunkedArray::MakeEmpty(program_.slot_types[slot]));
    }
  } else {
    // Rounded up, so that it is after any event that was pushed a moment ago.
    const int64_t now_us = rows.now_us ? *rows.now_us : NowMicros() + 1;
    Columns callers;
    callers.reserve(callers_.size());
    for (const size_t place : callers_) callers.push_back(given[place]);
    OnlineFetcher fetcher(*session_, wanted_, repeated, ToNanos(now_us, TimeUnit::MICRO), cache);
    Execution on_this_thread({.threads = 1, .memory_limit = 1});
    const auto times =
        std::make_shared<arrow::ChunkedArray>(Filled(kTimeType, response.rows, now_us));
    const Transformer sparing = Sparing(transformer, *session_, fetcher.matches());
    ARROW_ASSIGN_OR_RAISE(response.arrays,
                          program_.Run(callers, times, fetcher, {on_this_thread, sparing}));
    response.matches = std::move(fetcher.matches());
  }
  std::ranges::move(given, std::back_inserter(response.arrays));
  return response;
}

}  // namespace featurewell
