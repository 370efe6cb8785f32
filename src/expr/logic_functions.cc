#include <algorithm>

#include <arrow/array/builder_base.h>
#include <arrow/compute/api_scalar.h>

#include "expr/function.h"
#include "model/float_order.h"

namespace featurewell::expr {
namespace {

using arrow::Datum;
using enum Parameter;

/// Replaces floats by their ranks, since Arrow compares NaN as unordered.
Result<Arguments> Ordered(Arguments arguments) {
  for (Datum& argument : arguments) {
    if (argument.type()->id() != arrow::Type::DOUBLE) continue;
    if (argument.is_array()) {
      ARROW_ASSIGN_OR_RAISE(argument, MapRows([](double x) { return RankOf(x); }, {argument}));
    } else if (const auto& scalar = argument.scalar_as<arrow::DoubleScalar>(); scalar.is_valid) {
      argument = Datum(RankOf(scalar.value));
    } else {
      argument = arrow::MakeNullScalar(arrow::int64());
    }
  }
  return arguments;
}

Result<Datum> Compare(const std::string& arrow_name, const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Arguments ordered, Ordered(arguments));
  return Compute(arrow_name, ordered);
}

template <typename Combine>
Kernel Folding(const Combine& combine) {
  return [combine](const Arguments& arguments) -> Result<Datum> {
    Datum result = arguments[0];
    for (size_t i = 1; i < arguments.size(); ++i) {
      ARROW_ASSIGN_OR_RAISE(result, combine(result, arguments[i]));
    }
    return result;
  };
}

Kernel FoldingWith(const std::string& arrow_name) {
  return Folding(
      [=](const Datum& one, const Datum& other) { return Compute(arrow_name, {one, other}); });
}

/// Nulls are ignored, as in PostgreSQL.
Kernel Extreme(const std::string& comparison) {
  return Folding([=](const Datum& one, const Datum& other) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const Datum is_other, Compare(comparison, {other, one}));
    ARROW_ASSIGN_OR_RAISE(const Datum chosen, Compute("if_else", {is_other, other, one}));
    return Compute("coalesce", {chosen, one, other});
  });
}

Result<Datum> IsSame(const Arguments& arguments) {
  ARROW_ASSIGN_OR_RAISE(const Datum equal, Equal(arguments));
  ARROW_ASSIGN_OR_RAISE(const Datum lacks_one, Compute("is_null", {arguments[0]}));
  ARROW_ASSIGN_OR_RAISE(const Datum lacks_other, Compute("is_null", {arguments[1]}));
  ARROW_ASSIGN_OR_RAISE(const Datum lacks_both, Compute("and", {lacks_one, lacks_other}));
  return Compute("coalesce", {equal, lacks_both});
}

/// The constants among the choices are hashed, so that a long list costs no more than a short one.
Result<Datum> In(const Arguments& given) {
  ARROW_ASSIGN_OR_RAISE(const Arguments arguments, Ordered(given));
  const Datum& value = arguments[0];
  ARROW_ASSIGN_OR_RAISE(const auto constants, arrow::MakeBuilder(value.type()));
  Arguments matches;
  for (const Datum& choice : std::span(arguments).subspan(1)) {
    if (choice.is_scalar()) {
      ARROW_RETURN_NOT_OK(constants->AppendScalar(*choice.scalar()));
    } else {
      ARROW_ASSIGN_OR_RAISE(matches.emplace_back(), Compute("equal", {value, choice}));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr set, constants->Finish());
  const arrow::compute::SetLookupOptions options(set,
                                                 arrow::compute::SetLookupOptions::INCONCLUSIVE);
  ARROW_ASSIGN_OR_RAISE(matches.emplace_back(), Compute("is_in", {value}, &options));
  return FoldingWith("or_kleene")(matches);
}

/// Takes tests and values in turn, and then the value for when no test is true.
Result<Datum> Case(const Arguments& arguments) {
  Arguments tests;
  Arguments values(1);
  for (size_t i = 0; i < arguments.size(); ++i) {
    (i % 2 == 0 && i + 1 < arguments.size() ? tests : values).push_back(arguments[i]);
  }
  ARROW_ASSIGN_OR_RAISE(values[0], Compute("make_struct", tests));
  return Compute("case_when", values);
}

}  // namespace

Result<Datum> Equal(const Arguments& arguments) { return Compare("equal", arguments); }

void AddLogic(FunctionTable& table) {
  for (const auto& [name, arrow_name] : {std::pair<std::string, std::string>{"=", "equal"},
                                         {"<>", "not_equal"},
                                         {"<", "less"},
                                         {"<=", "less_equal"},
                                         {">", "greater"},
                                         {">=", "greater_equal"}}) {
    table.Add({name, {kSameScalar, kSameScalar}, std::bind_front(Compare, arrow_name)});
  }
  table.Add({"is not distinct from", {kSameScalar, kSameScalar}, IsSame});
  table.Add({"in", {kSameScalar}, In, /*is_variadic=*/true});
  table.Add({"greatest", {kSameScalar}, Extreme("greater"), /*is_variadic=*/true});
  table.Add({"least", {kSameScalar}, Extreme("less"), /*is_variadic=*/true});
  table.AddArrow("is null", {kAsItIs}, "is_null");
  table.AddArrow("not", {kBool}, "invert");
  table.Add({"and", {kBool}, FoldingWith("and_kleene"), true, Laziness::kUntilFalse});
  table.Add({"or", {kBool}, FoldingWith("or_kleene"), true, Laziness::kUntilTrue});
  table.Add({"coalesce", {kSame}, FoldingWith("coalesce"), true, Laziness::kUntilValue});
  table.Add({"case", {kSame}, Case, true, Laziness::kCase});
  table.Add({"if", {kBool, kSame, kSame}, Case, false, Laziness::kCase});
}

}  // namespace featurewell::expr
