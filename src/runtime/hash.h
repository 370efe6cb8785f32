#pragma once

#include <cstdint>
#include <string_view>

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

namespace featurewell {

/// Stored data depends on this function, so it may never change.
inline uint64_t HashBytes(std::string_view bytes, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace featurewell
