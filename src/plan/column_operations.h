#pragma once

#include <functional>
#include <memory>
#include <string>

#include "plan/program.h"

// What a program does to whole columns.

namespace featurewell {

/// Applies `map` to the same rows of each input, a batch at a time and in parallel.
Result<ColumnPtr> MapBatches(
    const Columns& inputs, const TypePtr& type, Execution& execution,
    const std::function<Result<ArrayPtr>(const arrow::ArrayVector&, int64_t rows)>& map);

/// A key that is a list is looked up element by element. These three take the lists that decide
/// how many elements each row has. A null list has none.
Result<ColumnPtr> ElementsOf(const ColumnPtr& lists, const ColumnPtr& leading_lists);
Result<ColumnPtr> RepeatForElements(const ColumnPtr& values, const ColumnPtr& leading_lists);
Result<ColumnPtr> GroupElements(const ColumnPtr& elements, const ColumnPtr& leading_lists);

/// A value of `type` from its JSON.
Result<std::shared_ptr<arrow::Scalar>> ParseDefault(const std::string& json, const TypePtr& type);

/// Calls the view's function, and gives its features in the types of `types`.
Result<Columns> RunTransform(const FeatureView& view, const TablePtr& inputs,
                             const std::vector<TypePtr>& types, const Program::Context& context);

}  // namespace featurewell
