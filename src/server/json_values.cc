#include "server/json_values.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <list>
#include <utility>
#include <vector>

#include <arrow/util/base64.h>

namespace featurewell::server {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array<std::pair<std::string_view, double>, 3> kNonFinite{
    {{"NaN", std::numeric_limits<double>::quiet_NaN()},
     {"Infinity", kInfinity},
     {"-Infinity", -kInfinity}}};

std::optional<double> NonFinite(std::string_view text) {
  const auto* found = std::ranges::find(kNonFinite, text, &decltype(kNonFinite)::value_type::first);
  return found == kNonFinite.end() ? std::nullopt : std::optional(found->second);
}

/// Reads what JSON has no kind for, by the declared type.
class Interpreter {
 public:
  /// `declared` may be null.
  Status Interpret(LooseValue& value, const DType* declared) {
    const std::string_view type = declared != nullptr ? declared->name : std::string_view();
    if (const auto* text = value.As<std::string_view>()) return InterpretText(*text, type, value);
    if (auto* list = std::get_if<LooseValue::List>(&value.is)) {
      const DType* element = type == "Array" || type == "Set" ? declared->children.data() : nullptr;
      for (LooseValue& each : *list) ARROW_RETURN_NOT_OK(Interpret(each, element));
    } else if (auto* entries = std::get_if<LooseValue::Entries>(&value.is)) {
      for (auto& [key, item] : *entries) ARROW_RETURN_NOT_OK(Interpret(item, nullptr));
    }
    if (!type.ends_with("Timestamp")) return Status::OK();
    // As in Feast, and as in answers.
    if (const auto* seconds = value.As<int64_t>()) value = {LooseValue::Time{*seconds}};
    if (value.As<double>() == nullptr && value.As<uint64_t>() == nullptr) return Status::OK();
    return Error(ErrorKind::kData, "a time is ", AsText(value),
                 ". Give whole seconds, or text such as 2026-01-15T08:30:00.25Z.");
  }

 private:
  Status InterpretText(std::string_view text, std::string_view type, LooseValue& value) {
    const bool is_float = type.starts_with("Float");
    const bool is_bare = text.starts_with('\0');
    if (const auto number =
            is_bare || is_float ? NonFinite(text.substr(is_bare ? 1 : 0)) : std::nullopt) {
      value.is = *number;
      // It is how pandas writes a missing value, of whatever type.
      if (std::isnan(*number) && !type.empty() && !is_float) value.is = std::monostate();
    } else if (type.ends_with("Bytes")) {
      Result<std::string> bytes = arrow::util::base64_decode(text);
      if (!bytes.ok()) {
        return Error(ErrorKind::kData, Quote(text),
                     " is not Base64, which is how JSON holds bytes.");
      }
      value.is = LooseValue::Bytes{decoded_.emplace_back(*std::move(bytes))};
    }
    return Status::OK();
  }

  std::list<std::string> decoded_;
};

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

bool QuoteBareNumbers(std::string& json) {
  std::string quoted;
  bool is_in_string = false;
  for (std::string_view rest = json; !rest.empty();) {
    const auto* bare = std::ranges::find_if(kNonFinite, [&](const auto& each) {
      return !is_in_string && rest.starts_with(each.first);
    });
    size_t length = is_in_string && rest[0] == '\\' ? std::min<size_t>(2, rest.size()) : 1;
    if (bare != kNonFinite.end()) {
      length = bare->first.size();
      quoted.append(R"("\u0000)").append(bare->first).append("\"");
    } else {
      is_in_string = is_in_string != (rest[0] == '"');
      quoted += rest.substr(0, length);
    }
    rest.remove_prefix(length);
  }
  std::swap(json, quoted);
  return json.size() != quoted.size();
}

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
  Interpreter interpreter;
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
