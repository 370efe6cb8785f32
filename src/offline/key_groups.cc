#include "offline/key_groups.h"

#include <algorithm>
#include <array>

#include "runtime/array_builders.h"

namespace featurewell {

KeyGroups::KeyGroups(std::span<const KeyColumn> columns, std::span<uint32_t> groups) {
  if (columns.empty()) {
    std::ranges::fill(groups, keyless_group_);
    return;
  }
  columns_.push_back(KeyTable::Build(columns[0].pieces, columns[0].encoding, groups));
  for (size_t c = 1; c < columns.size(); ++c) {
    const FlatArray<uint32_t> ids(groups.size());
    columns_.push_back(KeyTable::Build(columns[c].pieces, columns[c].encoding, ids));
    const FlatArray<int64_t> pairs(groups.size());
    Pair(c, groups, ids.data(), pairs.data());
    const auto validity = MakeBitmap(
        groups.size(), [&](size_t row) { return groups[row] != kNoKey && ids[row] != kNoKey; });
    const auto array = std::make_shared<arrow::Int64Array>(groups.size(), pairs.buffer(), validity);
    pairs_.push_back(KeyTable::Build({array}, KeyEncoding::kWord, groups));
  }
}

uint32_t KeyGroups::size() const {
  if (!pairs_.empty()) return pairs_.back()->size();
  return columns_.empty() ? 1 : columns_.front()->size();
}

void KeyGroups::Rename(std::span<const uint32_t> names) {
  if (columns_.empty()) {
    keyless_group_ = names[keyless_group_];
  } else {
    (pairs_.empty() ? columns_ : pairs_).back()->Rename(names);
  }
}

void KeyGroups::Find(std::span<const ArrayPtr> keys, size_t first,
                     std::span<uint32_t> groups) const {
  if (columns_.empty()) {
    std::ranges::fill(groups, keyless_group_);
    return;
  }
  columns_[0]->Find(*keys[0]->data(), first, groups);
  for (size_t c = 1; c < columns_.size(); ++c) {
    std::array<uint32_t, kBatchSize> ids;
    std::array<int64_t, kBatchSize> pairs;
    columns_[c]->Find(*keys[c]->data(), first, std::span(ids).first(groups.size()));
    Pair(c, groups, ids.data(), pairs.data());
    const arrow::ArrayData array(arrow::int64(), static_cast<int64_t>(groups.size()),
                                 {nullptr, arrow::Buffer::Wrap(pairs.data(), groups.size())});
    pairs_[c - 1]->Find(array, 0, groups);
  }
}

void KeyGroups::Pair(size_t column, std::span<const uint32_t> groups, const uint32_t* ids,
                     int64_t* pairs) const {
  const int64_t stride = int64_t{columns_[column]->size()} + 1;
  for (size_t i = 0; i < groups.size(); ++i) pairs[i] = (groups[i] * stride) + ids[i];
}

}  // namespace featurewell
