#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>

// The pieces of stored formats: numbers as they lie in memory, varints, and bytes after their
// length.

namespace featurewell {

static_assert(std::endian::native == std::endian::little);

inline constexpr size_t kLongestVarint = 10;

constexpr uint64_t ZigZag(int64_t value) {
  return (static_cast<uint64_t>(value) << 1U) ^ (value < 0 ? ~uint64_t{0} : 0);
}
constexpr int64_t UnZigZag(uint64_t word) {
  return static_cast<int64_t>((word >> 1U) ^ (0 - (word & 1U)));
}

constexpr size_t VarintSize(uint64_t value) {
  return static_cast<size_t>(std::bit_width(value | 1U) + 6) / 7;
}

/// Returns the end of what it wrote.
inline char* WriteVarint(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) *out++ = static_cast<char>(value | 0x80U);
  *out++ = static_cast<char>(value);
  return out;
}

inline void AppendVarint(std::string& out, uint64_t value) {
  for (; value >= 0x80; value >>= 7U) out.push_back(static_cast<char>(value | 0x80U));
  out.push_back(static_cast<char>(value));
}

inline void AppendSized(std::string& out, std::string_view bytes) {
  AppendVarint(out, bytes.size());
  out.append(bytes);
}

template <typename Number>
void AppendFixed(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

/// In this form, numbers of one width order as their bytes do.
template <std::unsigned_integral Word>
void AppendBigEndian(std::string& out, Word value) {
  for (size_t left = sizeof(value); left-- > 0;) {
    out.push_back(static_cast<char>(value >> 8 * left));
  }
}

/// Throws std::invalid_argument for bytes that end too soon. What it gives points into them.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(std::string_view bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

  bool is_done() const { return next_ == end_; }
  std::string_view rest() const { return {next_, end_}; }

  std::string_view Take(uint64_t size) {
    Require(size <= static_cast<uint64_t>(end_ - next_));
    next_ += size;
    return {next_ - size, size};
  }

  template <typename Number>
  Number Fixed() {
    Number value{};
    std::memcpy(static_cast<void*>(&value), &*Take(sizeof(value)).begin(), sizeof(value));
    return value;
  }

  uint64_t Varint() {
    uint64_t byte = Fixed<uint8_t>();
    uint64_t value = byte & 0x7FU;
    for (uint64_t shift = 7; byte >= 0x80; shift += 7) {
      byte = Fixed<uint8_t>();
      value |= (byte & 0x7FU) << (shift % 64);
    }
    return value;
  }

  /// The same, for numbers whose length cannot be predicted: up to four bytes take no branch.
  uint64_t UnevenVarint() {
    if (end_ - next_ < 4) return Varint();
    uint32_t word = 0;
    std::memcpy(&word, next_, sizeof(word));
    const uint32_t last_bytes = ~word & 0x8080'8080U;
    if (last_bytes == 0) return Varint();
    next_ += (std::countr_zero(last_bytes) + 1) / 8;
    word &= last_bytes ^ (last_bytes - 1);
    return (word & 0x7FU) | ((word >> 1U) & 0x3F80U) | ((word >> 2U) & 0x1F'C000U) |
           ((word >> 3U) & 0xFE0'0000U);
  }

  std::string_view Sized() { return Take(Varint()); }

  static void Require(bool holds) {
    if (!holds) [[unlikely]] {
      Fail();
    }
  }

 private:
  [[noreturn, gnu::noinline]] static void Fail() {
    throw std::invalid_argument("stored bytes are damaged. Publish the view again.");
  }

  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace featurewell
