#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace featurewell::expr {

inline bool StartsCharacter(char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) != 0x80U; }

inline int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, StartsCharacter);
}

/// The bytes of the first `characters` of `text`, or of all of it if it has fewer.
inline size_t BytesOfFirst(std::string_view text, int64_t characters) {
  size_t bytes = 0;
  for (; bytes < text.size(); ++bytes) {
    if (StartsCharacter(text[bytes]) && characters-- <= 0) break;
  }
  return bytes;
}

}  // namespace featurewell::expr
