#include "offline/column_types.h"

#include <utility>

#include "model/conform.h"
#include "model/keys.h"

namespace featurewell {

Result<ColumnInfo> KeyType(const Field& key, const Dataset& dataset, Execution& execution) {
  ARROW_RETURN_NOT_OK(dataset.RequireEverywhere(key.name));
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, dataset.Stored(key.name));
  if (key.inferred || key.dtype.name.empty()) {
    ARROW_ASSIGN_OR_RAISE(info, dataset.Describe(key.name, execution));
    // Text such as "12.0" is parsed straight to an integer, never rounded on the way.
    if (info.is_untyped && arrow::is_floating(info.type->id())) info.type = arrow::int64();
    if (CommonKeyEncoding(info.type, info.type)) return info;
    return Error(ErrorKind::kSchema, "the key ", Quote(key.name), " is ", *info.type, " in ",
                 Quote(dataset.name()),
                 ". Use an integer, string, bytes, boolean, date or timestamp.");
  }
  const TypePtr declared = ResolveType(key.dtype, info.type);
  if (info.is_untyped) return ColumnInfo{declared};
  if (CommonKeyEncoding(declared, info.type)) return info;
  return Error(ErrorKind::kSchema, "the key ", Quote(key.name), " is declared as ",
               ToString(key.dtype), " but is ", *info.type, " in ", Quote(dataset.name()),
               ". Correct the declaration or the data.");
}

Result<TypePtr> FeatureType(const Field& feature, const Dataset& dataset, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, dataset.Stored(feature.name));
  TypePtr type = ResolveType(feature.dtype, info.type);
  if (feature.inferred || (info.is_untyped && type->id() == arrow::Type::TIMESTAMP)) {
    ARROW_ASSIGN_OR_RAISE(info, dataset.Describe(feature.name, execution));
    // An inferred type only names the stored one, which may say more: a width, a fixed length.
    const bool is_unchanged = feature.inferred && InferDType(info.type) == feature.dtype;
    type = is_unchanged ? PlainType(info.type) : ResolveType(feature.dtype, info.type);
  }
  if (info.is_untyped ? !arrow::is_nested(type->id()) : CanConform(info.type, type)) return type;
  return Error(ErrorKind::kSchema, "the feature ", Quote(feature.name), " is ",
               ToString(feature.dtype), " in the view but ", *info.type, " in ",
               Quote(dataset.name()), ". Correct the view's schema and apply it again.");
}

ColumnTyper TyperOf(const FeatureView& view, const Dataset& dataset, Execution& execution) {
  return [&](const std::string& name) -> Result<TypePtr> {
    const Field* feature = FindNamed(view.features, name);
    if (feature != nullptr && !feature->inferred && IsStored(view, name)) {
      return FeatureType(*feature, dataset, execution);
    }
    const Field* key = FindNamed(view.keys, name);
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, key != nullptr
                                                     ? KeyType(*key, dataset, execution)
                                                     : dataset.Describe(name, execution));
    ARROW_RETURN_NOT_OK(RequirePlainNumbers(name, info, dataset));
    return PlainType(info.type);
  };
}

Status RequirePlainNumbers(const std::string& name, const ColumnInfo& info,
                           const Dataset& dataset) {
  if (info.displayed_number.empty()) return Status::OK();
  return Error(ErrorKind::kData, "the column ", Quote(name), " of ", Quote(dataset.name()),
               " has numbers written like ", Quote(info.displayed_number),
               ". Save them like '-1234.5' or, if they are text, declare the feature as String.");
}

}  // namespace featurewell
