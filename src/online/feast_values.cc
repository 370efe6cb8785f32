#include "online/feast_values.h"

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>
#include <utility>
#include <vector>

#include <arrow/scalar.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/conform.h"
#include "model/time.h"
#include "runtime/bytes.h"

namespace featurewell {
namespace {

using arrow::Type;
using protozero::pbf_reader;
using protozero::pbf_writer;

enum class Wire : uint8_t {
  kBytes,
  kText,
  kVarint,
  kTime,
  kBool,
  kFloat,
  kDouble,
  kMap,
  kScalarMap,
  kZoned,
  kValue
};

/// The numbers of one kind's fields in `Value`; zero where there is none.
struct Kind {
  std::string_view dtypes;
  Wire wire;
  uint32_t scalar;
  uint32_t list;
  uint32_t set;
};

constexpr std::array<Kind, 17> kKinds{{
    {" Bytes PdfBytes ImageBytes ", Wire::kBytes, 1, 11, 22},
    {" String ", Wire::kText, 2, 12, 23},
    {" Int8 Int16 Int32 UInt8 UInt16 ", Wire::kVarint, 3, 13, 24},
    {" Int64 UInt32 UInt64 ", Wire::kVarint, 4, 14, 25},
    {" Float64 ", Wire::kDouble, 5, 15, 26},
    {" Float32 Float16 ", Wire::kFloat, 6, 16, 27},
    {" Bool ", Wire::kBool, 7, 17, 28},
    {" UnixTimestamp Date ", Wire::kTime, 8, 18, 29},
    {" Map ", Wire::kMap, 20, 21, 0},
    {" Json ", Wire::kText, 32, 33, 0},
    {" Struct ", Wire::kMap, 34, 35, 0},
    {" Uuid ", Wire::kText, 36, 38, 40},
    {" TimeUuid ", Wire::kText, 37, 39, 41},
    {" Decimal ", Wire::kText, 44, 45, 46},
    {" ScalarMap ", Wire::kScalarMap, 47, 0, 0},
    {" ZonedTimestamp ", Wire::kZoned, 48, 0, 0},
    {" Array Set ", Wire::kValue, 0, 42, 43},
}};

/// For each field of `MapKey`, the key of a ScalarMap, the same kind's field in `Value`.
constexpr std::array<uint32_t, 11> kValueFieldOfMapKey{0, 3, 4, 6, 5, 7, 8, 1, 36, 37, 44};

bool IsPacked(Wire wire) { return wire > Wire::kText && wire < Wire::kMap; }

Status Unfit(std::string_view what) {
  return Error(ErrorKind::kData, "Feast's format cannot hold ", what,
               ". Change the values, or use ",
               "featurewell's own: its layout in a store, and Arrow from a server.");
}

Result<int64_t> Seconds(const ArrayPtr& one) {
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr time,
      one->type_id() == Type::TIMESTAMP ? one : Conform(one, arrow::timestamp(TimeUnit::SECOND)));
  const TimeUnit unit = static_cast<const arrow::TimestampType&>(*time->type()).unit();
  return FloorDivide(time->data()->GetValues<int64_t>(1)[0], kNanosPerSecond / NanosPerTick(unit));
}

template <typename Number>
Result<Number> NumberAt(const arrow::Array& array, int64_t row) {
  static const TypePtr type = arrow::CTypeTraits<Number>::type_singleton();
  if (array.type_id() == type->id()) return array.data()->GetValues<Number>(1)[row];
  if (array.type_id() == Type::INT32 && type->id() == Type::INT64) {
    return static_cast<Number>(array.data()->GetValues<int32_t>(1)[row]);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr one, Conform(array.Slice(row, 1), type));
  return one->data()->GetValues<Number>(1)[0];
}

Result<std::string> TextAt(const arrow::Array& array, int64_t row) {
  if (arrow::is_binary_like(array.type_id())) {
    return static_cast<const arrow::BinaryArray&>(array).GetString(row);
  }
  if (arrow::is_nested(array.type_id())) return Unfit("JSON that is not stored as text");
  const bool is_bytes = InferDType(array.type()).name == "Bytes";
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr one,
                        Conform(array.Slice(row, 1), is_bytes ? arrow::binary() : arrow::utf8()));
  return TextAt(*one, 0);
}

void AddEntry(std::string& entries, std::string_view key, const std::string& value) {
  pbf_writer map(entries);
  std::string entry;
  pbf_writer(entry).add_bytes(1, key.begin(), key.size());
  pbf_writer(entry).add_bytes(2, value);
  map.add_bytes(1, entry);
}

/// How much more may be parsed.
struct Allowance {
  Allowance Deeper() const {
    if (levels == 0) throw std::length_error("a value is nested too deeply.");
    return {levels - 1, values};
  }
  void Spend() const {
    if (--*values < 0) throw std::length_error("there are too many values.");
  }

  int levels;
  int64_t* values;
};

void AppendField(std::string& out, uint32_t field, std::string_view body) {
  AppendVarint(out, protozero::tag_and_type(field, protozero::pbf_wire_type::length_delimited));
  AppendSized(out, body);
}

LooseValue Parse(std::string_view bytes, Allowance left, bool is_map_key = false);

LooseValue ParseNumber(ByteReader& in, Wire wire) {
  if (wire == Wire::kFloat) return {double{in.Fixed<float>()}};
  if (wire == Wire::kDouble) return {in.Fixed<double>()};
  if (wire == Wire::kBool) return {in.Varint() != 0};
  const auto number = static_cast<int64_t>(in.Varint());
  return wire == Wire::kTime ? LooseValue{LooseValue::Time{number}} : LooseValue{number};
}

std::string_view BytesOf(pbf_reader& message) {
  ByteReader::Require(message.wire_type() == protozero::pbf_wire_type::length_delimited);
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

LooseValue ParseBody(std::string_view body, Wire wire, Allowance left) {
  left.Spend();
  if (wire == Wire::kBytes) return {LooseValue::Bytes{body}};
  if (wire == Wire::kText) return {body};
  if (wire == Wire::kValue) return Parse(body, left.Deeper());
  pbf_reader message(body.begin(), body.size());
  if (wire == Wire::kZoned) {
    return {LooseValue::Time{message.next(1, protozero::pbf_wire_type::varint) ? message.get_int64()
                                                                               : 0}};
  }
  LooseValue::Entries entries;
  while (message.next(1)) {
    std::array<std::string_view, 3> fields{};
    const std::string_view pair = BytesOf(message);
    for (pbf_reader entry(pair.begin(), pair.size()); entry.next();) {
      fields.at(entry.tag()) = BytesOf(entry);
    }
    entries.emplace_back(
        wire == Wire::kMap ? LooseValue{fields[1]} : Parse(fields[1], left.Deeper(), true),
        Parse(fields[2], left.Deeper()));
  }
  return {std::move(entries)};
}

LooseValue Parse(std::string_view bytes, Allowance left, bool is_map_key) {
  left.Spend();
  ByteReader in(bytes);
  uint64_t field = in.is_done() ? 0 : in.Varint() >> 3U;
  if (is_map_key) field = kValueFieldOfMapKey.at(field);
  const auto* kind = std::ranges::find_if(kKinds, [&](const Kind& known) {
    return field == known.scalar || field == known.list || field == known.set;
  });
  if (field == 0 || kind == kKinds.end()) return {};
  if (field == kind->scalar) {
    return IsPacked(kind->wire) ? ParseNumber(in, kind->wire)
                                : ParseBody(in.Sized(), kind->wire, left);
  }
  LooseValue::List elements;
  const std::string_view list = in.Sized();
  for (ByteReader message(list); !message.is_done();) {
    // Protobuf lets a writer give numbers packed or one by one.
    const bool has_length = (message.Varint() & 7U) == 2;
    if (!IsPacked(kind->wire)) {
      elements.push_back(ParseBody(message.Sized(), kind->wire, left));
    } else if (!has_length) {
      left.Spend();
      elements.push_back(ParseNumber(message, kind->wire));
    } else {
      for (ByteReader packed(message.Sized()); !packed.is_done(); left.Spend()) {
        elements.push_back(ParseNumber(packed, kind->wire));
      }
    }
  }
  return {std::move(elements)};
}

}  // namespace

FeastEncoder::FeastEncoder(const DType& dtype, NullElements nulls)
    : dtype_(&dtype),
      element_(IsCollection(dtype) ? dtype.children.data() : &dtype),
      nulls_(nulls) {
  const auto has_it = [name = " " + element_->name + " "](const Kind& known) {
    return known.dtypes.find(name) != std::string_view::npos;
  };
  kind_ = static_cast<size_t>(std::ranges::find_if(kKinds, has_it) - kKinds.begin());
}

Status FeastEncoder::AppendEntries(const arrow::Array& array, int64_t row, std::string& out) const {
  const auto encode = [&](const arrow::Array& values, int64_t at) {
    return FeastEncoder(InferDType(values.type()), nulls_).Encode(values, at);
  };
  if (array.type_id() == Type::STRUCT) {
    for (int member = 0; member < array.num_fields(); ++member) {
      ARROW_ASSIGN_OR_RAISE(
          const std::string value,
          encode(*static_cast<const arrow::StructArray&>(array).field(member), row));
      AddEntry(out, array.type()->field(member)->name(), value);
    }
    return Status::OK();
  }
  if (array.type_id() != Type::MAP) return Unfit("a map that is stored as text");
  const Wire wire = kKinds[kind_].wire;
  const auto& maps = static_cast<const arrow::MapArray&>(array);
  for (int64_t at = maps.value_offset(row); at < maps.value_offset(row + 1); ++at) {
    ARROW_ASSIGN_OR_RAISE(std::string key,
                          wire == Wire::kMap ? TextAt(*maps.keys(), at) : encode(*maps.keys(), at));
    if (wire == Wire::kScalarMap) {
      const auto* field = std::ranges::find(kValueFieldOfMapKey, ByteReader(key).Varint() >> 3U);
      if (field == kValueFieldOfMapKey.end()) return Unfit("a ScalarMap with keys of this type");
      std::string map_key;
      ByteReader in(key);
      AppendVarint(map_key, (static_cast<uint64_t>(field - kValueFieldOfMapKey.begin()) << 3U) |
                                (in.Varint() & 7U));
      key = map_key.append(in.rest());
    }
    ARROW_ASSIGN_OR_RAISE(const std::string value, encode(*maps.items(), at));
    AddEntry(out, key, value);
  }
  return Status::OK();
}

/// A number as it is packed, or what a field with a length holds.
Status FeastEncoder::AppendBody(const arrow::Array& array, int64_t row, std::string& out) const {
  const Wire wire = kKinds[kind_].wire;
  const auto fixed = [&](const auto& number) {
    if (number.ok()) AppendFixed(out, *number);
    return number.status();
  };
  if (wire == Wire::kFloat) return fixed(NumberAt<float>(array, row));
  if (wire == Wire::kDouble) return fixed(NumberAt<double>(array, row));
  if (wire == Wire::kValue) return FeastEncoder(*element_, nulls_).Append(array, row, out);
  if (wire == Wire::kMap || wire == Wire::kScalarMap) return AppendEntries(array, row, out);
  if (wire <= Wire::kText) {
    ARROW_ASSIGN_OR_RAISE(const std::string text, TextAt(array, row));
    out += text;
    return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const int64_t number, arrow::is_temporal(array.type_id())
                                                  ? Seconds(array.Slice(row, 1))
                                                  : NumberAt<int64_t>(array, row));
  if (wire == Wire::kZoned) {
    pbf_writer(out).add_int64(1, number);
    AppendField(out, 2, static_cast<const arrow::TimestampType&>(*array.type()).timezone());
  } else {
    AppendVarint(out, static_cast<uint64_t>(number));
  }
  return Status::OK();
}

Status FeastEncoder::AppendList(const arrow::Array& array, int64_t row, std::string& out) const {
  ARROW_ASSIGN_OR_RAISE(const auto scalar, array.GetScalar(row));
  const arrow::Array& elements = *static_cast<const arrow::BaseListScalar&>(*scalar).value;
  const bool has_nulls = elements.null_count() > 0;
  if (has_nulls && nulls_ == NullElements::kRefused) return Unfit("a null in a list");
  const Kind& kind = has_nulls ? kKinds.back() : kKinds[kind_];
  const uint32_t field = dtype_->name == "Set" ? kind.set : kind.list;
  if (field == 0) return Unfit(ToString(*dtype_));
  std::string list;
  std::string body;
  for (int64_t at = 0; at < elements.length(); ++at) {
    ARROW_RETURN_NOT_OK(has_nulls ? FeastEncoder(*element_, nulls_).Append(elements, at, body)
                                  : AppendBody(elements, at, body));
    if (IsPacked(kind.wire) && at + 1 < elements.length()) continue;
    AppendField(list, 1, body);
    body.clear();
  }
  AppendField(out, field, list);
  return Status::OK();
}

Status FeastEncoder::Append(const arrow::Array& array, int64_t row, std::string& out) const {
  if (array.IsNull(row)) return Status::OK();
  if (kind_ == kKinds.size()) return Unfit(ToString(*dtype_));
  if (element_ != dtype_) return AppendList(array, row, out);
  const Kind& kind = kKinds[kind_];
  if (!IsPacked(kind.wire)) {
    std::string body;
    ARROW_RETURN_NOT_OK(AppendBody(array, row, body));
    AppendField(out, kind.scalar, body);
    return Status::OK();
  }
  using enum protozero::pbf_wire_type;
  const auto fixed = kind.wire == Wire::kFloat ? fixed32 : fixed64;
  const bool is_fixed = kind.wire == Wire::kFloat || kind.wire == Wire::kDouble;
  AppendVarint(out, protozero::tag_and_type(kind.scalar, is_fixed ? fixed : varint));
  return AppendBody(array, row, out);
}

Result<std::string> FeastEncoder::Encode(const arrow::Array& array, int64_t row) const {
  std::string value;
  ARROW_RETURN_NOT_OK(Append(array, row, value));
  return value;
}

LooseValue ParseFeastValue(std::string_view bytes, int64_t& values_left) {
  return Parse(bytes, {LooseValue::kDeepest, &values_left});
}

Result<ArrayPtr> DecodeFeastValues(std::span<const std::string_view> values, const TypePtr& type) {
  std::vector<LooseValue> parsed(values.size());
  int64_t unlimited = std::numeric_limits<int64_t>::max();
  std::ranges::transform(values, parsed.begin(),
                         [&](std::string_view value) { return ParseFeastValue(value, unlimited); });
  Result<ArrayPtr> array = ToArray(parsed, type);
  if (array.ok()) return array;
  return Error(ErrorKind::kData, "what is stored is not of the declared type, so materialize the ",
               "view again: ", array.status().message());
}

}  // namespace featurewell
