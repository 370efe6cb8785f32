#include <cmath>
#include <numbers>

#include "expr/function.h"

namespace featurewell::expr {
namespace {

using arrow::Datum;
using enum Parameter;

/// Halves go away from zero.
double Round(double x, int64_t digits) {
  const double scale = std::pow(10.0, std::abs(static_cast<double>(digits)));
  const double rounded = digits < 0 ? std::round(x / scale) * scale : std::round(x * scale) / scale;
  if (std::isfinite(rounded)) return rounded;
  return digits < 0 && std::isfinite(x) ? 0 : x;
}

void AddOperators(FunctionTable& table) {
  table.AddArrow("+", {kSameNumber, kSameNumber}, "add_checked");
  table.AddArrow("-", {kSameNumber, kSameNumber}, "subtract_checked");
  table.AddArrow("*", {kSameNumber, kSameNumber}, "multiply_checked");
  table.AddArrow("-", {kSameNumber}, "negate_checked");
  table.Add({"+", {kSameNumber}, [](const Arguments& arguments) { return arguments[0]; }});
  table.AddRowWise("/",
                   [](double x, double y) { return y == 0 ? std::nullopt : std::optional(x / y); });
  table.AddRowWise("%", [](int64_t x, int64_t y) {
    // The least integer over -1 would trap.
    return y == 0 ? std::nullopt : std::optional<int64_t>(y == -1 ? 0 : x % y);
  });
  table.AddRowWise("%", [](double x, double y) {
    return y == 0 ? std::nullopt : std::optional(std::fmod(x, y));
  });
  table.Alias("mod", "%");
  table.AddArrow("^", {kFloat, kFloat}, "power");
  table.Alias("power", "^");
  table.Alias("pow", "^");
  table.AddArrow("&", {kInteger, kInteger}, "bit_wise_and");
  table.AddArrow("|", {kInteger, kInteger}, "bit_wise_or");
}

void AddRounding(FunctionTable& table) {
  table.AddArrow("abs", {kSameNumber}, "abs_checked");
  table.AddRowWise("sign", [](double x) { return int64_t{x > 0} - int64_t{x < 0}; });
  for (const char* name : {"floor", "ceil", "trunc"}) table.AddArrow(name, {kFloat}, name);
  table.Alias("ceiling", "ceil");
  table.AddRowWise("round", [](int64_t x) { return x; });
  table.AddRowWise("round", [](double x) { return std::round(x); });
  table.AddRowWise("round", [](double x, int64_t digits) { return Round(x, digits); });
}

}  // namespace

void AddMaths(FunctionTable& table) {
  AddOperators(table);
  AddRounding(table);
  // Outside its domain each gives NaN or an infinity, so that one odd row stops nothing.
  for (const char* name : {"sqrt", "exp", "ln", "log1p", "log2", "log10", "sin", "cos", "tan",
                           "asin", "acos", "atan", "tanh"}) {
    table.AddArrow(name, {kFloat}, name);
  }
  table.AddArrow("atan2", {kFloat, kFloat}, "atan2");
  table.AddArrow("isnan", {kFloat}, "is_nan");
  table.AddArrow("isinf", {kFloat}, "is_inf");
  table.AddArrow("isfinite", {kFloat}, "is_finite");
  table.AddRowWise("cbrt", [](double x) { return std::cbrt(x); });
  table.Alias("log", "log10");
  table.AddRowWise("log", [](double base, double x) { return std::log10(x) / std::log10(base); });
  table.AddRowWise("radians", [](double x) { return x * (std::numbers::pi / 180); });
  table.AddRowWise("degrees", [](double x) { return x * (180 / std::numbers::pi); });
  table.Add({"pi", {}, [](const Arguments& /*none*/) { return Datum(std::numbers::pi); }});
}

}  // namespace featurewell::expr
