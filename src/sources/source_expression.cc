#include "sources/source_expression.h"

#include <algorithm>
#include <map>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/table.h>

#include "model/conform.h"
#include "sources/reading.h"

namespace featurewell {

size_t ScanColumns::Add(const std::string& name) {
  const auto place =
      static_cast<size_t>(std::ranges::find(wanted_, name, &WantedColumn::name) - wanted_.begin());
  if (place == wanted_.size()) wanted_.push_back({name});
  return place;
}

Result<SourceExpression> SourceExpression::Compile(const std::string& text, bool is_condition,
                                                   const Dataset& dataset,
                                                   const ColumnTyper& type_of, ScanColumns& scan) {
  Scope scope;
  for (std::string& name : dataset.ColumnNames()) {
    scope.columns.push_back({.name = std::move(name)});
  }
  std::map<size_t, TypePtr> types;
  scope.type_of = [&](size_t column) -> Result<TypePtr> {
    ARROW_ASSIGN_OR_RAISE(types[column], type_of(scope.columns[column].name));
    return types[column];
  };
  SourceExpression compiled;
  compiled.text_ = text;
  ARROW_ASSIGN_OR_RAISE(compiled.expression_, is_condition
                                                  ? Expression::CompileCondition(text, scope)
                                                  : Expression::Compile(text, scope));
  for (const size_t column : compiled.expression_.inputs()) {
    const std::string& name = scope.columns[column].name;
    compiled.inputs_.push_back({scan.Add(name), {name, types[column]}});
  }
  return compiled;
}

Result<std::optional<SourceExpression>> SourceExpression::CompileFilter(const std::string& text,
                                                                        const Dataset& dataset,
                                                                        const ColumnTyper& type_of,
                                                                        ScanColumns& scan) {
  if (text.empty()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(SourceExpression filter,
                        InContext(Compile(text, /*is_condition=*/true, dataset, type_of, scan),
                                  ErrorKind::kDefinition, "the source's where"));
  return std::optional(std::move(filter));
}

Result<ArrayPtr> SourceExpression::Evaluate(const arrow::ArrayVector& run, int64_t rows,
                                            const ArrayPtr& needed) const {
  arrow::ArrayVector inputs;
  for (const auto& [place, column] : inputs_) {
    ARROW_ASSIGN_OR_RAISE(inputs.emplace_back(), About("column", column.name, ErrorKind::kData,
                                                       Conform(run[place], column.type)));
  }
  return expression_.Evaluate(inputs, rows, needed);
}

Result<int64_t> KeepRows(const std::optional<SourceExpression>& filter, arrow::ArrayVector& run,
                         int64_t rows) {
  if (!filter) return rows;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr is_kept, InFilter(filter->Evaluate(run, rows)));
  for (ArrayPtr& column : run) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, Decode(column));
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum kept, arrow::compute::Filter(plain, is_kept));
    column = kept.make_array();
  }
  return static_cast<const arrow::BooleanArray&>(*is_kept).true_count();
}

Result<TablePtr> ReadFiltered(const DatasetPtr& dataset, const std::string& where,
                              Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(TablePtr table, ReadTable(*dataset, execution));
  if (where.empty()) return table;
  ScanColumns scan;
  arrow::FieldVector fields;
  for (const auto& field : table->fields()) {
    scan.Add(field->name());
    fields.push_back(field->WithType(PlainType(field->type())));
  }
  const auto schema = arrow::schema(std::move(fields));
  const auto type_of = [&](const std::string& name) {
    return schema->GetFieldByName(name)->type();
  };
  ARROW_ASSIGN_OR_RAISE(const auto filter,
                        SourceExpression::CompileFilter(where, *dataset, type_of, scan));
  ARROW_ASSIGN_OR_RAISE(auto batches, arrow::TableBatchReader(table).ToRecordBatches());
  for (auto& batch : batches) {
    arrow::ArrayVector run = batch->columns();
    ARROW_ASSIGN_OR_RAISE(const int64_t kept, KeepRows(filter, run, batch->num_rows()));
    batch = arrow::RecordBatch::Make(schema, kept, std::move(run));
  }
  return arrow::Table::FromRecordBatches(schema, batches);
}

}  // namespace featurewell
