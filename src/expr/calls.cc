#include "expr/calls.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include <arrow/scalar.h>
#include <arrow/util/string.h>

#include "expr/value_types.h"
#include "model/time.h"

namespace featurewell::expr {
namespace {

using arrow::Datum;
using arrow::Type;
using enum Parameter;

bool IsConstant(const Node& node) { return node.constant.is_scalar(); }

/// As in PostgreSQL, quoted text takes the type of its surroundings: `day > '2026-01-15'`.
bool IsQuoted(const Node& node) { return IsConstant(node) && IsText(node.type); }

/// Finds the call's type by trying it on one row of nulls, which also checks its constants.
Node Completed(Node call, const std::string& sample_option = "") {
  Arguments trial;
  bool is_constant = true;
  for (const Node& argument : call.arguments) {
    is_constant = is_constant && IsConstant(argument);
    trial.push_back(IsConstant(argument)
                        ? argument.constant
                        : Datum(arrow::MakeArrayOfNull(argument.type, 1).ValueOrDie()));
  }
  for (const size_t i : call.options) {
    if (trial[i].null_count() == 0) continue;
    trial[i] = Datum(sample_option);
    is_constant = false;
  }
  const Datum result = Invoke(call, std::move(trial), 1);
  call.type = result.type();
  if (!is_constant) return call;
  return {.type = call.type,
          .position = call.position,
          .constant = result.is_scalar() ? result : result.make_array()->GetScalar(0).ValueOrDie()};
}

Node Converted(Node value, const TypePtr& type, size_t position,
               Result<ArrayPtr> (*convert)(const ArrayPtr&, const TypePtr&)) {
  if (value.type->Equals(*type)) return value;
  const auto kernel = [type, convert](const Arguments& arguments) -> Result<Datum> {
    return convert(arguments[0].make_array(), type);
  };
  return MakeUnary(kernel, std::move(value), position);
}

Parameter ParameterAt(const Function& function, size_t index, size_t count) {
  if (function.laziness == Laziness::kCase) {
    return index % 2 == 0 && index + 1 < count ? kBool : kSame;
  }
  return function.parameters[std::min(index, function.parameters.size() - 1)];
}

TypePtr ElementOf(const arrow::DataType& type) {
  if (type.id() == Type::MAP) return static_cast<const arrow::MapType&>(type).key_type();
  return type.id() == Type::LIST ? type.field(0)->type() : arrow::null();
}

/// The type that the arguments for the `kSame` parameters share; null if they have none.
TypePtr SharedType(const Function& function, const std::vector<Node>& arguments) {
  TypePtr shared = arrow::null();
  bool has_quoted = false;
  bool needs_time = false;
  for (size_t i = 0; shared && i < arguments.size(); ++i) {
    const Parameter parameter = ParameterAt(function, i, arguments.size());
    if (parameter < kSame) continue;
    needs_time = needs_time || parameter == kSameTime;
    const TypePtr type = Widened(arguments[i].type);
    if (IsQuoted(arguments[i])) {
      has_quoted = true;
    } else {
      shared = Unified(shared, parameter >= kListOfSame ? ElementOf(*type) : type);
    }
  }
  if (!shared) return nullptr;
  if (needs_time) {
    return shared->id() == Type::TIMESTAMP ? shared
                                           : Unified(shared, arrow::timestamp(TimeUnit::MICRO));
  }
  if (shared->id() != Type::NA) return shared;
  return has_quoted ? arrow::utf8() : arrow::int64();
}

TypePtr VectorOf(const arrow::DataType& type) {
  const bool is_narrow = type.num_fields() == 1 && type.field(0)->type()->id() == Type::FLOAT;
  return arrow::list(is_narrow ? arrow::float32() : arrow::float64());
}

/// The type to which an argument is converted for `parameter`; null if it does not fit.
TypePtr TargetOf(Parameter parameter, const Node& argument, const TypePtr& shared) {
  const TypePtr type = Widened(argument.type);
  const auto widening_to = [&](const TypePtr& target) {
    const TypePtr both = Unified(type, target);
    return both && both->Equals(*target) ? target : nullptr;
  };
  const auto only_if = [](bool fits, const TypePtr& target) { return fits ? target : nullptr; };
  const bool is_null = type->id() == Type::NA;
  switch (parameter) {
    case kBool:
      return widening_to(arrow::boolean());
    case kInteger:
      return widening_to(arrow::int64());
    case kFloat:
      return widening_to(arrow::float64());
    case kText:
    case kTextOption:
      return widening_to(arrow::utf8());
    case kDate:
      return widening_to(arrow::date32());
    case kVector:
      return widening_to(arrow::list(arrow::float64())) ? VectorOf(*argument.type) : nullptr;
    case kInterval:
      return is_null ? arrow::duration(TimeUnit::MICRO)
                     : only_if(type->id() == Type::DURATION, type);
    case kList:
      return is_null ? arrow::list(arrow::int64()) : only_if(type->id() == Type::LIST, type);
    case kAsText:
      return only_if(CanCast(type, arrow::utf8()), arrow::utf8());
    case kAsItIs:
      return argument.type;
    case kListOfSame:
      return only_if(is_null || type->id() == Type::LIST, arrow::list(shared));
    case kMapOfSame:
      if (type->id() != Type::MAP) return nullptr;
      return arrow::map(shared, static_cast<const arrow::MapType&>(*type).item_type());
    case kSameScalar:
      return only_if(!arrow::is_nested(shared->id()), shared);
    case kSameNumber:
      return only_if(arrow::is_numeric(shared->id()), shared);
    default:
      return shared;
  }
}

/// The types to convert the arguments to, if `function` takes them.
std::optional<std::vector<TypePtr>> Fit(const Function& function,
                                        const std::vector<Node>& arguments) {
  const size_t count = arguments.size();
  const size_t fewest = function.parameters.size();
  if (count < fewest || (count > fewest && !function.is_variadic)) return std::nullopt;
  const TypePtr shared = SharedType(function, arguments);
  std::vector<TypePtr> targets;
  for (size_t i = 0; shared && i < count; ++i) {
    targets.push_back(TargetOf(ParameterAt(function, i, count), arguments[i], shared));
  }
  if (!shared || std::ranges::count(targets, nullptr) > 0) return std::nullopt;
  return targets;
}

/// A float32 that was written as 0.7 is below the float64 0.7. As in DuckDB, a constant that is
/// compared only with float32 is rounded as they were.
void RoundConstantsLikeColumns(std::vector<Node>& arguments) {
  const auto is_narrow = [](const Node& node) { return node.type->id() == Type::FLOAT; };
  const auto is_either = [&](const Node& node) { return IsConstant(node) || is_narrow(node); };
  if (!std::ranges::any_of(arguments, is_narrow) || !std::ranges::all_of(arguments, is_either)) {
    return;
  }
  for (Node& argument : arguments) {
    if (argument.type->id() != Type::DOUBLE || argument.constant.null_count() > 0) continue;
    const auto rounded =
        static_cast<float>(argument.constant.scalar_as<arrow::DoubleScalar>().value);
    if (std::isnormal(rounded)) argument.constant = Datum(double{rounded});
  }
}

std::string Mismatch(const std::string& function, const std::vector<Node>& arguments) {
  std::vector<std::string> types;
  types.reserve(arguments.size());
  for (const Node& argument : arguments) types.push_back(NameOf(*Widened(argument.type)));
  return Concat(Quote(function), " does not take (", arrow::internal::JoinStrings(types, ", "),
                "). Check its arguments, or convert one with CAST.");
}

std::string Unknown(const std::string& function) {
  for (const char* aggregate : {"sum", "count", "avg", "min", "max"}) {
    if (function != aggregate) continue;
    return Concat(Quote(function), " combines rows, and an expression sees one. Use an ",
                  "Aggregation or, within a row, least, greatest or list_sum.");
  }
  return Concat("there is no function or operator ", Quote(function), ". ",
                Suggest(function, FunctionTable::Get().Names()));
}

}  // namespace

Node MakeUnary(Kernel kernel, Node argument, size_t position) {
  Node call{.position = position, .kernel = std::move(kernel)};
  call.arguments.push_back(std::move(argument));
  return Completed(std::move(call));
}

Node MakeCast(Node value, const TypePtr& type, size_t position) {
  const TypePtr wide = Widened(value.type);
  if (!CanCast(wide, type)) {
    throw Mistake{Concat(NameOf(*wide), " cannot be cast to ", NameOf(*type),
                         ". Between times and numbers, use epoch or to_timestamp."),
                  position};
  }
  // Unsigned integers need not fit the widened type.
  const bool is_direct = arrow::is_integer(value.type->id());
  if (!is_direct) value = Converted(std::move(value), wide, position, Widen);
  return Converted(std::move(value), type, position, CastTo);
}

Node MakeCall(const std::string& function, std::vector<Node> arguments, size_t position) {
  const std::vector<const Function*> overloads = FunctionTable::Get().Overloads(function);
  if (overloads.empty()) throw Mistake{Unknown(function), position};
  for (const Function* overload : overloads) {
    const auto targets = Fit(*overload, arguments);
    if (!targets) continue;
    if (!arguments.empty() && overload->parameters[0] == kSameScalar) {
      RoundConstantsLikeColumns(arguments);
    }
    Node call{.position = position, .kernel = overload->kernel, .laziness = overload->laziness};
    for (size_t i = 0; i < arguments.size(); ++i) {
      const Parameter parameter = ParameterAt(*overload, i, arguments.size());
      if (parameter == kTextOption) call.options.push_back(i);
      const size_t at = arguments[i].position;
      call.arguments.push_back(parameter == kAsText || IsQuoted(arguments[i])
                                   ? MakeCast(std::move(arguments[i]), (*targets)[i], at)
                                   : Converted(std::move(arguments[i]), (*targets)[i], at, Widen));
    }
    return Completed(std::move(call), overload->sample_option);
  }
  throw Mistake{Mismatch(function, arguments), position};
}

}  // namespace featurewell::expr
