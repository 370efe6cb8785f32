#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "aggregate/events.h"
#include "runtime/bytes.h"

// A state is stored as its fields in turn: integers as varints, other numbers as they lie in
// memory, and bytes and vectors after their length.

namespace featurewell {

template <typename T>
concept StoredAsItLies =
    std::is_arithmetic_v<T> || std::is_same_v<T, Nanos> || std::is_same_v<T, EventOrder>;

class StateEncoder {
 public:
  template <typename... Fields>
  void operator()(const Fields&... fields) {
    (Put(fields), ...);
  }

  std::string Finish() && { return std::move(bytes_); }

 private:
  void Put(const StoredAsItLies auto& field) { AppendFixed(bytes_, field); }
  void Put(int64_t field) { AppendVarint(bytes_, ZigZag(field)); }
  void Put(std::string_view field) { AppendSized(bytes_, field); }
  template <typename T>
  void Put(const std::vector<T>& field) {
    AppendVarint(bytes_, field.size());
    for (const T& element : field) Put(element);
  }

  std::string bytes_;
};

/// Throws std::invalid_argument for bytes that end too soon. What it gives may point into them.
class StateDecoder {
 public:
  explicit StateDecoder(std::string_view bytes) : bytes_(bytes) {}

  template <typename... Fields>
  void operator()(Fields&... fields) {
    (Get(fields), ...);
  }

  template <typename T>
  T Read() {
    T field{};
    Get(field);
    return field;
  }

  bool is_done() const { return bytes_.is_done(); }

 private:
  template <StoredAsItLies T>
  void Get(T& field) {
    field = bytes_.Fixed<T>();
  }
  void Get(int64_t& field) { field = UnZigZag(bytes_.Varint()); }
  void Get(std::string_view& field) { field = bytes_.Sized(); }
  template <typename T>
  void Get(std::vector<T>& field) {
    field.clear();
    for (uint64_t left = bytes_.Varint(); left > 0; --left) field.push_back(Read<T>());
  }

  ByteReader bytes_;
};

}  // namespace featurewell
