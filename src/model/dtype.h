#pragma once

#include <string>
#include <vector>

#include "model/arrays.h"

namespace featurewell {

/// A feature's type as definitions spell it: `Int64`, `Array(Float32)`, `Struct(...)`.
struct DType {
  std::string name;                       ///< Empty while the type is still to be inferred.
  std::vector<DType> children;            ///< A list's element, or a struct's members.
  std::vector<std::string> member_names;  ///< For a struct, aligned with `children`.

  bool operator==(const DType&) const = default;
};

inline bool IsCollection(const DType& dtype) {
  return dtype.name == "Array" || dtype.name == "Set";
}

Status Validate(const DType& dtype);
std::string ToString(const DType& dtype);

/// The type that describes a column stored as `stored`; `Invalid` if there is none.
DType InferDType(const TypePtr& stored);

/// The Arrow type of a `dtype` feature whose column is stored as `stored`. Types that name a family
/// (`UnixTimestamp`, `Decimal`, `Map`) keep the stored unit, scale or members, so nothing is lost.
TypePtr ResolveType(const DType& dtype, const TypePtr& stored);

}  // namespace featurewell
