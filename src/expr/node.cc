#include "expr/node.h"

#include <algorithm>
#include <utility>

#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/scalar.h>

namespace featurewell::expr {
namespace {

namespace compute = arrow::compute;
using arrow::Datum;

template <typename T>
T ValueOf(Result<T> result, const Node& node) {
  if (result.ok()) return std::move(result).MoveValueUnsafe();
  if (result.status().IsOutOfMemory()) throw std::bad_alloc();
  std::string problem = result.status().message();
  // All that Arrow's arithmetic says.
  if (problem == "overflow") problem = "the result overflows 64 bits. Cast to double precision";
  throw Mistake{problem + (problem.ends_with('.') ? "" : "."), node.position};
}

/// Puts each of `values` at the row that `rows` gives for it. The other rows are null.
Result<Datum> Spread(const Datum& values, std::span<const uint32_t> rows, int64_t length) {
  std::vector<uint32_t> indices(static_cast<size_t>(length));
  std::vector<bool> is_valid(indices.size());
  for (uint32_t i = 0; i < rows.size(); ++i) {
    indices[rows[i]] = i;
    is_valid[rows[i]] = true;
  }
  arrow::UInt32Builder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues(indices, is_valid));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr index_array, builder.Finish());
  return compute::Take(values, index_array);
}

Result<Datum> CallOnce(const Node& node, Arguments arguments, int64_t rows) {
  const auto is_option = [&](size_t i) { return std::ranges::count(node.options, i) > 0; };
  if (std::ranges::any_of(node.options, [&](size_t i) { return arguments[i].null_count() > 0; })) {
    return arrow::MakeArrayOfNull(node.type, rows);
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_option(i) || std::ranges::any_of(arguments, &Datum::is_array)) continue;
    ARROW_ASSIGN_OR_RAISE(arguments[i], Broadcast(arguments[i], rows));
  }
  return node.kernel(arguments);
}

/// Calls the kernel once for each distinct choice of its options, such as each user's time zone.
Result<Datum> CallByOptions(const Node& node, const Arguments& arguments, int64_t rows) {
  if (rows == 0) return arrow::MakeEmptyArray(node.type);
  compute::ExecBatch options({}, rows);
  for (const size_t i : node.options) {
    ARROW_ASSIGN_OR_RAISE(options.values.emplace_back(), Broadcast(arguments[i], rows));
  }
  ARROW_ASSIGN_OR_RAISE(const auto grouper, compute::Grouper::Make(options.GetTypes()));
  ARROW_ASSIGN_OR_RAISE(const Datum ids, grouper->Consume(compute::ExecSpan(options)));
  ARROW_ASSIGN_OR_RAISE(
      const auto groups,
      compute::Grouper::MakeGroupings(*ids.array_as<arrow::UInt32Array>(), grouper->num_groups()));
  arrow::ArrayVector results;
  for (int64_t group = 0; group < groups->length(); ++group) {
    const ArrayPtr members = groups->value_slice(group);
    Arguments own = arguments;
    for (Datum& argument : own) {
      if (!argument.is_array()) continue;
      ARROW_ASSIGN_OR_RAISE(argument, compute::Take(argument, members));
    }
    for (const size_t i : node.options) {
      if (!own[i].is_array()) continue;
      ARROW_ASSIGN_OR_RAISE(own[i], own[i].make_array()->GetScalar(0));
    }
    ARROW_ASSIGN_OR_RAISE(const Datum result, CallOnce(node, own, members->length()));
    results.push_back(result.make_array());
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all, arrow::Concatenate(results));
  return Spread(all, groups->values()->data()->GetSpan<uint32_t>(1, rows), rows);
}

class Evaluator {
 public:
  /// Unless `is_careful`, every part is computed for every row, which is faster.
  Evaluator(const arrow::ArrayVector& inputs, int64_t rows, bool is_careful)
      : inputs_(&inputs), rows_(rows), is_careful_(is_careful) {}

  Datum Evaluate(const Node& node) const {
    if (node.input) return (*inputs_)[*node.input];
    if (!node.kernel) return node.constant;
    if (is_careful_ && node.laziness != Laziness::kNone) {
      return Invoke(node, LazyArguments(node), rows_);
    }
    Arguments arguments;
    arguments.reserve(node.arguments.size());
    for (const Node& argument : node.arguments) arguments.push_back(Evaluate(argument));
    return Invoke(node, std::move(arguments), rows_);
  }

  /// Null in the other rows.
  Datum EvaluateOn(const Node& node, const std::vector<uint32_t>& rows) const {
    const arrow::UInt32Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows));
    arrow::ArrayVector chosen;
    for (const ArrayPtr& input : *inputs_) {
      chosen.push_back(ValueOf(compute::Take(*input, indices), node));
    }
    const Datum values = Evaluator(chosen, indices.length(), true).Evaluate(node);
    return ValueOf(Spread(ValueOf(Broadcast(values, indices.length()), node), rows, rows_), node);
  }

 private:
  Arguments LazyArguments(const Node& node) const {
    std::vector<uint32_t> undecided(static_cast<size_t>(rows_));
    for (uint32_t row = 0; row < undecided.size(); ++row) undecided[row] = row;
    std::vector<uint32_t> just_decided;
    Arguments arguments;
    for (const Node& argument : node.arguments) {
      const bool is_branch = node.laziness == Laziness::kCase && arguments.size() % 2 == 1;
      arguments.push_back(EvaluateOn(argument, is_branch ? just_decided : undecided));
      if (is_branch || arguments.size() == node.arguments.size()) continue;
      const ArrayPtr values = arguments.back().make_array();
      just_decided.clear();
      std::erase_if(undecided, [&](uint32_t row) {
        const bool decides = values->IsValid(row) &&
                             (node.laziness == Laziness::kUntilValue ||
                              IsTrue(*values, row) != (node.laziness == Laziness::kUntilFalse));
        if (decides) just_decided.push_back(row);
        return decides;
      });
    }
    return arguments;
  }

  const arrow::ArrayVector* inputs_;
  int64_t rows_;
  bool is_careful_;
};

}  // namespace

Datum Invoke(const Node& node, Arguments arguments, int64_t rows) {
  const bool varies =
      std::ranges::any_of(node.options, [&](size_t i) { return arguments[i].is_array(); });
  Result<Datum> result;
  try {
    result =
        varies ? CallByOptions(node, arguments, rows) : CallOnce(node, std::move(arguments), rows);
  } catch (const std::domain_error& refusal) {
    result = Status::Invalid(refusal.what());
  }
  return ValueOf(std::move(result), node);
}

Datum Evaluate(const Node& node, const arrow::ArrayVector& inputs, int64_t rows,
               const ArrayPtr& needed) {
  try {
    return Evaluator(inputs, rows, /*is_careful=*/false).Evaluate(node);
  } catch (const Mistake&) {
    std::vector<uint32_t> chosen;
    for (uint32_t row = 0; row < rows; ++row) {
      if (!needed || IsTrue(*needed, row)) chosen.push_back(row);
    }
    return Evaluator(inputs, rows, /*is_careful=*/true).EvaluateOn(node, chosen);
  }
}

}  // namespace featurewell::expr
