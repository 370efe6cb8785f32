#pragma once

#include <memory>
#include <span>
#include <vector>

#include "offline/key_table.h"

namespace featurewell {

struct KeyColumn {
  arrow::ArrayVector pieces;  ///< From `EncodeKeys`.
  KeyEncoding encoding{};
};

/// Numbers the distinct keys of any number of columns, from one. With no columns there is one
/// group.
///
/// Each column has its own table, and a further table numbers the pairs of (group so far, next
/// column's id). So every table is exact, and parts are never mixed up as they are when joined.
class KeyGroups {
 public:
  /// Writes the group of each row to `groups`: `kNoKey` where any column is null.
  KeyGroups(std::span<const KeyColumn> columns, std::span<uint32_t> groups);

  uint32_t size() const;
  const KeyTable& column(size_t index) const { return *columns_[index]; }

  /// As `KeyTable::Rename`.
  void Rename(std::span<const uint32_t> names);

  /// As `KeyTable::Find`, with one array for each column.
  void Find(std::span<const ArrayPtr> keys, size_t first, std::span<uint32_t> groups) const;

 private:
  /// Pairs each group so far with its id in `column`. A pair with no key is in no table.
  void Pair(size_t column, std::span<const uint32_t> groups, const uint32_t* ids,
            int64_t* pairs) const;

  std::vector<std::unique_ptr<KeyTable>> columns_;
  std::vector<std::unique_ptr<KeyTable>> pairs_;
  uint32_t keyless_group_ = 1;
};

}  // namespace featurewell
