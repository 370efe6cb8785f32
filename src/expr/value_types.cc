#include "expr/value_types.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <map>

#include <arrow/compute/cast.h>
#include <arrow/extension/uuid.h>
#include <arrow/util/string.h>

#include "expr/row_kernels.h"
#include "model/conform.h"
#include "model/time_column.h"

namespace featurewell::expr {
namespace {

using arrow::Type;

const arrow::TimestampType& AsTimestamp(const arrow::DataType& type) {
  return static_cast<const arrow::TimestampType&>(type);
}

TimeUnit AtLeastMicros(TimeUnit unit) { return std::max(unit, TimeUnit::MICRO); }

/// The fewest digits that read back as the same value, laid out as Python and DuckDB do.
std::string FloatAsText(double value) {
  if (std::isnan(value)) return "nan";
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> digits{};
  char* end = std::to_chars(digits.data(), digits.data() + digits.size(), value,
                            is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                  .ptr;
  const std::string text(digits.data(), end);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

/// Reads "90 minutes" or "1 day 2 hours" as microseconds.
Result<int64_t> ParseInterval(std::string_view text) {
  static const std::map<std::string, double, std::less<>> micros_of_unit{
      {"microsecond", 1}, {"millisecond", 1e3}, {"second", 1e6},
      {"sec", 1e6},       {"minute", 6e7},      {"min", 6e7},
      {"hour", 3.6e9},    {"day", 8.64e10},     {"week", 6.048e11}};
  const std::string lowered = Lowered(text);
  double micros = 0;
  for (std::string_view rest = lowered; !rest.empty();) {
    double amount = 0;
    const auto [end, failure] = std::from_chars(rest.data(), rest.data() + rest.size(), amount);
    rest = Trim(rest.substr(static_cast<size_t>(end - rest.data())));
    std::string_view word = rest.substr(0, rest.find(' '));
    rest = Trim(rest.substr(word.size()));
    if (word.ends_with('s')) word.remove_suffix(1);
    const auto unit = micros_of_unit.find(word);
    micros += unit == micros_of_unit.end() ? NAN : amount * unit->second;
    if (failure != std::errc() || !(std::abs(micros) < 0x1p63)) {
      return Error(ErrorKind::kData, Quote(text), " is not an interval of fixed length. Write it ",
                   "like '1 day 2 hours', in weeks or smaller units.");
    }
  }
  return std::llround(micros);
}

Result<ArrayPtr> AsText(const ArrayPtr& array) {
  if (array->type_id() == Type::DOUBLE) return MapRows(+FloatAsText, {array});
  if (array->type_id() != Type::TIMESTAMP) return Conform(array, arrow::utf8());
  const arrow::TimestampType& type = AsTimestamp(*array->type());
  const auto format = [&](int64_t ticks) {
    return FormatInstant(ToNanos(ticks, type.unit())) + (type.timezone().empty() ? "" : "+00");
  };
  return MapRows(format, {array});
}

}  // namespace

TypePtr Widened(const TypePtr& type) {
  TypePtr plain = PlainType(type);
  const Type::type id = plain->id();
  if (arrow::is_decimal(id)) {
    // Warehouses export ids as decimals without a fraction, which a float would round.
    const bool is_whole = static_cast<const arrow::DecimalType&>(*plain).scale() == 0;
    return is_whole ? arrow::int64() : arrow::float64();
  }
  if (arrow::is_integer(id)) return arrow::int64();
  if (arrow::is_floating(id)) return arrow::float64();
  if (arrow::is_string(id) || plain->Equals(*arrow::extension::uuid())) return arrow::utf8();
  if (arrow::is_base_binary_like(id) || id == Type::FIXED_SIZE_BINARY) return arrow::binary();
  if (id == Type::DATE64) return arrow::date32();
  if (id == Type::TIMESTAMP) {
    const arrow::TimestampType& time = AsTimestamp(*plain);
    return arrow::timestamp(AtLeastMicros(time.unit()), time.timezone().empty() ? "" : "UTC");
  }
  if (id == Type::DURATION) {
    return arrow::duration(AtLeastMicros(static_cast<const arrow::DurationType&>(*plain).unit()));
  }
  if (id == Type::MAP) {
    const auto& map = static_cast<const arrow::MapType&>(*plain);
    return arrow::map(Widened(map.key_type()), Widened(map.item_type()));
  }
  return arrow::is_list_like(id) ? arrow::list(Widened(plain->field(0)->type())) : plain;
}

TypePtr Unified(const TypePtr& one, const TypePtr& other) {
  if (one->Equals(*other) || other->id() == Type::NA) return one;
  if (one->id() > other->id()) return Unified(other, one);
  const auto are = [&](Type::type first, Type::type second) {
    return one->id() == first && other->id() == second;
  };
  if (one->id() == Type::NA || are(Type::INT64, Type::DOUBLE) ||
      are(Type::DATE32, Type::TIMESTAMP)) {
    return other;
  }
  if (are(Type::TIMESTAMP, Type::TIMESTAMP)) {
    const auto& [first, second] = std::tie(AsTimestamp(*one), AsTimestamp(*other));
    return arrow::timestamp(std::max(first.unit(), second.unit()),
                            std::max(first.timezone(), second.timezone()));
  }
  if (are(Type::DURATION, Type::DURATION)) return arrow::duration(TimeUnit::NANO);
  if (!are(Type::LIST, Type::LIST)) return nullptr;
  const TypePtr element = Unified(one->field(0)->type(), other->field(0)->type());
  return element ? arrow::list(element) : nullptr;
}

Result<ArrayPtr> Widen(const ArrayPtr& array, const TypePtr& type) {
  if (array->type()->Equals(*type)) return array;
  if (array->type_id() == Type::NA || array->type_id() == Type::EXTENSION) {
    return Conform(array, type);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, Decode(array));
  arrow::compute::CastOptions options;
  // An integer may round to a float, but a float may not lose its fraction.
  options.allow_float_truncate = !arrow::is_integer(type->id());
  auto widened = arrow::compute::Cast(*plain, type, options);
  // `Conform` says which value does not fit.
  return widened.ok() ? widened : Conform(plain, type);
}

bool CanCast(const TypePtr& from, const TypePtr& to) {
  if (from->id() == Type::NA || from->Equals(*to)) return true;
  if (to->id() == Type::LIST) {
    return from->id() == Type::LIST && CanCast(from->field(0)->type(), to->field(0)->type());
  }
  const auto is_number = [](Type::type id) { return arrow::is_numeric(id) || id == Type::BOOL; };
  const auto is_time = [](Type::type id) { return id == Type::DATE32 || id == Type::TIMESTAMP; };
  if (IsText(to)) return is_number(from->id()) || is_time(from->id());
  return IsText(from) || (is_number(from->id()) && is_number(to->id())) ||
         (is_time(from->id()) && is_time(to->id())) || from->id() == to->id();
}

Result<ArrayPtr> CastTo(const ArrayPtr& array, const TypePtr& type) {
  const Type::type from = array->type_id();
  const Type::type to = type->id();
  if (from == Type::NA || array->type()->Equals(*type)) return Conform(array, type);
  if (to == Type::LIST) {
    const auto lists = array->data()->Copy();
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements,
                          CastTo(arrow::MakeArray(lists->child_data[0]), type->field(0)->type()));
    lists->type = type;
    lists->child_data = {elements->data()};
    return arrow::MakeArray(lists);
  }
  if (to == Type::STRING) return AsText(array);
  if (from == Type::STRING && to == Type::DURATION) {
    return ParseEach<arrow::DurationBuilder>(*array, type, ParseInterval);
  }
  if (from == Type::STRING && (to == Type::DATE32 || to == Type::TIMESTAMP)) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, TimeFormat().Read(array, TimeUnit::MICRO));
    return CastTo(times, type);
  }
  if (from == Type::DOUBLE && arrow::is_integer(to)) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr whole,
                          MapRows([](double x) { return std::nearbyint(x); }, {array}));
    return Conform(whole, type);
  }
  const bool can_fail =
      from == Type::STRING || arrow::is_integer(to) || (from == Type::DOUBLE && to == Type::FLOAT);
  if (can_fail) return Conform(array, type);
  arrow::compute::CastOptions options;
  options.allow_float_truncate = options.allow_time_truncate = true;
  return arrow::compute::Cast(*array, type, options);
}

TypePtr TypeNamed(std::string_view name) {
  // The parser has already turned names such as "bigint" into PostgreSQL's own.
  static const std::map<std::string_view, TypePtr> types{
      {"bool", arrow::boolean()},
      {"int2", arrow::int16()},
      {"int4", arrow::int32()},
      {"int8", arrow::int64()},
      {"float4", arrow::float32()},
      {"float8", arrow::float64()},
      {"double", arrow::float64()},
      {"numeric", arrow::float64()},
      {"text", arrow::utf8()},
      {"varchar", arrow::utf8()},
      {"string", arrow::utf8()},
      {"date", arrow::date32()},
      {"timestamp", arrow::timestamp(TimeUnit::MICRO)},
      {"timestamptz", arrow::timestamp(TimeUnit::MICRO, "UTC")},
      {"interval", arrow::duration(TimeUnit::MICRO)},
  };
  const auto found = types.find(name);
  return found == types.end() ? nullptr : found->second;
}

std::string NameOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (arrow::is_integer(id)) return "integer";
  if (arrow::is_floating(id)) return "float";
  if (arrow::is_string(id)) return "text";
  if (id == Type::BOOL) return "boolean";
  if (id == Type::DATE32) return "date";
  if (id == Type::DURATION) return "interval";
  if (id == Type::MAP) return "map of " + NameOf(*type.field(0)->type()->field(0)->type());
  return arrow::is_list_like(id) ? "list of " + NameOf(*type.field(0)->type()) : type.name();
}

std::string Lowered(std::string_view text) { return arrow::internal::AsciiToLower(text); }

}  // namespace featurewell::expr
