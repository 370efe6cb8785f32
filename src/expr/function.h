#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>

#include "expr/row_kernels.h"

namespace featurewell::expr {

/// What a function takes in one place. Arguments are converted to it before the call.
enum class Parameter : uint8_t {
  kBool,
  kInteger,
  kFloat,
  kText,
  kDate,
  kInterval,
  kVector,
  kList,
  kAsText,  ///< Any scalar, cast to text.
  kAsItIs,  ///< Not even widened.
  /// The kernel gets this as a scalar that is not null: it is called once for each distinct value.
  kTextOption,
  // All of these in one call get one type, or have it as that of their elements or keys.
  kSame,
  kSameScalar,
  kSameNumber,
  kSameTime,
  kListOfSame,
  kMapOfSame,
};

/// Which rows need an argument, given those before it. Only on those may it fail.
enum class Laziness : uint8_t { kNone, kUntilTrue, kUntilFalse, kUntilValue, kCase };

using Kernel = std::function<Result<arrow::Datum>(const Arguments&)>;

/// One overload. Its result's type is whatever `kernel` gives for a row of nulls.
struct Function {
  std::string name;
  std::vector<Parameter> parameters;
  Kernel kernel;
  bool is_variadic = false;  ///< The last parameter stands for one or more.
  Laziness laziness = Laziness::kNone;
  /// Stands in for a `kTextOption` that varies by row. This one is a pattern and a zone alike.
  std::string sample_option = "UTC";
};

template <typename T>
constexpr Parameter ParameterOf() {
  if constexpr (std::is_same_v<T, bool>) return Parameter::kBool;
  if constexpr (std::is_same_v<T, int64_t>) return Parameter::kInteger;
  if constexpr (std::is_same_v<T, double>) return Parameter::kFloat;
  if constexpr (std::is_same_v<T, Vector>) return Parameter::kVector;
  return Parameter::kText;
}

/// Every function, by name. Of a name's overloads, the first that fits is taken.
class FunctionTable {
 public:
  static const FunctionTable& Get();

  std::vector<const Function*> Overloads(std::string_view name) const;
  std::vector<std::string> Names() const;

  void Add(Function function) { functions_.push_back(std::move(function)); }

  /// Adds one of Arrow's functions.
  void AddArrow(std::string name, std::vector<Parameter> parameters, std::string arrow_name);

  /// Adds a function of one row's values, as `MapRows` takes it.
  template <typename Body>
  void AddRowWise(std::string name, Body body) {
    const auto parameters = []<typename Out, typename... In>(const std::function<Out(In...)>*) {
      return std::vector{ParameterOf<std::decay_t<In>>()...};
    }(static_cast<const SignatureOf<Body>*>(nullptr));
    Add({std::move(name), parameters, [body](const Arguments& arguments) -> Result<arrow::Datum> {
           return MapRows(body, arguments);
         }});
  }

  /// Gives the overloads that `name` has so far another name.
  void Alias(const std::string& alias, std::string_view name);

 private:
  std::vector<Function> functions_;
};

void AddLogic(FunctionTable& table);
void AddMaths(FunctionTable& table);
void AddText(FunctionTable& table);
void AddTime(FunctionTable& table);
void AddLists(FunctionTable& table);
void AddFeatureEngineering(FunctionTable& table);

/// Calls one of Arrow's functions.
Result<arrow::Datum> Compute(const std::string& name, const Arguments& arguments,
                             const arrow::compute::FunctionOptions* options = nullptr);

/// SQL's `=` on two arguments of one scalar type, by which NaN equals itself.
Result<arrow::Datum> Equal(const Arguments& arguments);

/// The value of a `kTextOption`.
std::string TextOf(const arrow::Datum& option);

}  // namespace featurewell::expr
