#include "model/keys.h"

#include <cmath>
#include <string_view>

#include <arrow/compute/cast.h>
#include <arrow/extension/uuid.h>

#include "model/conform.h"
#include "model/time_column.h"

namespace featurewell {
namespace {

using arrow::Type;

enum class Family : uint8_t { kNone, kNull, kInteger, kBool, kTime, kText, kBytes };

Family FamilyOf(const arrow::DataType& type) {
  const Type::type id = type.id();
  if (id == Type::NA) return Family::kNull;
  if (id == Type::BOOL) return Family::kBool;
  if (arrow::is_numeric(id)) return Family::kInteger;
  if (arrow::is_decimal(id)) {
    return static_cast<const arrow::DecimalType&>(type).scale() == 0 ? Family::kInteger
                                                                     : Family::kNone;
  }
  if (id == Type::TIMESTAMP || id == Type::DATE32 || id == Type::DATE64) return Family::kTime;
  if (arrow::is_string(id) || type.Equals(*arrow::extension::uuid())) return Family::kText;
  if (arrow::is_base_binary_like(id) || id == Type::FIXED_SIZE_BINARY) return Family::kBytes;
  return Family::kNone;
}

Result<ArrayPtr> WholeFloats(const arrow::Array& floats) {
  // Above this, a float is whole only because it has been rounded, perhaps onto another id.
  const double largest = floats.type_id() == Type::DOUBLE ? 0x1p53 : 0x1p24;
  ARROW_ASSIGN_OR_RAISE(auto doubles, arrow::compute::Cast(floats, arrow::float64()));
  arrow::Int64Builder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(floats.length()));
  for (const std::optional<double> value : static_cast<const arrow::DoubleArray&>(*doubles)) {
    if (!value || std::isnan(*value)) {
      builder.UnsafeAppendNull();
    } else if (std::abs(*value) > largest || std::trunc(*value) != *value) {
      return Error(ErrorKind::kData, "the key ", ShowValue(floats, builder.length()), " is a ",
                   *floats.type(),
                   " that is not an exact integer. Store keys as integers (in "
                   "pandas, the nullable 'Int64') or as strings.");
    } else {
      builder.UnsafeAppend(static_cast<int64_t>(*value));
    }
  }
  return builder.Finish();
}

Result<ArrayPtr> AsWords(const ArrayPtr& array) {
  if (array->type_id() == Type::INT32) return array;
  if (array->type_id() == Type::UINT64) return array->View(arrow::int64());
  if (arrow::is_floating(array->type_id())) return WholeFloats(*array);
  return Conform(array, arrow::int64());
}

Result<ArrayPtr> AsWide(ArrayPtr array) {
  int64_t scale = 1;
  if (FamilyOf(*array->type()) == Family::kTime) {
    ARROW_ASSIGN_OR_RAISE(const auto natural_unit, TimeFormat().UnitFor(array->type()));
    const TimeUnit unit = natural_unit.value_or(TimeUnit::NANO);
    ARROW_ASSIGN_OR_RAISE(auto times, TimeFormat().Read(array, unit));
    ARROW_ASSIGN_OR_RAISE(array, times->View(arrow::int64()));
    scale = NanosPerTick(unit);
  } else if (arrow::is_floating(array->type_id())) {
    ARROW_ASSIGN_OR_RAISE(array, WholeFloats(*array));
  }
  ARROW_ASSIGN_OR_RAISE(auto wide, Conform(array, arrow::decimal128(38, 0)));
  arrow::BinaryBuilder builder;
  for (const auto bytes : static_cast<const arrow::FixedSizeBinaryArray&>(*wide)) {
    if (!bytes) {
      ARROW_RETURN_NOT_OK(builder.AppendNull());
      continue;
    }
    const arrow::Decimal128 value(reinterpret_cast<const uint8_t*>(bytes->data()));
    const auto scaled = (value * arrow::Decimal128(scale)).ToBytes();
    ARROW_RETURN_NOT_OK(builder.Append(scaled.data(), scaled.size()));
  }
  return builder.Finish();
}

Result<ArrayPtr> AsBytes(const ArrayPtr& array) {
  if (arrow::is_binary_like(array->type_id())) return array;
  const bool is_text = FamilyOf(*array->type()) == Family::kText;
  return Conform(array, is_text ? arrow::utf8() : arrow::binary());
}

}  // namespace

std::optional<KeyEncoding> CommonKeyEncoding(const TypePtr& left, const TypePtr& right) {
  const TypePtr one = PlainType(left->id() == Type::NA ? right : left);
  const TypePtr other = PlainType(right->id() == Type::NA ? left : right);
  const Family family = FamilyOf(*one);
  if (family == Family::kNone || family != FamilyOf(*other)) return std::nullopt;
  if (family == Family::kText || family == Family::kBytes) return KeyEncoding::kBytes;
  const bool fits_word = family != Family::kTime && !arrow::is_decimal(one->id()) &&
                         !arrow::is_decimal(other->id()) &&
                         (one->id() == Type::UINT64) == (other->id() == Type::UINT64);
  return fits_word ? KeyEncoding::kWord : KeyEncoding::kWide;
}

Result<ArrayPtr> EncodeKeys(const ArrayPtr& array, KeyEncoding encoding) {
  if (encoding == KeyEncoding::kWord) return ConvertValues(array, AsWords);
  if (encoding == KeyEncoding::kWide) return ConvertValues(array, AsWide);
  return ConvertValues(array, AsBytes);
}

}  // namespace featurewell
