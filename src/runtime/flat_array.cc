#include "runtime/flat_array.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <new>
#include <utility>

namespace featurewell {
namespace {

constexpr size_t kHugePage = size_t{2} << 20U;

class MappedBuffer : public arrow::MutableBuffer {
 public:
  explicit MappedBuffer(size_t bytes)
      : MutableBuffer(nullptr, static_cast<int64_t>(bytes)),
        // Room to start on a huge page's boundary; what is never touched costs nothing.
        mapped_bytes_(bytes + kHugePage),
        mapping_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                      -1, 0)) {
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    void* start = mapping_;
    size_t room = mapped_bytes_;
    data_ = static_cast<uint8_t*>(std::align(kHugePage, bytes, start, room));
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  ~MappedBuffer() override { munmap(mapping_, mapped_bytes_); }
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;

 private:
  size_t mapped_bytes_;
  void* mapping_;
};

/// Arrow's allocator holds tens of megabytes in reserve for each thread; the C library's does not.
class HeapBuffer : public arrow::MutableBuffer {
 public:
  HeapBuffer(size_t bytes, Fill fill)
      : MutableBuffer(nullptr, static_cast<int64_t>(bytes)),
        block_(std::make_unique_for_overwrite<uint8_t[]>(bytes)) {
    if (fill == Fill::kZeros) std::memset(block_.get(), 0, bytes);
    data_ = block_.get();
  }

 private:
  std::unique_ptr<uint8_t[]> block_;
};

/// Cuts the array from a slab that goes back to the system when the last of its arrays is freed.
std::shared_ptr<arrow::Buffer> CutFromSlab(size_t bytes) {
  constexpr size_t kAlignment = 64;
  thread_local std::weak_ptr<MappedBuffer> current;
  thread_local size_t used = 0;
  std::shared_ptr<MappedBuffer> slab = current.lock();
  if (!slab || used + bytes > static_cast<size_t>(slab->size())) {
    // A slab that has filled up shows that there is enough data to use huge pages.
    current = slab =
        std::make_shared<MappedBuffer>(slab ? 2 * kHugePage : std::max(bytes, kHugePage / 4));
    used = 0;
  }
  const size_t start =
      std::exchange(used, used + ((bytes + kAlignment - 1) / kAlignment * kAlignment));
  return arrow::SliceMutableBuffer(slab, static_cast<int64_t>(start), static_cast<int64_t>(bytes));
}

}  // namespace

std::shared_ptr<arrow::Buffer> AllocateFlat(size_t bytes, Fill fill, Lifetime lifetime) {
  constexpr size_t kSmallestForSlab = 2048;
  if (bytes >= kHugePage) return std::make_shared<MappedBuffer>(bytes);
  if (lifetime == Lifetime::kLong && bytes >= kSmallestForSlab) return CutFromSlab(bytes);
  return std::make_shared<HeapBuffer>(bytes, fill);
}

}  // namespace featurewell
