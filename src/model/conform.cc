#include "model/conform.h"

#include <cmath>
#include <optional>

#include <arrow/compute/cast.h>
#include <arrow/extension/uuid.h>
#include <arrow/extension_type.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/string.h>

#include "model/loose_json.h"
#include "model/text_values.h"
#include "model/time.h"

namespace featurewell {
namespace {

using arrow::Type;
using arrow::compute::Cast;

bool IsList(const arrow::DataType& type) {
  return type.id() != Type::MAP &&
         (arrow::is_list_like(type.id()) || arrow::is_list_view(type.id()));
}

bool HasEntries(const arrow::DataType& type) {
  return type.id() == Type::MAP || type.id() == Type::STRUCT;
}

bool IsUuid(const arrow::DataType& type) { return type.Equals(*arrow::extension::uuid()); }

/// Arrow's checks do not say which value failed, so halve the array until one is left.
Result<ArrayPtr> CheckedCast(const ArrayPtr& array, const TypePtr& type) {
  auto result = Cast(*array, type);
  if (result.ok() || result.status().IsOutOfMemory()) return result;
  if (array->length() == 1) return DoesNotFit(ShowValue(*array, 0), *type);
  if (array->length() > 1) {
    ARROW_RETURN_NOT_OK(CheckedCast(array->Slice(0, array->length() / 2), type));
    ARROW_RETURN_NOT_OK(CheckedCast(array->Slice(array->length() / 2), type));
  }
  return result;
}

/// Casts numbers where Arrow checks nothing; `is_kept` judges each value before and after.
template <typename IsKept>
Result<ArrayPtr> CastNumbers(const ArrayPtr& array, const TypePtr& type, const IsKept& is_kept) {
  ARROW_ASSIGN_OR_RAISE(auto result, CheckedCast(array, type));
  ARROW_ASSIGN_OR_RAISE(auto before,
                        Cast(*array, arrow::float64(), arrow::compute::CastOptions::Unsafe()));
  ARROW_ASSIGN_OR_RAISE(auto after, Cast(*result, arrow::float64()));
  const auto* old_values = before->data()->GetValues<double>(1);
  const auto* new_values = after->data()->template GetValues<double>(1);
  for (int64_t row = 0; row < array->length(); ++row) {
    if (!is_kept(old_values[row], new_values[row]) && array->IsValid(row)) {
      return DoesNotFit(ShowValue(*array, row), *type);
    }
  }
  return result;
}

Result<ArrayPtr> ConformLists(const ArrayPtr& array, const TypePtr& type) {
  const auto element = type->field(0);
  ARROW_ASSIGN_OR_RAISE(
      auto lists,
      CheckedCast(array, arrow::list(element->WithType(array->type()->field(0)->type()))));
  auto data = lists->data()->Copy();
  ARROW_ASSIGN_OR_RAISE(auto values,
                        Conform(arrow::MakeArray(data->child_data[0]), element->type()));
  data->type = type;
  data->child_data = {values->data()};
  return arrow::MakeArray(data);
}

/// Members go by name, and one that is not stored is null.
Result<ArrayPtr> ConformStructs(const arrow::StructArray& array, const TypePtr& type) {
  arrow::ArrayVector members;
  for (const auto& field : type->fields()) {
    const int index = array.struct_type()->GetFieldIndex(field->name());
    ArrayPtr stored = std::make_shared<arrow::NullArray>(array.length());
    if (index >= 0) {
      ARROW_ASSIGN_OR_RAISE(stored, array.GetFlattenedField(index));
    }
    ARROW_ASSIGN_OR_RAISE(members.emplace_back(), Conform(stored, field->type()));
  }
  std::shared_ptr<arrow::Buffer> validity;
  if (array.null_count() > 0) {
    ARROW_ASSIGN_OR_RAISE(validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(),
                                                                array.null_bitmap_data(),
                                                                array.offset(), array.length()));
  }
  return std::make_shared<arrow::StructArray>(type, array.length(), members, validity);
}

/// Arrow's own cast drops the time of day unasked.
Result<ArrayPtr> MidnightsAsDates(const ArrayPtr& array) {
  const TimeUnit unit = static_cast<const arrow::TimestampType&>(*array->type()).unit();
  const int64_t ticks_per_day = kSecondsPerDay * (kNanosPerSecond / NanosPerTick(unit));
  ARROW_ASSIGN_OR_RAISE(auto in_utc, array->View(arrow::timestamp(unit)));
  for (const std::optional<int64_t> tick : static_cast<const arrow::TimestampArray&>(*in_utc)) {
    if (tick && *tick % ticks_per_day != 0) {
      return DoesNotFit(FormatInstant(ToNanos(*tick, unit)), *arrow::date32());
    }
  }
  return Cast(*in_utc, arrow::date32());
}

Result<ArrayPtr> UuidsAsText(const arrow::ExtensionArray& uuids) {
  arrow::StringBuilder builder;
  for (const auto bytes : static_cast<const arrow::FixedSizeBinaryArray&>(*uuids.storage())) {
    if (!bytes) {
      ARROW_RETURN_NOT_OK(builder.AppendNull());
      continue;
    }
    std::string text = arrow::internal::AsciiToLower(arrow::HexEncode(*bytes));
    for (const size_t dash : {8U, 13U, 18U, 23U}) text.insert(dash, "-");
    ARROW_RETURN_NOT_OK(builder.Append(text));
  }
  return builder.Finish();
}

Result<ArrayPtr> ConformPlain(ArrayPtr array, const TypePtr& type) {
  if (type->id() == Type::NA || array->null_count() == array->length()) {
    return arrow::MakeArrayOfNull(type, array->length());
  }
  if (array->type_id() == Type::EXTENSION && type->id() != Type::EXTENSION) {
    const auto& extended = static_cast<const arrow::ExtensionArray&>(*array);
    if (!IsUuid(*array->type()) || !IsText(type)) return Conform(extended.storage(), type);
    ARROW_ASSIGN_OR_RAISE(array, UuidsAsText(extended));
  }
  if (IsText(array->type())) {
    if (HasEntries(*type)) return ParseJson(*array, type);
    ARROW_ASSIGN_OR_RAISE(array, ParseText(array, type));
  }
  const arrow::DataType& from = *array->type();
  if (from.Equals(*type)) return array;
  if (IsList(from) && type->id() == Type::LIST) return ConformLists(array, type);
  if (from.id() == Type::STRUCT && type->id() == Type::STRUCT) {
    return ConformStructs(static_cast<const arrow::StructArray&>(*array), type);
  }
  if (arrow::is_numeric(from.id()) && type->id() == Type::BOOL) {
    return CastNumbers(array, type, [](double before, double after) { return before == after; });
  }
  if (arrow::is_floating(from.id()) && arrow::is_floating(type->id())) {
    return CastNumbers(array, type, [](double before, double after) {
      return std::isinf(before) == std::isinf(after);
    });
  }
  if (from.id() == Type::TIMESTAMP && type->id() == Type::DATE32) return MidnightsAsDates(array);
  if (arrow::is_numeric(from.id()) && type->id() == Type::TIMESTAMP) {
    ARROW_ASSIGN_OR_RAISE(array, CheckedCast(array, arrow::int64()));
  }
  return CheckedCast(array, type);
}

}  // namespace

Result<ArrayPtr> Conform(const ArrayPtr& array, const TypePtr& type) {
  if (array->type()->Equals(*type)) return array;
  if (array->type_id() == Type::DICTIONARY && type->id() == Type::DICTIONARY) {
    return CheckedCast(array, type);
  }
  return ConvertValues(array, [&](const ArrayPtr& plain) { return ConformPlain(plain, type); });
}

bool CanConform(const TypePtr& from, const TypePtr& to) {
  const TypePtr plain = PlainType(from);
  if (plain->id() == Type::NA || plain->Equals(*to)) return true;
  if (IsList(*plain) && IsList(*to)) {
    return CanConform(plain->field(0)->type(), to->field(0)->type());
  }
  if (arrow::is_numeric(plain->id()) && to->id() == Type::TIMESTAMP) return true;
  if (IsText(plain) && HasEntries(*to)) return true;
  return arrow::is_nested(plain->id()) == arrow::is_nested(to->id()) &&
         arrow::compute::CanCast(*plain, *to);
}

Result<TypePtr> CommonType(const TypePtr& left, const TypePtr& right) {
  if (left->Equals(*right) || right->id() == Type::NA) return left;
  if (left->id() == Type::NA) return right;
  const auto as_field = [&](const TypePtr& type) {
    if (left->id() != Type::TIMESTAMP || right->id() != Type::TIMESTAMP) {
      return arrow::field("", PlainType(type));
    }
    // Zones only change how an instant is shown, and a naive time is UTC.
    const TimeUnit unit = static_cast<const arrow::TimestampType&>(*type).unit();
    return arrow::field("", arrow::timestamp(unit, "UTC"));
  };
  const auto merged =
      as_field(left)->MergeWith(as_field(right), arrow::Field::MergeOptions::Permissive());
  if (merged.ok()) return (*merged)->type();
  return Error(ErrorKind::kSchema, "it is ", *right, " there but ", *left,
               " before. Store the column as one type.");
}

}  // namespace featurewell
