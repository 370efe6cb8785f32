#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include <arrow/buffer.h>

#include "runtime/flat_array.h"

namespace featurewell {

/// An Arrow bitmap whose bit `i` is `is_set(i)`, built a word at a time without branches.
template <typename IsSet>
std::shared_ptr<arrow::Buffer> MakeBitmap(size_t length, const IsSet& is_set) {
  constexpr size_t kBits = 64;
  const FlatArray<uint64_t> words((length + kBits - 1) / kBits);
  for (size_t first = 0; first < length; first += kBits) {
    const size_t count = std::min(kBits, length - first);
    uint64_t word = 0;
    for (size_t bit = 0; bit < count; ++bit) {
      word |= static_cast<uint64_t>(is_set(first + bit)) << bit;
    }
    words[first / kBits] = word;
  }
  return words.buffer();
}

/// Copies like memcpy, without a call for the short strings that most columns hold.
inline void CopyBytes(uint8_t* to, const uint8_t* from, size_t size) {
  const auto copy_ends = [&](size_t width) {
    std::memcpy(to, from, width);
    std::memcpy(to + size - width, from + size - width, width);
  };
  if (size > 16) {
    std::memcpy(to, from, size);
  } else if (size >= 8) {
    copy_ends(8);
  } else if (size >= 4) {
    copy_ends(4);
  } else if (size > 0) {
    copy_ends(1);
    to[size / 2] = from[size / 2];
  }
}

}  // namespace featurewell
