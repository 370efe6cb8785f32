#include "server/json_values.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "model/loose_json.h"

namespace featurewell::server {
namespace {

/// Makes a list of a column that is one value for all `rows`, or an object from the rows' names.
/// `row_names` are those of the first column that had any.
Status MakeList(LooseValue& column, size_t rows, std::vector<std::string>& row_names) {
  auto* entries = std::get_if<LooseValue::Entries>(&column.is);
  if (entries == nullptr) {
    if (column.As<LooseValue::List>() == nullptr) column = {LooseValue::List(rows, column)};
    return Status::OK();
  }
  std::vector<std::string> names;
  LooseValue::List cells;
  for (auto& [name, cell] : *entries) {
    names.push_back(AsText(name));
    cells.push_back(std::move(cell));
  }
  column.is = std::move(cells);
  if (row_names.empty()) row_names = names;
  if (names == row_names) return Status::OK();
  return Error(ErrorKind::kArgument, "its rows have other names than the first's. Give lists.");
}

size_t LengthOf(const LooseValue& column) {
  if (const auto* list = column.As<LooseValue::List>()) return list->size();
  const auto* entries = column.As<LooseValue::Entries>();
  return entries != nullptr ? entries->size() : 0;
}

}  // namespace

Result<EntityRows> ReadColumns(LooseValue::Entries& columns, const DeclaredTypes* declared,
                               int64_t most_rows) {
  size_t longest = 1;
  for (const auto& [name, column] : columns) {
    longest = std::max(longest, LengthOf(column));
    if (declared != nullptr || column.As<LooseValue::List>() != nullptr) continue;
    return WithKind(Status::TypeError("The values of ", Quote(AsText(name)), " are not a list. ",
                                      "Put them in brackets; a list of one stands for every row."),
                    ErrorKind::kArgument);
  }
  ARROW_RETURN_NOT_OK(CheckRows(static_cast<int64_t>(longest), most_rows));
  size_t repeated_bytes = 0;
  EntityRows rows;
  JsonInterpreter interpreter;
  std::vector<std::string> row_names;
  for (auto& [key, column] : columns) {
    const std::string name = AsText(key);
    if (column.As<LooseValue::List>() == nullptr && column.As<LooseValue::Entries>() == nullptr) {
      repeated_bytes += longest * (sizeof(LooseValue) + AsText(column).size());
      ARROW_RETURN_NOT_OK(CheckRepeated(static_cast<int64_t>(repeated_bytes)));
    }
    const DType* dtype =
        declared != nullptr && declared->contains(name) ? &declared->at(name) : nullptr;
    ARROW_RETURN_NOT_OK(
        About("The column", name, ErrorKind::kData, MakeList(column, longest, row_names)));
    auto& cells = std::get<LooseValue::List>(column.is);
    for (LooseValue& cell : cells) {
      ARROW_RETURN_NOT_OK(
          About("The column", name, ErrorKind::kData, interpreter.Interpret(cell, dtype)));
    }
    ARROW_RETURN_NOT_OK(AddColumn(name, cells, dtype, rows));
  }
  return rows;
}

}  // namespace featurewell::server
