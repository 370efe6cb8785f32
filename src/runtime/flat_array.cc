#include "runtime/flat_array.h"

#include <sys/mman.h>

#include <cstring>
#include <new>

namespace featurewell {
namespace {

constexpr size_t kHugePage = size_t{2} << 20U;

class MappedBuffer : public arrow::MutableBuffer {
 public:
  explicit MappedBuffer(size_t bytes)
      : MutableBuffer(nullptr, static_cast<int64_t>(bytes)),
        // Room to start on a huge page's boundary; what is never touched costs nothing.
        mapped_bytes_(bytes + (2 * kHugePage)),
        mapping_(mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
                      -1, 0)) {
    if (mapping_ == MAP_FAILED) throw std::bad_alloc();
    void* start = mapping_;
    size_t room = mapped_bytes_;
    data_ = static_cast<uint8_t*>(std::align(kHugePage, bytes, start, room));
    // The last huge page is worth having if at least half of it is used.
    madvise(start, (bytes + (kHugePage / 2)) / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
  ~MappedBuffer() override { munmap(mapping_, mapped_bytes_); }
  MappedBuffer(const MappedBuffer&) = delete;
  MappedBuffer& operator=(const MappedBuffer&) = delete;

 private:
  size_t mapped_bytes_;
  void* mapping_;
};

}  // namespace

std::shared_ptr<arrow::Buffer> AllocateFlat(size_t bytes, Fill fill) {
  if (bytes >= kHugePage) return std::make_shared<MappedBuffer>(bytes);
  auto buffer = arrow::AllocateBuffer(static_cast<int64_t>(bytes));
  if (!buffer.ok()) throw std::bad_alloc();
  if (fill == Fill::kZeros) std::memset((*buffer)->mutable_data(), 0, bytes);
  return buffer.MoveValueUnsafe();
}

}  // namespace featurewell
