#include "online/feast_values.h"

#include <algorithm>
#include <array>
#include <map>
#include <variant>
#include <vector>

#include <arrow/compute/cast.h>
#include <arrow/scalar.h>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/conform.h"
#include "model/json.h"
#include "model/time.h"
#include "runtime/bytes.h"

namespace featurewell {
namespace {

using arrow::Type;
using protozero::pbf_reader;
using protozero::pbf_writer;

enum class Wire : uint8_t {
  kBytes,
  kVarint,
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
    {" String ", Wire::kBytes, 2, 12, 23},
    {" Int8 Int16 Int32 UInt8 UInt16 ", Wire::kVarint, 3, 13, 24},
    {" Int64 UInt32 UInt64 ", Wire::kVarint, 4, 14, 25},
    {" Float64 ", Wire::kDouble, 5, 15, 26},
    {" Float32 Float16 ", Wire::kFloat, 6, 16, 27},
    {" Bool ", Wire::kBool, 7, 17, 28},
    {" UnixTimestamp Date ", Wire::kVarint, 8, 18, 29},
    {" Map ", Wire::kMap, 20, 21, 0},
    {" Json ", Wire::kBytes, 32, 33, 0},
    {" Struct ", Wire::kMap, 34, 35, 0},
    {" Uuid ", Wire::kBytes, 36, 38, 40},
    {" TimeUuid ", Wire::kBytes, 37, 39, 41},
    {" Decimal ", Wire::kBytes, 44, 45, 46},
    {" ScalarMap ", Wire::kScalarMap, 47, 0, 0},
    {" ZonedTimestamp ", Wire::kZoned, 48, 0, 0},
    {" Array Set ", Wire::kValue, 0, 42, 43},
}};

/// For each field of `MapKey`, the key of a ScalarMap, the same kind's field in `Value`.
constexpr std::array<uint32_t, 11> kValueFieldOfMapKey{0, 3, 4, 6, 5, 7, 8, 1, 36, 37, 44};

bool IsCollection(const DType& dtype) { return dtype.name == "Array" || dtype.name == "Set"; }
bool IsPacked(Wire wire) { return wire != Wire::kBytes && wire < Wire::kMap; }

Status Unfit(std::string_view what) {
  return Error(ErrorKind::kData, "Feast's layout cannot hold ", what,
               ". Change the values, or use a store in featurewell's layout.");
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
  const TypePtr type = arrow::CTypeTraits<Number>::type_singleton();
  if (array.type_id() == type->id()) return array.data()->GetValues<Number>(1)[row];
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

Result<std::string> EntriesAt(const arrow::Array& array, int64_t row, Wire wire) {
  const auto encode = [](const arrow::Array& values, int64_t at) {
    return EncodeFeastValue(values, at, InferDType(values.type()));
  };
  std::string entries;
  if (array.type_id() == Type::STRUCT) {
    for (int member = 0; member < array.num_fields(); ++member) {
      ARROW_ASSIGN_OR_RAISE(
          const std::string value,
          encode(*static_cast<const arrow::StructArray&>(array).field(member), row));
      AddEntry(entries, array.type()->field(member)->name(), value);
    }
    return entries;
  }
  if (array.type_id() != Type::MAP) return Unfit("a map that is stored as text");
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
    AddEntry(entries, key, value);
  }
  return entries;
}

/// A number as it is packed, or what a field with a length holds.
Result<std::string> BodyAt(const arrow::Array& array, int64_t row, Wire wire, const DType& dtype) {
  std::string body;
  const auto fixed = [&](const auto& number) -> Result<std::string> {
    ARROW_RETURN_NOT_OK(number);
    AppendFixed(body, *number);
    return body;
  };
  if (wire == Wire::kBytes) return TextAt(array, row);
  if (wire == Wire::kFloat) return fixed(NumberAt<float>(array, row));
  if (wire == Wire::kDouble) return fixed(NumberAt<double>(array, row));
  if (wire == Wire::kValue) return EncodeFeastValue(array, row, dtype);
  if (wire == Wire::kMap || wire == Wire::kScalarMap) return EntriesAt(array, row, wire);
  ARROW_ASSIGN_OR_RAISE(const int64_t number, arrow::is_temporal(array.type_id())
                                                  ? Seconds(array.Slice(row, 1))
                                                  : NumberAt<int64_t>(array, row));
  if (wire == Wire::kZoned) {
    pbf_writer(body).add_int64(1, number);
    pbf_writer(body).add_string(2,
                                static_cast<const arrow::TimestampType&>(*array.type()).timezone());
  } else {
    AppendVarint(body, static_cast<uint64_t>(number));
  }
  return body;
}

Result<std::string> ListAt(const arrow::Array& array, int64_t row, Wire wire,
                           const DType& element) {
  ARROW_ASSIGN_OR_RAISE(const auto scalar, array.GetScalar(row));
  const ArrayPtr& elements = static_cast<const arrow::BaseListScalar&>(*scalar).value;
  if (elements->null_count() > 0) return Unfit("a null in a list");
  std::string list;
  std::string packed;
  for (int64_t at = 0; at < elements->length(); ++at) {
    ARROW_ASSIGN_OR_RAISE(const std::string body, BodyAt(*elements, at, wire, element));
    if (IsPacked(wire)) {
      packed += body;
    } else {
      pbf_writer(list).add_bytes(1, body);
    }
  }
  if (!packed.empty()) pbf_writer(list).add_bytes(1, packed);
  return list;
}

/// A decoded `Value`.
struct Value {
  using List = std::vector<Value>;
  using Entries = std::vector<std::pair<Value, Value>>;
  std::variant<std::monostate, bool, int64_t, double, std::string_view, List, Entries> is;
};

Value Parse(std::string_view bytes, bool is_map_key = false);

Value ParseNumber(ByteReader& in, Wire wire) {
  if (wire == Wire::kFloat) return {double{in.Fixed<float>()}};
  if (wire == Wire::kDouble) return {in.Fixed<double>()};
  if (wire == Wire::kBool) return {in.Varint() != 0};
  return {static_cast<int64_t>(in.Varint())};
}

std::string_view BytesOf(pbf_reader& message) {
  const protozero::data_view view = message.get_view();
  return {view.data(), view.size()};
}

Value ParseBody(std::string_view body, Wire wire) {
  if (wire == Wire::kBytes) return {body};
  if (wire == Wire::kValue) return Parse(body);
  pbf_reader message(body.begin(), body.size());
  if (wire == Wire::kZoned) return {message.next(1) ? message.get_int64() : 0};
  Value::Entries entries;
  while (message.next(1)) {
    std::array<std::string_view, 3> fields{};
    for (pbf_reader entry = message.get_message(); entry.next();) {
      fields.at(entry.tag()) = BytesOf(entry);
    }
    entries.emplace_back(wire == Wire::kMap ? Value{fields[1]} : Parse(fields[1], true),
                         Parse(fields[2]));
  }
  return {entries};
}

Value Parse(std::string_view bytes, bool is_map_key) {
  ByteReader in(bytes);
  uint64_t field = in.is_done() ? 0 : in.Varint() >> 3U;
  if (is_map_key) field = kValueFieldOfMapKey.at(field);
  const auto* kind = std::ranges::find_if(kKinds, [&](const Kind& known) {
    return field == known.scalar || field == known.list || field == known.set;
  });
  if (field == 0 || kind == kKinds.end()) return {};
  if (field == kind->scalar) {
    return IsPacked(kind->wire) ? ParseNumber(in, kind->wire) : ParseBody(in.Sized(), kind->wire);
  }
  Value::List elements;
  const std::string_view list = in.Sized();
  for (pbf_reader message(list.begin(), list.size()); message.next(1);) {
    ByteReader body(BytesOf(message));
    if (!IsPacked(kind->wire)) elements.push_back(ParseBody(body.rest(), kind->wire));
    while (IsPacked(kind->wire) && !body.is_done()) {
      elements.push_back(ParseNumber(body, kind->wire));
    }
  }
  return {elements};
}

Json AsJson(const Value& value);

/// The values of a map are text, as in a training set: other than strings, they are JSON.
std::string AsText(const Value& value) {
  const auto* text = std::get_if<std::string_view>(&value.is);
  return text != nullptr ? std::string(*text) : AsJson(value).dump();
}

Json AsJson(const Value& value) {
  const auto convert = []<typename Held>(const Held& held) {
    Json json;
    if constexpr (std::is_same_v<Held, Value::List>) {
      json = Json::array();
      for (const Value& element : held) json.push_back(AsJson(element));
    } else if constexpr (std::is_same_v<Held, Value::Entries>) {
      json = Json::object();
      for (const auto& [key, item] : held) json[AsText(key)] = AsJson(item);
    } else if constexpr (!std::is_same_v<Held, std::monostate>) {
      json = held;
    }
    return json;
  };
  return std::visit(convert, value.is);
}

/// A type with few kinds of builder, from which `Conform` gets to `type`.
TypePtr WidenedType(const TypePtr& type) {
  if (arrow::is_integer(type->id())) return arrow::int64();
  if (arrow::is_floating(type->id())) return arrow::float64();
  if (arrow::is_temporal(type->id())) return arrow::timestamp(TimeUnit::SECOND, "UTC");
  if (type->id() == Type::LARGE_STRING) return arrow::utf8();
  if (type->id() == Type::LIST) return arrow::list(WidenedType(type->field(0)->type()));
  if (type->id() != Type::STRUCT) return type;
  arrow::FieldVector members = type->fields();
  for (auto& member : members) member = member->WithType(WidenedType(member->type()));
  return arrow::struct_(members);
}

Status Append(const Value& value, arrow::ArrayBuilder& builder);

Status AppendEntries(const Value::Entries& entries, arrow::ArrayBuilder& builder) {
  if (auto* maps = dynamic_cast<arrow::MapBuilder*>(&builder)) {
    ARROW_RETURN_NOT_OK(maps->Append());
    for (const auto& [key, item] : entries) {
      ARROW_RETURN_NOT_OK(Append(key, *maps->key_builder()) & Append(item, *maps->item_builder()));
    }
    return Status::OK();
  }
  const TypePtr type = builder.type();
  ARROW_RETURN_NOT_OK(static_cast<arrow::StructBuilder&>(builder).Append());
  for (int member = 0; member < type->num_fields(); ++member) {
    const auto found = std::ranges::find_if(entries, [&](const auto& entry) {
      return AsText(entry.first) == type->field(member)->name();
    });
    ARROW_RETURN_NOT_OK(
        Append(found == entries.end() ? Value() : found->second, *builder.child(member)));
  }
  return Status::OK();
}

Status Append(const Value& value, arrow::ArrayBuilder& builder) {
  const Type::type id = builder.type()->id();
  const auto* integer = std::get_if<int64_t>(&value.is);
  const auto* real = std::get_if<double>(&value.is);
  if (value.is.index() == 0 || id == Type::NA) return builder.AppendNull();
  if (arrow::is_binary_like(id)) {
    return static_cast<arrow::BinaryBuilder&>(builder).Append(AsText(value));
  }
  if (integer != nullptr && id == Type::INT64) {
    return static_cast<arrow::Int64Builder&>(builder).Append(*integer);
  }
  if (integer != nullptr && id == Type::TIMESTAMP) {
    return static_cast<arrow::TimestampBuilder&>(builder).Append(*integer);
  }
  if ((real != nullptr || integer != nullptr) && id == Type::DOUBLE) {
    return static_cast<arrow::DoubleBuilder&>(builder).Append(
        real != nullptr ? *real : static_cast<double>(*integer));
  }
  if (const auto* flag = std::get_if<bool>(&value.is); flag != nullptr && id == Type::BOOL) {
    return static_cast<arrow::BooleanBuilder&>(builder).Append(*flag);
  }
  if (const auto* list = std::get_if<Value::List>(&value.is); list != nullptr && id == Type::LIST) {
    auto& lists = static_cast<arrow::ListBuilder&>(builder);
    ARROW_RETURN_NOT_OK(lists.Append());
    for (const Value& element : *list) ARROW_RETURN_NOT_OK(Append(element, *lists.value_builder()));
    return Status::OK();
  }
  const auto* entries = std::get_if<Value::Entries>(&value.is);
  if (entries != nullptr && (id == Type::MAP || id == Type::STRUCT)) {
    return AppendEntries(*entries, builder);
  }
  return Error(ErrorKind::kData, "the stored value ", Quote(AsText(value)),
               " is not of the declared type. Materialize the view again.");
}

}  // namespace

Result<std::string> EncodeFeastValue(const arrow::Array& array, int64_t row, const DType& dtype) {
  if (array.IsNull(row)) return std::string();
  const DType& element = IsCollection(dtype) ? dtype.children[0] : dtype;
  const auto* kind =
      std::ranges::find_if(kKinds, [name = " " + element.name + " "](const Kind& known) {
        return known.dtypes.find(name) != std::string_view::npos;
      });
  if (kind == kKinds.end()) return Unfit(ToString(dtype));
  const uint32_t collection = dtype.name == "Set" ? kind->set : kind->list;
  const uint32_t field = IsCollection(dtype) ? collection : kind->scalar;
  if (field == 0) return Unfit(ToString(dtype));
  ARROW_ASSIGN_OR_RAISE(const std::string body, IsCollection(dtype)
                                                    ? ListAt(array, row, kind->wire, element)
                                                    : BodyAt(array, row, kind->wire, element));
  std::string value;
  if (IsCollection(dtype) || !IsPacked(kind->wire)) {
    pbf_writer(value).add_bytes(field, body);
    return value;
  }
  using enum protozero::pbf_wire_type;
  const auto fixed = kind->wire == Wire::kFloat ? fixed32 : fixed64;
  const bool is_fixed = kind->wire == Wire::kFloat || kind->wire == Wire::kDouble;
  AppendVarint(value, protozero::tag_and_type(field, is_fixed ? fixed : varint));
  return value + body;
}

Result<ArrayPtr> DecodeFeastValues(std::span<const std::string_view> values, const TypePtr& type) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(WidenedType(type)));
  for (const std::string_view value : values) ARROW_RETURN_NOT_OK(Append(Parse(value), *builder));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr widened, builder->Finish());
  return Conform(widened, type);
}

}  // namespace featurewell
