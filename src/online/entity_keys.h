#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/arrays.h"

namespace featurewell {

/// Keys in the form in which stores hold them, and their hashes. An integer has one form whatever
/// its width, and so has a time whatever its unit. No key starts with another of the same view.
class EntityKeys {
 public:
  /// Stands for a row with a null among its keys.
  static constexpr uint32_t kNone = ~uint32_t{0};

  /// `columns` have passed `AsKeyOf`. With none, every row has the one empty key.
  static Result<EntityKeys> Encode(const arrow::ArrayVector& columns, size_t rows);

  size_t size() const { return hashes_.size(); }
  std::string_view operator[](size_t i) const {
    return {bytes_.data() + ends_[i], ends_[i + 1] - ends_[i]};
  }
  uint64_t HashAt(size_t i) const { return hashes_[i]; }
  bool IsNull(size_t i) const { return !is_null_.empty() && is_null_[i] != 0; }

  void Add(std::string_view key, bool is_null = false);

  /// Keeps one of each key that is not null, and returns where each row's key now is.
  std::vector<uint32_t> KeepDistinct();

 private:
  std::string bytes_;
  std::vector<size_t> ends_{0};
  std::vector<uint64_t> hashes_;
  std::vector<uint8_t> is_null_;  ///< Empty if none is.
};

/// Checks that `values` can be keys of a column stored as `stored`. Text is parsed where that is an
/// integer or a time, since that is how requests often carry them.
Result<ArrayPtr> AsKeyOf(const ArrayPtr& values, const TypePtr& stored, std::string_view name);

}  // namespace featurewell
