#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include <arrow/buffer.h>

#include "online/store.h"

namespace featurewell {

/// A segment in a file that is mapped into memory: a header, where each bucket starts, and the
/// buckets. It stays readable after the file is removed. Safe from many threads.
class SegmentFile {
 public:
  static Result<std::unique_ptr<SegmentWriter>> Write(const std::filesystem::path& path,
                                                      const Segment& segment);

  /// Gives `Missing()` if there is no such file.
  static Result<std::shared_ptr<const SegmentFile>> Open(const std::filesystem::path& path,
                                                         const Segment& segment);

  /// Throws std::invalid_argument if the file is damaged.
  std::string_view Bucket(uint64_t index) const {
    const uint64_t first = starts_[index];
    const uint64_t end = starts_[index + 1];
    ByteReader::Require(first <= end && end <= bytes_.size());
    return {bytes_.data() + first, end - first};
  }

  /// What `Bucket` reads first, for prefetching.
  const void* StartOf(uint64_t index) const { return &starts_[index]; }

 private:
  std::shared_ptr<arrow::Buffer> mapping_;
  std::string_view bytes_;
  std::span<const uint64_t> starts_;
};

}  // namespace featurewell
