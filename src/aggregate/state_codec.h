#pragma once

#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "aggregate/events.h"

// A state is stored as its fields in turn: numbers as they lie in memory, and bytes and vectors
// after their length.

namespace featurewell {

static_assert(std::endian::native == std::endian::little);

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
  void Put(const StoredAsItLies auto& field) {
    bytes_.append(reinterpret_cast<const char*>(&field), sizeof(field));
  }
  void Put(std::string_view field) {
    Put(uint64_t{field.size()});
    bytes_.append(field);
  }
  template <typename T>
  void Put(const std::vector<T>& field) {
    Put(uint64_t{field.size()});
    for (const T& element : field) Put(element);
  }

  std::string bytes_;
};

/// Throws std::invalid_argument for bytes that end too soon. What it gives may point into them.
class StateDecoder {
 public:
  explicit StateDecoder(std::string_view bytes) : rest_(bytes) {}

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

  bool is_done() const { return rest_.empty(); }

  static void Require(bool holds) {
    if (!holds) throw std::invalid_argument("the stored state of an aggregation is damaged");
  }

 private:
  std::string_view Take(uint64_t size) {
    Require(size <= rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  void Get(StoredAsItLies auto& field) {
    Take(sizeof(field)).copy(reinterpret_cast<char*>(&field), sizeof(field));
  }
  void Get(std::string_view& field) { field = Take(Read<uint64_t>()); }
  template <typename T>
  void Get(std::vector<T>& field) {
    field.clear();
    for (auto left = Read<uint64_t>(); left > 0; --left) field.push_back(Read<T>());
  }

  std::string_view rest_;
};

}  // namespace featurewell
