#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "model/loose_value.h"

namespace featurewell::stream {

/// Reads Avro's binary encoding. libavro would drop the logical types, and with them the units of
/// times, and it allocates whatever length a message claims. Immutable; safe from many threads.
class AvroSchema {
 public:
  static Result<AvroSchema> Parse(std::string_view json);

  /// Fails unless `bytes` are exactly one value. That points into them, the schema and `texts`.
  Status Read(std::string_view bytes, LooseValue& into, std::deque<std::string>& texts) const;

 private:
  enum class Kind : uint8_t {
    kNull,
    kBoolean,
    kInteger,
    kFloat,
    kDouble,
    kBytes,
    kString,
    kFixed,
    kEnum,
    kRecord,
    kArray,
    kMap,
    kUnion,
    kDate,
    kTimestamp,
  };

  struct Node {
    Kind kind = Kind::kNull;
    std::vector<size_t> children;
    std::vector<std::string> names;  ///< Of fields or symbols.
    size_t size = 0;
    int32_t decimal_scale = -1;
    TimeUnit unit = TimeUnit::SECOND;
  };

  class Builder;
  class Reading;

  std::vector<Node> nodes_;  ///< The root is first.
};

}  // namespace featurewell::stream
