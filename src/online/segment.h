#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "runtime/bytes.h"

namespace featurewell {

/// Bytes that are written once, as numbered buckets. In a segment of entries, a key's hash says
/// which bucket has it. Every bucket is stored, even if empty, so a missing one means lost data.
struct Segment {
  uint64_t id = 0;
  uint64_t buckets = 0;
  int64_t entries = 0;
  int64_t bytes = 0;
  int64_t expires_at = 0;  ///< In seconds since the epoch; zero for never.

  /// It never decreases as the hash grows.
  uint64_t BucketOf(uint64_t hash) const {
    __extension__ using Wide = unsigned __int128;
    return static_cast<uint64_t>((Wide{hash} * buckets) >> 64U);
  }

  bool operator==(const Segment&) const = default;
};

inline void AppendEntry(std::string& bucket, std::string_view key, std::string_view value) {
  AppendSized(bucket, key);
  AppendSized(bucket, value);
}

/// Like memcmp, without a call for the few bytes of an integer key.
inline bool AreEqual(const char* one, const char* other, size_t size) {
  if (size > 4) return std::memcmp(one, other, size) == 0;
  const auto same = [=](size_t i) { return one[i] == other[i] ? 1U : 0U; };
  return size == 0 || (same(0) & same((size - 1) / 2) & same(size / 2) & same(size - 1)) != 0;
}

/// Empty if the bucket lacks the key. No value is empty.
inline std::string_view FindEntry(std::string_view bucket, std::string_view key) {
  for (ByteReader entries(bucket); !entries.is_done();) {
    const std::string_view other = entries.Sized();
    const std::string_view value = entries.Sized();
    if (other.size() == key.size() && AreEqual(other.begin(), key.begin(), key.size())) {
      return value;
    }
  }
  return {};
}

}  // namespace featurewell
