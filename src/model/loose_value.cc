#include "model/loose_value.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "model/conform.h"
#include "model/json.h"

namespace featurewell {
namespace {

using arrow::Type;
using Values = std::vector<const LooseValue*>;

const LooseValue kNull;

template <typename... Kinds>
bool AreAll(const Values& values) {
  return std::ranges::all_of(values, [](const LooseValue* value) {
    return value->is_null() || (std::holds_alternative<Kinds>(value->is) || ...);
  });
}

template <typename Kind>
bool IsAny(const Values& values) {
  return std::ranges::any_of(values, &LooseValue::As<Kind>);
}

Json AsJson(const LooseValue& value) {
  const auto convert = []<typename Held>(const Held& held) {
    Json json;
    if constexpr (std::is_same_v<Held, LooseValue::List>) {
      json = Json::array();
      for (const LooseValue& element : held) json.push_back(AsJson(element));
    } else if constexpr (std::is_same_v<Held, LooseValue::Entries>) {
      json = Json::object();
      for (const auto& [key, item] : held) json[AsText(key)] = AsJson(item);
    } else if constexpr (std::is_same_v<Held, LooseValue::Bytes>) {
      json = held.bytes;
    } else if constexpr (std::is_same_v<Held, LooseValue::Time>) {
      json = held.ticks;
    } else if constexpr (!std::is_same_v<Held, std::monostate>) {
      json = held;
    }
    return json;
  };
  return std::visit(convert, value.is);
}

template <typename Builder>
Result<ArrayPtr> Scalars(const Values& values, const TypePtr& type, const auto& take) {
  Builder builder(type, arrow::default_memory_pool());
  ARROW_RETURN_NOT_OK(builder.Reserve(std::ssize(values)));
  for (const LooseValue* value : values) {
    ARROW_RETURN_NOT_OK(value->is_null() ? builder.AppendNull() : builder.Append(take(value)));
  }
  return builder.Finish();
}

Result<ArrayPtr> Texts(const Values& values, const TypePtr& type) {
  std::string text;
  const auto take = [&](const LooseValue* value) {
    const auto* own = value->As<std::string_view>();
    return own != nullptr ? *own : std::string_view(text = AsText(*value));
  };
  return IsText(type) ? Scalars<arrow::StringBuilder>(values, type, take)
                      : Scalars<arrow::BinaryBuilder>(values, type, take);
}

Result<ArrayPtr> Numbers(const Values& values, const TypePtr& wanted) {
  constexpr int64_t kLargestExact = 9'007'199'254'740'992;
  const auto integers_are = [&](int64_t least, int64_t most) {
    return std::ranges::all_of(values, [=](const LooseValue* value) {
      const auto* integer = value->As<int64_t>();
      return integer == nullptr || (least <= *integer && *integer <= most);
    });
  };
  // It spares the usual narrow types a cast, which costs a short column more than all else.
  const Type::type narrow = wanted ? wanted->id() : Type::NA;
  if (narrow == Type::INT32 && AreAll<int64_t>(values) && integers_are(INT32_MIN, INT32_MAX)) {
    return Scalars<arrow::Int32Builder>(values, wanted, [](const LooseValue* value) {
      return static_cast<int32_t>(*value->As<int64_t>());
    });
  }
  const auto fits_float = [](const LooseValue* value) {
    return !value->As<double>() ||
           std::abs(*value->As<double>()) <= std::numeric_limits<float>::max();
  };
  if (narrow == Type::FLOAT && AreAll<double>(values) && std::ranges::all_of(values, fits_float)) {
    return Scalars<arrow::FloatBuilder>(values, wanted, [](const LooseValue* value) {
      return static_cast<float>(*value->As<double>());
    });
  }
  if (AreAll<int64_t>(values)) {
    return Scalars<arrow::Int64Builder>(
        values, arrow::int64(), [](const LooseValue* value) { return *value->As<int64_t>(); });
  }
  if (AreAll<int64_t, double>(values) && integers_are(-kLargestExact, kLargestExact)) {
    return Scalars<arrow::DoubleBuilder>(values, arrow::float64(), [](const LooseValue* value) {
      return value->As<double>() ? *value->As<double>()
                                 : static_cast<double>(*value->As<int64_t>());
    });
  }
  if (AreAll<int64_t, uint64_t>(values) && integers_are(0, std::numeric_limits<int64_t>::max())) {
    return Scalars<arrow::UInt64Builder>(values, arrow::uint64(), [](const LooseValue* value) {
      return value->As<int64_t>() ? static_cast<uint64_t>(*value->As<int64_t>())
                                  : *value->As<uint64_t>();
    });
  }
  return Texts(values, arrow::utf8());
}

/// In the finest of their units.
Result<ArrayPtr> Times(const Values& values) {
  TimeUnit unit = TimeUnit::SECOND;
  for (const LooseValue* value : values) {
    if (!value->is_null()) unit = std::max(unit, value->As<LooseValue::Time>()->unit);
  }
  bool do_all_fit = true;
  const auto take = [&](const LooseValue* value) {
    const LooseValue::Time time = *value->As<LooseValue::Time>();
    const Nanos ticks = ToNanos(time.ticks, time.unit) / NanosPerTick(unit);
    do_all_fit = do_all_fit && FitsInt64(ticks);
    return static_cast<int64_t>(ticks);
  };
  auto times = Scalars<arrow::TimestampBuilder>(values, arrow::timestamp(unit, "UTC"), take);
  return do_all_fit ? times : Error(ErrorKind::kData, "no one unit holds all the times.");
}

/// `wanted` is null where any type will do.
Result<ArrayPtr> Build(const Values& values, const TypePtr& wanted);

Result<std::shared_ptr<arrow::Buffer>> ValidityOf(const Values& values) {
  arrow::TypedBufferBuilder<bool> bits;
  ARROW_RETURN_NOT_OK(bits.Reserve(std::ssize(values)));
  for (const LooseValue* value : values) bits.UnsafeAppend(!value->is_null());
  return bits.Finish();
}

/// Calls `add` for each element of each value, and returns where each value's elements start.
template <typename Kind>
std::shared_ptr<arrow::Buffer> Flatten(const Values& values, const auto& add) {
  std::vector<int32_t> offsets{0};
  for (const LooseValue* value : values) {
    const Kind* elements = value->As<Kind>();
    if (elements != nullptr) std::ranges::for_each(*elements, add);
    offsets.push_back(offsets.back() + static_cast<int32_t>(elements ? elements->size() : 0));
  }
  return arrow::Buffer::FromVector(std::move(offsets));
}

Result<ArrayPtr> Lists(const Values& values, const TypePtr& wanted) {
  Values flat;
  const auto offsets =
      Flatten<LooseValue::List>(values, [&](const LooseValue& each) { flat.push_back(&each); });
  const bool is_list = wanted && wanted->id() != Type::MAP && arrow::is_list_like(wanted->id());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements,
                        Build(flat, is_list ? wanted->field(0)->type() : nullptr));
  ARROW_ASSIGN_OR_RAISE(const auto validity, ValidityOf(values));
  return std::make_shared<arrow::ListArray>(arrow::list(elements->type()), values.size(), offsets,
                                            elements, validity);
}

Result<ArrayPtr> Maps(const Values& values, const TypePtr& type) {
  Values keys;
  Values items;
  const auto offsets = Flatten<LooseValue::Entries>(values, [&](const auto& entry) {
    keys.push_back(&entry.key);
    items.push_back(&entry.item);
  });
  const auto& map = static_cast<const arrow::MapType&>(*type);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_keys, Build(keys, map.key_type()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_items, Build(items, map.item_type()));
  if (all_keys->null_count() > 0) return Error(ErrorKind::kData, "a map has a null key. Drop it.");
  ARROW_ASSIGN_OR_RAISE(const auto validity, ValidityOf(values));
  return std::make_shared<arrow::MapArray>(type, values.size(), offsets, all_keys, all_items,
                                           validity);
}

Result<ArrayPtr> Structs(const Values& values, const TypePtr& wanted) {
  constexpr size_t kMostCells = size_t{16} << 20U;
  std::vector<std::string> names;
  std::map<std::string, Values> members;
  for (size_t row = 0; row < values.size(); ++row) {
    const auto* entries = values[row]->As<LooseValue::Entries>();
    for (size_t i = 0; entries != nullptr && i < entries->size(); ++i) {
      const auto& [key, item] = (*entries)[i];
      const auto [member, is_new] = members.try_emplace(AsText(key), values.size(), &kNull);
      if (is_new) names.push_back(member->first);
      member->second[row] = &item;
      if (members.size() * std::max<size_t>(values.size(), 1024) <= kMostCells) continue;
      return Error(ErrorKind::kTooLarge, "the objects have too many different keys. Send fewer.");
    }
  }
  const auto* typed = dynamic_cast<const arrow::StructType*>(wanted.get());
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const std::string& name : names) {
    const auto field = typed != nullptr ? typed->GetFieldByName(name) : nullptr;
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          Build(members[name], field ? field->type() : nullptr));
    fields.push_back(arrow::field(name, columns.back()->type()));
  }
  ARROW_ASSIGN_OR_RAISE(const auto validity, ValidityOf(values));
  return std::make_shared<arrow::StructArray>(arrow::struct_(fields), values.size(), columns,
                                              validity);
}

Result<ArrayPtr> InOwnType(const Values& values, const TypePtr& wanted) {
  using Bytes = LooseValue::Bytes;
  if (AreAll<>(values)) return std::make_shared<arrow::NullArray>(values.size());
  if (wanted && arrow::is_base_binary_like(wanted->id())) {
    return Texts(values, IsText(wanted) ? arrow::utf8() : arrow::binary());
  }
  if (AreAll<int64_t, uint64_t, double>(values)) return Numbers(values, wanted);
  if (AreAll<bool>(values)) {
    return Scalars<arrow::BooleanBuilder>(
        values, arrow::boolean(), [](const LooseValue* value) { return *value->As<bool>(); });
  }
  if (AreAll<LooseValue::Time>(values)) return Times(values);
  if (AreAll<LooseValue::List>(values)) return Lists(values, wanted);
  if (AreAll<LooseValue::Entries>(values)) {
    return wanted && wanted->id() == Type::MAP ? Maps(values, wanted) : Structs(values, wanted);
  }
  return Texts(values, IsAny<Bytes>(values) ? arrow::binary() : arrow::utf8());
}

Result<ArrayPtr> Build(const Values& values, const TypePtr& wanted) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr own, InOwnType(values, wanted));
  return wanted ? Conform(own, wanted) : own;
}

}  // namespace

std::string AsText(const LooseValue& value) {
  if (const auto* text = value.As<std::string_view>()) return std::string(*text);
  if (const auto* bytes = value.As<LooseValue::Bytes>()) return std::string(bytes->bytes);
  if (const auto* real = value.As<double>(); real != nullptr && !std::isfinite(*real)) {
    return Concat(*real);
  }
  return Dump(AsJson(value));
}

Result<ArrayPtr> ToArray(std::span<const LooseValue> values) { return ToArray(values, nullptr); }

Result<ArrayPtr> ToArray(std::span<const LooseValue> values, const TypePtr& type) {
  Values pointers;
  pointers.reserve(values.size());
  for (const LooseValue& value : values) pointers.push_back(&value);
  return Build(pointers, type);
}

}  // namespace featurewell
