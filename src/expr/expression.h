#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "model/arrays.h"

namespace featurewell {

namespace expr {
struct Node;
}

/// The columns that an expression may name.
struct Scope {
  struct Column {
    std::string qualifier;  ///< If there is one, the column is also `qualifier.name`.
    std::string name;
  };

  std::vector<Column> columns;
  /// Asked only about the columns that are used.
  std::function<Result<TypePtr>(size_t column)> type_of;

  /// Adds the column that `now()` reads.
  void AddNow();
};

/// A scalar SQL expression, checked and ready to compute. Immutable; safe from many threads.
///
/// It has PostgreSQL's grammar and null logic, except that `/` divides as floats and division by
/// zero is null. An error shows its place in the text.
class Expression {
 public:
  /// Text that is exactly a column's name is that column, whatever characters it has.
  static Result<Expression> Compile(const std::string& text, const Scope& scope);

  /// As `Compile`, for an expression that must be true or false.
  static Result<Expression> CompileCondition(const std::string& text, const Scope& scope);

  const TypePtr& type() const;

  /// Whether it only names a column.
  bool is_column() const;

  /// The columns of the scope that it reads.
  const std::vector<size_t>& inputs() const { return inputs_; }

  /// `inputs` are aligned with `inputs()`, and have `rows` values of the types that the scope gave.
  /// With `needed`, rows where that is not true cause no error, and their values mean nothing.
  Result<ArrayPtr> Evaluate(const arrow::ArrayVector& inputs, int64_t rows,
                            const ArrayPtr& needed = nullptr) const;

 private:
  std::string text_;
  std::vector<size_t> inputs_;
  std::shared_ptr<const expr::Node> root_;
};

}  // namespace featurewell
