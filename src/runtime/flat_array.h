#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>

#include <arrow/buffer.h>

namespace featurewell {

enum class Fill : uint8_t { kAnything, kZeros };

/// Whether a small array is one of many that are held while others come and go. Left among those
/// on the heap, it would pin several times its own size.
enum class Lifetime : uint8_t { kBrief, kLong };

/// Memory for one array. A large one gets huge pages of its own: random access to it then misses
/// the TLB far less, and the system has it back the moment it is freed. Throws std::bad_alloc.
std::shared_ptr<arrow::Buffer> AllocateFlat(size_t bytes, Fill fill, Lifetime lifetime);

/// A fixed-size array of plain values that can become an Arrow buffer without a copy.
template <typename T>
class FlatArray : public std::span<T> {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  FlatArray() = default;
  explicit FlatArray(size_t size, Fill fill = Fill::kAnything)
      : FlatArray(size, fill, Lifetime::kBrief) {}
  FlatArray(size_t size, Lifetime lifetime) : FlatArray(size, Fill::kAnything, lifetime) {}

  const std::shared_ptr<arrow::Buffer>& buffer() const { return buffer_; }

 private:
  FlatArray(size_t size, Fill fill, Lifetime lifetime)
      : buffer_(AllocateFlat(size * sizeof(T), fill, lifetime)) {
    std::span<T>::operator=({buffer_->mutable_data_as<T>(), size});
  }

  std::shared_ptr<arrow::Buffer> buffer_;
};

/// How many elements ahead a loop asks for memory that it will touch at random.
inline constexpr size_t kPrefetchDistance = 24;

}  // namespace featurewell
