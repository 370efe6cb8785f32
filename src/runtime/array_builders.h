#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>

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

/// An Arrow bitmap of bytes that are each zero or one.
inline std::shared_ptr<arrow::Buffer> PackBits(std::span<const uint8_t> bytes) {
  const FlatArray<uint64_t> words((bytes.size() + 63) / 64, Fill::kZeros);
  auto* packed = reinterpret_cast<uint8_t*>(words.data());
  size_t i = 0;
  for (; i + 8 <= bytes.size(); i += 8) {
    uint64_t eight = 0;
    std::memcpy(&eight, &bytes[i], sizeof(eight));
    // The product has each byte's lowest bit in its top byte.
    packed[i / 8] = static_cast<uint8_t>((eight * 0x0102'0408'1020'4080) >> 56U);
  }
  for (; i < bytes.size(); ++i)
    packed[i / 8] |= static_cast<uint8_t>(uint32_t{bytes[i]} << (i % 8));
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
