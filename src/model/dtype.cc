#include "model/dtype.h"

#include <algorithm>
#include <string_view>

#include <arrow/extension/uuid.h>

#include "model/time.h"

namespace featurewell {
namespace {

using arrow::Type;

constexpr std::string_view kUnnamed = "Invalid";

struct ScalarType {
  std::string name;
  TypePtr canonical;
  /// The stored types that infer to this one, where it is the first to list them.
  std::vector<Type::type> stored_as;
  bool keeps_stored_type = false;
};

const std::vector<ScalarType>& ScalarTypes() {
  const auto map = [] { return arrow::map(arrow::utf8(), arrow::utf8()); };
  const auto time = [] { return arrow::timestamp(TimeUnit::MICRO, "UTC"); };
  static const std::vector<ScalarType> types{
      {"Bool", arrow::boolean(), {Type::BOOL}},
      {"Int8", arrow::int8(), {Type::INT8}},
      {"Int16", arrow::int16(), {Type::INT16}},
      {"Int32", arrow::int32(), {Type::INT32}},
      {"Int64", arrow::int64(), {Type::INT64}},
      {"UInt8", arrow::uint8(), {Type::UINT8}},
      {"UInt16", arrow::uint16(), {Type::UINT16}},
      {"UInt32", arrow::uint32(), {Type::UINT32}},
      {"UInt64", arrow::uint64(), {Type::UINT64}},
      {"Float16", arrow::float16(), {Type::HALF_FLOAT}},
      {"Float32", arrow::float32(), {Type::FLOAT}},
      {"Float64", arrow::float64(), {Type::DOUBLE}},
      {"String", arrow::utf8(), {Type::STRING, Type::LARGE_STRING}},
      {"Bytes", arrow::binary(), {Type::BINARY, Type::LARGE_BINARY, Type::FIXED_SIZE_BINARY}},
      {"PdfBytes", arrow::binary(), {}},
      {"ImageBytes", arrow::binary(), {}},
      {"Uuid", arrow::utf8(), {}},
      {"TimeUuid", arrow::utf8(), {}},
      {"Date", arrow::date32(), {Type::DATE32, Type::DATE64}},
      {"UnixTimestamp", time(), {Type::TIMESTAMP}, true},
      {"ZonedTimestamp", time(), {Type::TIMESTAMP}, true},
      {"Time", arrow::time64(TimeUnit::MICRO), {Type::TIME32, Type::TIME64}, true},
      {"Duration", arrow::duration(TimeUnit::MICRO), {Type::DURATION}, true},
      {"Decimal",
       arrow::utf8(),
       {Type::DECIMAL32, Type::DECIMAL64, Type::DECIMAL128, Type::DECIMAL256},
       true},
      // pandas and JSON readers store dictionaries as structs, and Feast stores them as JSON text.
      {"Map", map(), {Type::MAP, Type::STRUCT, Type::STRING, Type::LARGE_STRING}, true},
      {"ScalarMap", map(), {Type::MAP}, true},
      {"Json", arrow::large_utf8(), {Type::STRUCT, Type::MAP, Type::LIST, Type::LARGE_LIST}, true},
  };
  return types;
}

const ScalarType* FindScalar(std::string_view name) {
  const auto found = std::ranges::find(ScalarTypes(), name, &ScalarType::name);
  return found == ScalarTypes().end() ? nullptr : &*found;
}

bool IsStoredAs(const ScalarType& scalar, Type::type id) {
  return std::ranges::find(scalar.stored_as, id) != scalar.stored_as.end();
}

}  // namespace

Status Validate(const DType& dtype) {
  const size_t children = dtype.children.size();
  const bool is_known = IsCollection(dtype) ? children == 1
                        : dtype.name == "Struct"
                            ? children == dtype.member_names.size()
                            : dtype.name == kUnnamed || FindScalar(dtype.name) != nullptr;
  if (!is_known) {
    return Error(ErrorKind::kDefinition, Quote(dtype.name),
                 " is not a type. Use one from featurewell.types.");
  }
  for (const DType& child : dtype.children) ARROW_RETURN_NOT_OK(Validate(child));
  return Status::OK();
}

std::string ToString(const DType& dtype) {
  std::string inner;
  for (size_t i = 0; i < dtype.children.size(); ++i) {
    if (i > 0) inner += ", ";
    if (i < dtype.member_names.size()) inner += dtype.member_names[i] + ": ";
    inner += ToString(dtype.children[i]);
  }
  return inner.empty() ? dtype.name : Concat(dtype.name, "(", inner, ")");
}

DType InferDType(const TypePtr& stored) {
  const TypePtr type = PlainType(stored);
  if (type->id() == Type::EXTENSION) {
    if (type->Equals(*arrow::extension::uuid())) return {.name = "Uuid"};
    return InferDType(static_cast<const arrow::ExtensionType&>(*type).storage_type());
  }
  if (type->id() == Type::STRUCT) {
    DType dtype{.name = "Struct"};
    for (const auto& member : type->fields()) {
      dtype.children.push_back(InferDType(member->type()));
      dtype.member_names.push_back(member->name());
    }
    return dtype;
  }
  if (type->id() != Type::MAP &&
      (arrow::is_list_like(type->id()) || arrow::is_list_view(type->id()))) {
    return {.name = "Array", .children = {InferDType(type->field(0)->type())}};
  }
  for (const ScalarType& scalar : ScalarTypes()) {
    if (IsStoredAs(scalar, type->id())) return {.name = scalar.name};
  }
  return {.name = std::string(kUnnamed)};
}

TypePtr ResolveType(const DType& dtype, const TypePtr& stored) {
  TypePtr type = PlainType(stored);
  if (IsCollection(dtype)) {
    const TypePtr element = type->num_fields() == 1 ? type->field(0)->type() : arrow::null();
    return arrow::list(ResolveType(dtype.children[0], element));
  }
  if (dtype.name == "Struct") {
    arrow::FieldVector members;
    for (size_t i = 0; i < dtype.children.size(); ++i) {
      const std::string& name = dtype.member_names[i];
      const auto found = std::ranges::find(type->fields(), name, &arrow::Field::name);
      const TypePtr member = found == type->fields().end() ? arrow::null() : (*found)->type();
      members.push_back(arrow::field(name, ResolveType(dtype.children[i], member)));
    }
    return arrow::struct_(members);
  }
  const ScalarType* scalar = FindScalar(dtype.name);
  if (scalar == nullptr || (scalar->keeps_stored_type && IsStoredAs(*scalar, type->id()))) {
    return type;
  }
  // Feast's convention: a number declared as a timestamp counts seconds.
  if (scalar->canonical->id() == Type::TIMESTAMP && arrow::is_numeric(type->id())) {
    return arrow::timestamp(TimeUnit::SECOND, "UTC");
  }
  return scalar->canonical;
}

}  // namespace featurewell
