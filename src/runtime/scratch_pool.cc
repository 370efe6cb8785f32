#include "runtime/scratch_pool.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>

#include <arrow/memory_pool.h>

namespace featurewell {
namespace {

/// Aligns within a plain block, and notes just before the result where the block starts.
class HeapPool : public arrow::ProxyMemoryPool {
 public:
  HeapPool() : ProxyMemoryPool(arrow::system_memory_pool()) {
    // glibc keeps twice the largest block that it has seen freed. Below a few megabytes, it gives
    // each column's buffers back to the system and faults them in again for the next.
    const auto large_block = std::make_unique_for_overwrite<uint8_t[]>(size_t{4} << 20U);
    asm volatile("" : : "r"(large_block.get()));  // Or the block would be optimised away.
  }

  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    auto* block =
        new (std::nothrow) uint8_t[static_cast<size_t>(size + alignment) + sizeof(uint8_t*)];
    if (block == nullptr) return arrow::Status::OutOfMemory("cannot allocate ", size, " bytes");
    void* start = block + sizeof(uint8_t*);
    auto room = static_cast<size_t>(size + alignment);
    *out = static_cast<uint8_t*>(
        std::align(static_cast<size_t>(alignment), static_cast<size_t>(size), start, room));
    std::memcpy(*out - sizeof(uint8_t*), static_cast<void*>(&block), sizeof(uint8_t*));
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment,
                           uint8_t** buffer) override {
    uint8_t* old = *buffer;
    ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, buffer));
    std::memcpy(*buffer, old, static_cast<size_t>(std::min(old_size, new_size)));
    Free(old, old_size, alignment);
    return arrow::Status::OK();
  }

  void Free(uint8_t* buffer, int64_t /*size*/, int64_t /*alignment*/) override {
    uint8_t* block = nullptr;
    std::memcpy(static_cast<void*>(&block), buffer - sizeof(uint8_t*), sizeof(uint8_t*));
    delete[] block;
  }
};

}  // namespace

arrow::MemoryPool* ScratchPool() {
  static HeapPool pool;
  return &pool;
}

}  // namespace featurewell
