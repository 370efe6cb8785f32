#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include <arrow/table.h>
#include <arrow/util/string.h>

#include "expr/expression.h"
#include "expr/function.h"
#include "model/conform.h"
#include "plan/column_operations.h"
#include "plan/program.h"

namespace featurewell {
namespace {

using Context = Program::Context;
using BatchMap = std::function<Result<ArrayPtr>(const arrow::ArrayVector&, int64_t rows)>;

constexpr size_t kLongestDerivation = 200;

bool IsList(const TypePtr& type) { return arrow::is_list(type->id()); }

std::string ContextOf(const Step& step, const std::string& feature) {
  return Concat("Feature ", Quote(step.name + ":" + feature));
}

std::string ContextOf(const Step& step) { return Concat("Feature view ", Quote(step.name)); }

/// Makes each slot when something first needs it, so that nothing unused is read or computed.
class Compiler {
 public:
  Compiler(const Plan& plan, PlanTypes& types)
      : plan_(&plan), types_(&types), steps_(plan.steps.size()) {
    AddSlot(arrow::null(), 0);
  }

  Result<Program> Compile() && {
    for (const OutputColumn& output : plan_->outputs) {
      ARROW_ASSIGN_OR_RAISE(size_t slot, output.is_time ? TimeOf(output.step, output.feature)
                                                        : Feature(output.step, output.feature));
      if (!output.default_value.empty()) {
        ARROW_ASSIGN_OR_RAISE(slot, WithDefault(slot, output));
      }
      program_.outputs.push_back(PerCaller(output.step, slot));
    }
    return std::move(program_);
  }

 private:
  /// A step with a list among its keys has a row for each element; any other, for each caller's
  /// row.
  struct StepSlots {
    bool has_rows = false;
    std::optional<size_t> leading_lists;
    std::vector<size_t> keys;
    size_t times = Program::kTimes;
    std::optional<size_t> fetch;
    std::map<std::string, size_t> features;
  };

  const TypePtr& TypeOf(size_t slot) const { return program_.slot_types[slot]; }

  size_t AddSlot(TypePtr type, size_t round) {
    program_.slot_types.push_back(std::move(type));
    program_.rounds = std::max(program_.rounds, rounds_.emplace_back(round));
    return rounds_.size() - 1;
  }

  size_t RoundOf(const std::vector<size_t>& slots) const {
    size_t round = 0;
    for (const size_t slot : slots) round = std::max(round, rounds_[slot]);
    return round;
  }

  /// Returns the first of its consecutive slots.
  size_t AddOperation(Program::Operation operation, const std::vector<TypePtr>& types) {
    operation.round = RoundOf(operation.inputs);
    for (const TypePtr& type : types) operation.outputs.push_back(AddSlot(type, operation.round));
    return program_.operations.emplace_back(std::move(operation)).outputs.front();
  }

  size_t AddMapping(std::string context, std::vector<size_t> inputs, const TypePtr& type,
                    BatchMap map) {
    const auto run = [type, each = std::move(map)](const Columns& columns,
                                                   const Context& around) -> Result<Columns> {
      ARROW_ASSIGN_OR_RAISE(auto column, MapBatches(columns, type, around.execution, each));
      return Columns{column};
    };
    return AddOperation({.context = std::move(context), .inputs = std::move(inputs), .run = run},
                        {type});
  }

  size_t AddListOperation(size_t step, size_t slot, const TypePtr& type,
                          Result<ColumnPtr> (*apply)(const ColumnPtr&, const ColumnPtr&)) {
    const auto run = [apply](const Columns& columns, const Context& /*around*/) -> Result<Columns> {
      ARROW_ASSIGN_OR_RAISE(auto column, apply(columns[0], columns[1]));
      return Columns{column};
    };
    return AddOperation({.context = ContextOf(plan_->steps[step]),
                         .inputs = {slot, steps_[step].leading_lists.value_or(slot)},
                         .run = run,
                         .gives_elements = apply != GroupElements},
                        {type});
  }

  Result<size_t> Conformed(size_t slot, const DType& dtype, const std::string& context) {
    const TypePtr type = ResolveType(dtype, TypeOf(slot));
    if (type->Equals(*TypeOf(slot))) return slot;
    if (!CanConform(TypeOf(slot), type)) {
      return Error(ErrorKind::kSchema, context, " is declared as ", ToString(dtype), " but is ",
                   *TypeOf(slot), ". Correct one of them.");
    }
    return AddMapping(context, {slot}, type, [type](const arrow::ArrayVector& arrays, int64_t) {
      return Conform(arrays[0], type);
    });
  }

  size_t PerCaller(size_t step, size_t slot) {
    if (!steps_[step].leading_lists) return slot;
    const auto [known, is_new] = grouped_.try_emplace(slot);
    if (is_new) {
      known->second = AddListOperation(step, slot, arrow::list(TypeOf(slot)), GroupElements);
    }
    return known->second;
  }

  Result<size_t> SlotOf(const Origin& origin, const Step& user) {
    if (origin.step) {
      ARROW_ASSIGN_OR_RAISE(const size_t slot, Feature(*origin.step, origin.name));
      return PerCaller(*origin.step, slot);
    }
    const std::pair key(origin.name, origin.is_request ? ToString(origin.dtype) : "");
    if (const auto known = callers_.find(key); known != callers_.end()) return known->second;
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, types_->OfCallerColumn(origin, user));
    size_t slot = program_.caller_columns.emplace_back(origin.name, AddSlot(type, 0)).second;
    if (origin.is_request) {
      ARROW_ASSIGN_OR_RAISE(
          slot, Conformed(slot, origin.dtype, Concat("The request column ", Quote(origin.name))));
    }
    return callers_[key] = slot;
  }

  Status FindRows(size_t index) {
    StepSlots& slots = steps_[index];
    if (std::exchange(slots.has_rows, true)) return Status::OK();
    for (const KeyBinding& key : plan_->steps[index].keys) {
      ARROW_ASSIGN_OR_RAISE(const size_t slot, SlotOf(key.origin, plan_->steps[index]));
      slots.keys.push_back(slot);
      if (!slots.leading_lists && IsList(TypeOf(slot))) slots.leading_lists = slot;
    }
    if (!slots.leading_lists) return Status::OK();
    for (size_t& key : slots.keys) key = PerElement(index, key, *slots.leading_lists);
    slots.times = PerElement(index, slots.times, *slots.leading_lists);
    return Status::OK();
  }

  /// Views that are looked up by the same lists share these slots, and so one index of them.
  size_t PerElement(size_t step, size_t slot, size_t leading_lists) {
    const auto [known, is_new] = per_element_.try_emplace({slot, leading_lists});
    if (!is_new) return known->second;
    const TypePtr type = TypeOf(slot);
    return known->second = IsList(type)
                               ? AddListOperation(step, slot, type->field(0)->type(), ElementsOf)
                               : AddListOperation(step, slot, type, RepeatForElements);
  }

  Result<size_t> Fetched(size_t index, const std::string& feature) {
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, types_->OfFetched(index, feature));
    StepSlots& slots = steps_[index];
    if (!slots.fetch) {
      slots.fetch = program_.fetches.size();
      program_.fetches.push_back({index, RoundOf(slots.keys) + 1, slots.keys, slots.times});
    }
    Program::Fetch& fetch = program_.fetches[*slots.fetch];
    return fetch.outputs.emplace_back(AddSlot(type, fetch.round));
  }

  /// The slot of a feature, with a row for each of its step's.
  Result<size_t> Feature(size_t index, const std::string& name) {
    const Step& step = plan_->steps[index];
    ARROW_RETURN_NOT_OK(FindRows(index));
    std::map<std::string, size_t>& features = steps_[index].features;
    if (features.contains(name)) return features.at(name);
    if (step.view.kind == ViewKind::kOnDemand) {
      ARROW_RETURN_NOT_OK(AddTransform(index));
      return features.at(name);
    }
    const Derived* derived = FindNamed(step.view.derived, name);
    ARROW_ASSIGN_OR_RAISE(size_t slot,
                          derived != nullptr ? Derive(index, *derived) : Fetched(index, name));
    const Field* field = FindNamed(step.view.features, name);
    if (field != nullptr && !field->inferred && !IsStored(step.view, name)) {
      ARROW_ASSIGN_OR_RAISE(slot, Conformed(slot, field->dtype, ContextOf(step, name)));
    }
    return features[name] = slot;
  }

  /// Only a stored feature has a row, and so a time, of its own.
  Result<size_t> TimeOf(size_t index, const std::string& feature) {
    if (IsStored(plan_->steps[index].view, feature)) {
      return Feature(index, std::string(kMatchedTime));
    }
    const TypePtr type = arrow::timestamp(arrow::TimeUnit::MICRO, "UTC");
    return AddMapping("", {steps_[index].times}, type,
                      [type](const arrow::ArrayVector&, int64_t rows) {
                        return arrow::MakeArrayOfNull(type, rows);
                      });
  }

  Result<size_t> WithDefault(size_t slot, const OutputColumn& output) {
    const std::string context = ContextOf(plan_->steps[output.step], output.feature);
    const TypePtr type = TypeOf(slot);
    ARROW_ASSIGN_OR_RAISE(const auto value, InContext(ParseDefault(output.default_value, type),
                                                      ErrorKind::kDefinition, context));
    const auto fill = [value](const arrow::ArrayVector& arrays, int64_t) -> Result<ArrayPtr> {
      ARROW_ASSIGN_OR_RAISE(const auto filled, expr::Compute("coalesce", {arrays[0], value}));
      return filled.make_array();
    };
    return AddMapping(context, {slot}, type, fill);
  }

  /// What a derived feature may name, and how to get the slot of each.
  std::vector<std::function<Result<size_t>()>> Describe(size_t index, Scope& scope) {
    const Step& step = plan_->steps[index];
    std::vector<std::function<Result<size_t>()>> slots;
    for (const StepInput& input : step.inputs) {
      scope.columns.push_back({input.qualifier, input.name});
      slots.emplace_back([&, this] { return SlotOf(input.origin, step); });
    }
    for (size_t k = 0; k < step.keys.size(); ++k) {
      scope.columns.push_back({step.view.name, step.keys[k].source.name});
      slots.emplace_back([slot = steps_[index].keys[k]] { return slot; });
    }
    for (const Field& feature : step.view.features) {
      // So `{"price": "price * 2"}` doubles the price of a source.
      if (FindNamed(step.inputs, feature.name) != nullptr) continue;
      scope.columns.push_back({step.view.name, feature.name});
      slots.emplace_back([&, index, this] { return Feature(index, feature.name); });
    }
    scope.AddNow();
    slots.emplace_back([index, this]() -> Result<size_t> {
      const size_t times = steps_[index].times;
      ARROW_ASSIGN_OR_RAISE(program_.slot_types[times], types_->OfNow());
      return times;
    });
    return slots;
  }

  Status EnterDerivation(const std::string& reference) {
    const auto start = std::ranges::find(deriving_, reference);
    if (start != deriving_.end()) {
      return Error(ErrorKind::kDefinition, "These features need each other in a cycle: ",
                   arrow::internal::JoinStrings(std::vector(start, deriving_.end()), " -> "),
                   " -> ", reference, ". Rewrite or rename one.");
    }
    deriving_.push_back(reference);
    if (deriving_.size() <= kLongestDerivation) return Status::OK();
    return Error(ErrorKind::kDefinition, "Derived features may chain ", kLongestDerivation,
                 " deep. Merge some of those behind ", Quote(deriving_.front()), ".");
  }

  Result<size_t> Derive(size_t index, const Derived& derived) {
    const Step& step = plan_->steps[index];
    ARROW_RETURN_NOT_OK(EnterDerivation(step.view.name + ":" + derived.name));
    Scope scope;
    const auto slot_makers = Describe(index, scope);
    std::map<size_t, size_t> slots;
    bool input_failed = false;
    scope.type_of = [&](size_t column) -> Result<TypePtr> {
      const Result<size_t> slot = slot_makers[column]();
      input_failed = !slot.ok();
      ARROW_RETURN_NOT_OK(slot);
      return TypeOf(slots[column] = *slot);
    };
    const std::string context = ContextOf(step, derived.name);
    auto compiled = Expression::Compile(derived.expression, scope);
    // An input's failure already says whose it is.
    if (!input_failed) compiled = InContext(std::move(compiled), ErrorKind::kDefinition, context);
    ARROW_ASSIGN_OR_RAISE(const Expression expression, std::move(compiled));
    deriving_.pop_back();
    std::vector<size_t> inputs;
    for (const size_t column : expression.inputs()) inputs.push_back(slots.at(column));
    // A constant still needs to know how many rows there are.
    if (inputs.empty()) inputs.push_back(steps_[index].times);
    const size_t slot = AddMapping(context, std::move(inputs), expression.type(),
                                   [expression](const arrow::ArrayVector& arrays, int64_t rows) {
                                     return expression.Evaluate(arrays, rows);
                                   });
    program_.operations.back().step = index;
    program_.operations.back().formula = Concat(derived.name, " = ", derived.expression);
    return slot;
  }

  /// As in Feast, the function sees each feature as `feature` and as `view__feature`.
  Status AddTransform(size_t index) {
    const Step& step = plan_->steps[index];
    Program::Operation operation{
        .context = ContextOf(step),
        .inputs = {Program::kTimes},
        .step = index,
        .formula = Concat("a Python function, in ", step.view.transform.mode, " mode")};
    arrow::FieldVector fields;
    for (const StepInput& input : step.inputs) {
      ARROW_ASSIGN_OR_RAISE(const size_t slot, SlotOf(input.origin, step));
      const auto add = [&](const std::string& name) {
        operation.inputs.push_back(slot);
        fields.push_back(arrow::field(name, TypeOf(slot)));
      };
      if (std::ranges::count(step.inputs, input.name, &StepInput::name) == 1) add(input.name);
      if (!input.qualifier.empty()) add(input.qualifier + "__" + input.name);
    }
    std::vector<TypePtr> types;
    types.reserve(step.view.features.size());
    for (const Field& feature : step.view.features) {
      types.push_back(ResolveType(feature.dtype, arrow::null()));
    }
    operation.run = [view = step.view, schema = arrow::schema(std::move(fields)), types](
                        const Columns& columns, const Context& around) {
      const Columns inputs(columns.begin() + 1, columns.end());
      return RunTransform(view, arrow::Table::Make(schema, inputs, columns[0]->length()), types,
                          around);
    };
    size_t slot = AddOperation(std::move(operation), types);
    for (const Field& feature : step.view.features) steps_[index].features[feature.name] = slot++;
    return Status::OK();
  }

  const Plan* plan_;
  PlanTypes* types_;
  Program program_;
  std::vector<size_t> rounds_;  ///< For each slot, the round in which it is filled.
  std::vector<StepSlots> steps_;
  std::map<std::pair<std::string, std::string>, size_t> callers_;
  std::map<std::pair<size_t, size_t>, size_t> per_element_;
  std::map<size_t, size_t> grouped_;
  std::vector<std::string> deriving_;
};

}  // namespace

Result<Program> Program::Compile(const Plan& plan, PlanTypes& types) {
  return Compiler(plan, types).Compile();
}

}  // namespace featurewell
