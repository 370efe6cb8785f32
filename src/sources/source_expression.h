#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "expr/expression.h"
#include "sources/dataset.h"

namespace featurewell {

/// The type in which an expression sees a column of a source.
using ColumnTyper = std::function<Result<TypePtr>(const std::string& column)>;

/// The columns that a scan reads, each once.
class ScanColumns {
 public:
  /// Returns its place in the runs that `ScanPart` gives.
  size_t Add(const std::string& name);

  const std::vector<WantedColumn>& wanted() const { return wanted_; }

 private:
  std::vector<WantedColumn> wanted_;
};

/// An expression over the columns of a dataset, as part of a scan of them.
class SourceExpression {
 public:
  /// Adds what it reads to `scan`.
  static Result<SourceExpression> Compile(const std::string& text, bool is_condition,
                                          const Dataset& dataset, const ColumnTyper& type_of,
                                          ScanColumns& scan);

  /// A source's `where`; none if `text` is empty.
  static Result<std::optional<SourceExpression>> CompileFilter(const std::string& text,
                                                               const Dataset& dataset,
                                                               const ColumnTyper& type_of,
                                                               ScanColumns& scan);

  const std::string& text() const { return text_; }
  const Expression& expression() const { return expression_; }

  /// `run` has the scan's columns as they are stored. `needed` is as for `Expression::Evaluate`.
  Result<ArrayPtr> Evaluate(const arrow::ArrayVector& run, int64_t rows,
                            const ArrayPtr& needed = nullptr) const;

 private:
  struct Input {
    size_t place;
    WantedColumn column;
  };

  std::string text_;
  Expression expression_;
  std::vector<Input> inputs_;
};

template <typename T>
Result<T> InFilter(Result<T> outcome) {
  return InContext(std::move(outcome), ErrorKind::kData, "the source's where");
}

/// Leaves in `run` the rows for which `filter` is true, and returns how many they are.
Result<int64_t> KeepRows(const std::optional<SourceExpression>& filter, arrow::ArrayVector& run,
                         int64_t rows);

/// Every column, of the rows for which `where` is true.
Result<TablePtr> ReadFiltered(const DatasetPtr& dataset, const std::string& where,
                              Execution& execution);

}  // namespace featurewell
