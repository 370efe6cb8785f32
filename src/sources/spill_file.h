#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <span>

#include <arrow/io/type_fwd.h>

#include "model/error.h"

namespace featurewell {

/// A nameless temporary file, made at the first write. Not even kill -9 leaves it behind.
/// Safe from many threads.
class SpillFile {
 public:
  /// Returns where the bytes begin.
  Result<int64_t> Append(std::span<const uint8_t> bytes);

  Status Read(int64_t offset, std::span<uint8_t> bytes) const;

 private:
  std::mutex mutex_;
  std::shared_ptr<arrow::io::OutputStream> writer_;
  std::shared_ptr<arrow::io::RandomAccessFile> reader_;
};

}  // namespace featurewell
