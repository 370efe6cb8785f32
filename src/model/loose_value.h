#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/arrays.h"
#include "model/time.h"

namespace featurewell {

/// One value as JSON or protobuf has it: with a kind of its own, and no type in common with the
/// rest of its column. It does not own its text.
struct LooseValue {
  /// Deeper ones are refused by whatever parses them.
  static constexpr int kDeepest = 32;

  struct Bytes {
    std::string_view bytes;
  };
  struct Time {
    int64_t ticks;
    TimeUnit unit = TimeUnit::SECOND;
  };
  struct Entry;
  using List = std::vector<LooseValue>;
  using Entries = std::vector<Entry>;

  bool is_null() const { return is.index() == 0; }

  /// Null if it is of another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&is);
  }

  /// An unsigned number is one that no int64 holds.
  std::variant<std::monostate, bool, int64_t, uint64_t, double, std::string_view, Bytes, Time, List,
               Entries>
      is;
};

struct LooseValue::Entry {
  LooseValue key;
  LooseValue item;
};

/// A string as it is, and anything else as JSON.
std::string AsText(const LooseValue& value);

/// The values in the one type that holds them all exactly; text, if their kinds differ. Entries
/// make a struct.
Result<ArrayPtr> ToArray(std::span<const LooseValue> values);

/// The values as `Conform` makes them of `type`. Entries can make a struct, a map or JSON text.
Result<ArrayPtr> ToArray(std::span<const LooseValue> values, const TypePtr& type);

}  // namespace featurewell
