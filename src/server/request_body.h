#pragma once

#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "clients/http.h"
#include "server/columns.h"

namespace featurewell::server {

/// One member of the JSON object that a route takes.
struct Parameter {
  enum class Shape : uint8_t {
    kText,
    kTime,
    kFlag,
    kInteger,
    kTexts,
    kNumbers,
    kFeatures,  ///< References, or projections.
    kTextsByName,
    kColumns,
  };

  std::string_view name;
  Shape shape;
  std::string_view description;
  bool is_required = false;
};

/// What a request says, as JSON, as Arrow streams or, for a GET, in its query. One that does not
/// fit its parameters is a `TypeError`, whose culprit is the parameter. For one thread.
class RequestBody {
 public:
  /// It takes the message's body. If `is_strict`, any other member is a mistake.
  static Result<RequestBody> Parse(http::Message& request, std::span<const Parameter> parameters,
                                   bool is_strict, int64_t most_rows);

  /// A member that is null counts as left out. What these give lasts as long as the body does.
  bool Has(std::string_view name) const { return !Find(name).is_null(); }
  std::string_view Text(std::string_view name) const;
  bool Flag(std::string_view name, bool otherwise = false) const;
  std::optional<int64_t> Integer(std::string_view name) const;
  Result<std::optional<Nanos>> Time(std::string_view name) const;
  std::vector<float> Numbers(std::string_view name) const;
  StringMap TextsByName(std::string_view name) const;

  /// An element that is no string comes as its JSON.
  std::vector<std::string_view> Texts(std::string_view name);

  /// `declared` is for a write. There, as in pandas, a column may also be one value for all rows,
  /// or an object from the rows' names to values.
  Result<EntityRows> Columns(std::string_view name, const DeclaredTypes* declared = nullptr);

 private:
  RequestBody() = default;

  Status Check(std::span<const Parameter> parameters, bool is_strict) const;
  size_t PlaceOf(std::string_view name) const;
  const LooseValue& Find(std::string_view name) const;
  std::span<const LooseValue> Elements(std::string_view name) const;

  LooseValue::Entries members_;
  std::unique_ptr<char[]> memory_;
  std::list<std::string> spelled_;
  std::optional<EntityRows> arrow_columns_;
  int64_t most_rows_ = 0;
};

/// The decoded value of a name in the query of `target`.
std::optional<std::string> QueryValue(std::string_view target, std::string_view name);

}  // namespace featurewell::server
