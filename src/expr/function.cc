#include "expr/function.h"

#include <set>

#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/scalar.h>

namespace featurewell::expr {

const FunctionTable& FunctionTable::Get() {
  static const FunctionTable table = [] {
    FunctionTable all;
    for (const auto add : {AddLogic, AddMaths, AddText, AddTime, AddLists, AddFeatureEngineering}) {
      add(all);
    }
    return all;
  }();
  return table;
}

std::vector<const Function*> FunctionTable::Overloads(std::string_view name) const {
  std::vector<const Function*> overloads;
  for (const Function& function : functions_) {
    if (function.name == name) overloads.push_back(&function);
  }
  return overloads;
}

std::vector<std::string> FunctionTable::Names() const {
  std::set<std::string> names;
  for (const Function& function : functions_) {
    if (std::isalpha(static_cast<uint8_t>(function.name[0])) != 0) names.insert(function.name);
  }
  return {names.begin(), names.end()};
}

void FunctionTable::AddArrow(std::string name, std::vector<Parameter> parameters,
                             std::string arrow_name) {
  Add({std::move(name), std::move(parameters),
       [known_as = std::move(arrow_name)](const Arguments& arguments) {
         return Compute(known_as, arguments);
       }});
}

void FunctionTable::Alias(const std::string& alias, std::string_view name) {
  for (size_t i = 0, count = functions_.size(); i < count; ++i) {
    if (functions_[i].name != name) continue;
    Add(functions_[i]);
    functions_.back().name = alias;
  }
}

Result<arrow::Datum> Compute(const std::string& name, const Arguments& arguments,
                             const arrow::compute::FunctionOptions* options) {
  ARROW_RETURN_NOT_OK(arrow::compute::Initialize());
  return arrow::compute::CallFunction(name, arguments, options);
}

std::string TextOf(const arrow::Datum& option) {
  return std::string(option.scalar_as<arrow::StringScalar>().view());
}

}  // namespace featurewell::expr
