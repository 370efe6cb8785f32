#include "aggregate/cells.h"

#include <algorithm>
#include <limits>

#include <arrow/compute/cast.h>

#include "expr/value_types.h"
#include "model/conform.h"
#include "runtime/flat_array.h"

namespace featurewell {
namespace {

using arrow::Type;

bool IsListOfNumbers(const arrow::DataType& type) {
  return arrow::is_list(type.id()) && arrow::is_numeric(type.field(0)->type()->id());
}

/// `array` in `type`, with `change` applied to each number of its second buffer.
template <typename Number, typename Change>
std::shared_ptr<arrow::ArrayData> Changed(const arrow::Array& array, const TypePtr& type,
                                          int64_t count, const Change& change) {
  auto data = array.data()->Copy();
  const FlatArray<Number> numbers(static_cast<size_t>(data->offset + count));
  std::transform(data->GetValues<Number>(1), data->GetValues<Number>(1) + count,
                 numbers.begin() + data->offset, change);
  data->type = type;
  data->buffers[1] = numbers.buffer();
  return data;
}

/// Moves unsigned integers to signed ones of the same order, and back.
ArrayPtr FlipSigns(const arrow::Array& words, const TypePtr& type) {
  return arrow::MakeArray(Changed<uint64_t>(
      words, type, words.length(), [](uint64_t word) { return word ^ (uint64_t{1} << 63U); }));
}

Result<ArrayPtr> ListsAsBytes(const arrow::ListArray& lists) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, lists.Flatten());
  if (elements->null_count() > 0) {
    return Error(ErrorKind::kData, "a list has a null element. Fill it, or leave such rows out ",
                 "with where=.");
  }
  const int32_t width = lists.value_type()->byte_width();
  const int32_t first = lists.value_offset(0);
  const ArrayPtr used = lists.values()->Slice(first, lists.value_offset(lists.length()) - first);
  if (used->length() > std::numeric_limits<int32_t>::max() / width) {
    return Error(ErrorKind::kData, "the lists of one batch of rows take over 2 GB. Shorten them.");
  }
  const auto data = Changed<int32_t>(lists, arrow::binary(), lists.length() + 1,
                                     [=](int32_t offset) { return (offset - first) * width; });
  data->buffers.push_back(
      used->length() == 0 ? arrow::Buffer::FromString("")
                          : arrow::SliceBuffer(used->data()->buffers[1], used->offset() * width));
  data->child_data.clear();
  return arrow::MakeArray(data);
}

ArrayPtr BytesAsLists(const arrow::BinaryArray& bytes, const TypePtr& type) {
  const TypePtr& element = type->field(0)->type();
  const int32_t width = element->byte_width();
  const auto data = Changed<int32_t>(bytes, type, bytes.length() + 1,
                                     [=](int32_t offset) { return offset / width; });
  data->child_data = {arrow::ArrayData::Make(element, bytes.value_offset(bytes.length()) / width,
                                             {nullptr, bytes.value_data()})};
  data->buffers.pop_back();
  return arrow::MakeArray(data);
}

/// The integer type with the layout of a date, time or duration.
TypePtr TicksOf(const arrow::DataType& type) {
  return type.byte_width() == 4 ? arrow::int32() : arrow::int64();
}

bool HasTicks(Type::type id) { return arrow::is_temporal(id) || id == Type::DURATION; }

TypePtr WideDecimal(const arrow::DataType& type) {
  return arrow::decimal128(38, static_cast<const arrow::DecimalType&>(type).scale());
}

}  // namespace

Cells Cells::Exact(const TypePtr& type) {
  const TypePtr plain = PlainType(type);
  const Type::type id = plain->id();
  if (id == Type::NA) return {Kind::kInteger, arrow::int64()};
  if (arrow::is_floating(id)) return {Kind::kFloat, plain};
  if (id == Type::BOOL || arrow::is_integer(id) || arrow::is_decimal(id) || HasTicks(id)) {
    return {Kind::kInteger, plain};
  }
  if (IsListOfNumbers(*plain)) return {Kind::kBytes, arrow::list(plain->field(0)->type())};
  const TypePtr wide = expr::Widened(plain);
  return arrow::is_binary_like(wide->id()) ? Cells(Kind::kBytes, wide) : Cells();
}

Cells Cells::Numeric(const TypePtr& type) {
  const TypePtr wide = expr::Widened(type);
  const Type::type id = wide->id();
  if (id == Type::NA || id == Type::BOOL || id == Type::INT64) {
    return {Kind::kInteger, arrow::int64()};
  }
  if (id == Type::DOUBLE) return {Kind::kFloat, wide};
  return IsListOfNumbers(*wide) ? Cells(Kind::kBytes, arrow::list(arrow::float64())) : Cells();
}

bool Cells::EncodesLike(const Cells& other) const {
  const auto is_plain_number = [](const arrow::DataType& type) {
    return type.id() == Type::BOOL || (arrow::is_numeric(type.id()) && type.id() != Type::UINT64);
  };
  return kind_ == other.kind_ && (type_->Equals(*other.type_) ||
                                  (is_plain_number(*type_) && is_plain_number(*other.type_)));
}

Result<ArrayPtr> Cells::Encode(const ArrayPtr& values) const {
  const Type::type id = type_->id();
  if (kind_ == Kind::kNone) return featurewell::Decode(values);
  if (kind_ == Kind::kFloat) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr floats, expr::Widen(values, arrow::float64()));
    return floats->View(arrow::int64());
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr cells, expr::Widen(values, type_));
  if (id == Type::LIST) return ListsAsBytes(static_cast<const arrow::ListArray&>(*cells));
  if (kind_ == Kind::kBytes) return cells->View(arrow::binary());
  if (id == Type::UINT64) return FlipSigns(*cells, arrow::int64());
  if (arrow::is_decimal(id)) {
    ARROW_ASSIGN_OR_RAISE(cells, Conform(cells, WideDecimal(*type_)));
    ARROW_ASSIGN_OR_RAISE(cells, cells->View(arrow::decimal128(38, 0)));
  } else if (HasTicks(id)) {
    ARROW_ASSIGN_OR_RAISE(cells, cells->View(TicksOf(*type_)));
  }
  return Conform(cells, arrow::int64());
}

Result<ArrayPtr> Cells::Decode(const ArrayPtr& cells) const {
  const Type::type id = type_->id();
  if (id == Type::LIST) return BytesAsLists(static_cast<const arrow::BinaryArray&>(*cells), type_);
  if (kind_ == Kind::kBytes) return cells->View(type_);
  if (id == Type::UINT64) return FlipSigns(*cells, type_);
  ArrayPtr values = cells;
  if (kind_ == Kind::kFloat) {
    ARROW_ASSIGN_OR_RAISE(values, cells->View(arrow::float64()));
  } else if (arrow::is_decimal(id)) {
    ARROW_ASSIGN_OR_RAISE(values, Conform(cells, arrow::decimal128(38, 0)));
    ARROW_ASSIGN_OR_RAISE(values, values->View(WideDecimal(*type_)));
  } else if (HasTicks(id)) {
    ARROW_ASSIGN_OR_RAISE(values, Conform(cells, TicksOf(*type_)));
    return values->View(type_);
  }
  if (values->type()->Equals(*type_)) return values;
  return arrow::compute::Cast(*values, type_, arrow::compute::CastOptions::Unsafe());
}

Result<ArrayPtr> ArrayOfCells(std::span<const int64_t> words) {
  arrow::Int64Builder builder;
  ARROW_RETURN_NOT_OK(builder.AppendValues(words.begin(), words.end()));
  return builder.Finish();
}

Result<ArrayPtr> ArrayOfCells(std::span<const std::string_view> bytes) {
  arrow::BinaryBuilder builder;
  for (const std::string_view cell : bytes) ARROW_RETURN_NOT_OK(builder.Append(cell));
  return builder.Finish();
}

}  // namespace featurewell
