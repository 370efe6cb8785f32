#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "model/keys.h"

namespace featurewell {

/// The id of a null key, or of one that is not in the table. Real ids count from one.
inline constexpr uint32_t kNoKey = 0;

/// The most keys that one call finds. Within a batch, the waits for memory overlap.
inline constexpr size_t kBatchSize = 512;

/// Gives each distinct value of one column of `EncodeKeys` a small id. Safe from many threads.
class KeyTable {
 public:
  virtual ~KeyTable() = default;

  /// Builds the table of `pieces`, and writes the id of each of their rows to `ids`.
  static std::unique_ptr<KeyTable> Build(const arrow::ArrayVector& pieces, KeyEncoding encoding,
                                         std::span<uint32_t> ids);

  /// The number of keys.
  uint32_t size() const { return size_; }

  /// Writes the ids of the rows of `keys` from `first` on: at most `kBatchSize` of them.
  void Find(const arrow::ArrayData& keys, size_t first, std::span<uint32_t> ids) const;

  /// From now on `Find` gives `names[id]` for `id`. No name may be `kNoKey`, except its own.
  virtual void Rename(std::span<const uint32_t> names) = 0;

  /// Whether some key lies between the first and last of `bounds`. May go through the whole table.
  virtual bool HasKeyWithin(const arrow::ArrayData& bounds) const = 0;

 protected:
  /// As `Find`, but takes whatever lies under a null for a value.
  virtual void FindValues(const arrow::ArrayData& keys, size_t first,
                          std::span<uint32_t> ids) const = 0;

  /// Returns the id of one value, new or not.
  virtual uint32_t Insert(const arrow::ArrayData& keys, size_t row) = 0;

  uint32_t size_ = 0;
};

}  // namespace featurewell
