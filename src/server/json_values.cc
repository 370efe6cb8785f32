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

using simdjson::dom::element;
using simdjson::dom::element_type;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::array<std::pair<std::string_view, double>, 3> kNonFinite{
    {{"NaN", std::numeric_limits<double>::quiet_NaN()},
     {"Infinity", kInfinity},
     {"-Infinity", -kInfinity}}};

std::optional<double> NonFinite(std::string_view text) {
  const auto* found = std::ranges::find(kNonFinite, text, &decltype(kNonFinite)::value_type::first);
  return found == kNonFinite.end() ? std::nullopt : std::optional(found->second);
}

class Converter {
 public:
  /// `declared` may be null.
  Result<LooseValue> Convert(element value, const DType* declared) {
    if (--values_left_ < 0) {
      return Error(ErrorKind::kTooLarge, "The request has over 10 million values. Split it.");
    }
    const std::string_view type = declared != nullptr ? declared->name : std::string_view();
    switch (value.type()) {
      case element_type::INT64:
        // As in Feast, and as in answers.
        if (type.ends_with("Timestamp")) return LooseValue{LooseValue::Time{int64_t(value)}};
        return LooseValue{int64_t(value)};
      case element_type::UINT64:
        return LooseValue{uint64_t(value)};
      case element_type::DOUBLE:
        if (!type.ends_with("Timestamp")) return LooseValue{double(value)};
        return Error(ErrorKind::kData, "a time is ", double(value),
                     ". Give whole seconds, or text such as 2026-01-15T08:30:00.25Z.");
      case element_type::BOOL:
        return LooseValue{bool(value)};
      case element_type::STRING:
        return FromString(std::string_view(value), type);
      case element_type::ARRAY:
        return FromList(value,
                        type == "Array" || type == "Set" ? declared->children.data() : nullptr);
      case element_type::OBJECT:
        return FromObject(value);
      default:
        return LooseValue();
    }
  }

 private:
  Result<LooseValue> FromString(std::string_view text, std::string_view type) {
    if (const auto bare = text.starts_with('\0') ? NonFinite(text.substr(1)) : std::nullopt) {
      // It is how pandas writes a missing value, of whatever type.
      const bool is_missing = std::isnan(*bare) && !type.empty() && !type.starts_with("Float");
      return is_missing ? LooseValue() : LooseValue{*bare};
    }
    if (const auto spelled = type.starts_with("Float") ? NonFinite(text) : std::nullopt) {
      return LooseValue{*spelled};
    }
    if (!type.ends_with("Bytes")) return LooseValue{text};
    Result<std::string> bytes = arrow::util::base64_decode(text);
    if (bytes.ok()) return LooseValue{LooseValue::Bytes{decoded_.emplace_back(*std::move(bytes))}};
    return Error(ErrorKind::kData, Quote(text), " is not Base64, which is how JSON holds bytes.");
  }

  Result<LooseValue> FromList(simdjson::dom::array list, const DType* declared) {
    LooseValue::List elements;
    for (const element each : list) {
      ARROW_ASSIGN_OR_RAISE(elements.emplace_back(), Convert(each, declared));
    }
    return LooseValue{std::move(elements)};
  }

  Result<LooseValue> FromObject(simdjson::dom::object object) {
    LooseValue::Entries entries;
    for (const auto [key, item] : object) {
      ARROW_ASSIGN_OR_RAISE(entries.emplace_back(LooseValue{key}, LooseValue()).second,
                            Convert(item, nullptr));
    }
    return LooseValue{std::move(entries)};
  }

  int64_t values_left_ = kMostValues;
  std::list<std::string> decoded_;
};

/// The values of one column. `row_names` are those of the first column that had any.
Result<std::vector<element>> CellsOf(element column, size_t rows,
                                     std::vector<std::string_view>& row_names) {
  std::vector<element> cells;
  if (column.is_array()) {
    cells.reserve(simdjson::dom::array(column).size());
    for (const element each : simdjson::dom::array(column)) cells.push_back(each);
    return cells;
  }
  if (!column.is_object()) return std::vector(rows, column);
  std::vector<std::string_view> names;
  for (const auto [name, each] : simdjson::dom::object(column)) {
    names.push_back(name);
    cells.push_back(each);
  }
  if (row_names.empty()) row_names = names;
  if (names == row_names) return cells;
  return Error(ErrorKind::kArgument, "its rows have other names than the first's. Give lists.");
}

size_t LengthOf(element column) {
  if (column.is_array()) return simdjson::dom::array(column).size();
  return column.is_object() ? simdjson::dom::object(column).size() : 0;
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

Result<EntityRows> ReadColumns(simdjson::dom::object columns, const DeclaredTypes* declared,
                               int64_t most_rows) {
  size_t longest = 0;
  for (const auto [name, column] : columns) {
    longest = std::max(longest, LengthOf(column));
    if (declared != nullptr || column.is_array()) continue;
    return WithKind(
        Status::TypeError("The values of ", Quote(name), " are not a list. Put them in ",
                          "brackets; a list of one stands for every row."),
        ErrorKind::kArgument);
  }
  ARROW_RETURN_NOT_OK(CheckRows(static_cast<int64_t>(longest), most_rows));
  EntityRows rows;
  Converter converter;
  std::vector<std::string_view> row_names;
  std::vector<LooseValue> values;
  for (const auto [name, column] : columns) {
    const bool is_declared = declared != nullptr && declared->contains(name);
    const DType* dtype = is_declared ? &declared->find(name)->second : nullptr;
    const auto convert = [&, &column = column]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto cells,
                            CellsOf(column, std::max<size_t>(longest, 1), row_names));
      values.resize(cells.size());
      for (size_t row = 0; row < cells.size(); ++row) {
        ARROW_ASSIGN_OR_RAISE(values[row], converter.Convert(cells[row], dtype));
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(About("The column", name, ErrorKind::kData, convert()));
    ARROW_RETURN_NOT_OK(AddColumn(name, values, dtype, rows));
  }
  return rows;
}

}  // namespace featurewell::server
