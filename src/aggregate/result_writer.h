#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "aggregate/cells.h"

namespace featurewell {

/// Builds the column of one aggregation's results, a row at a time.
class ResultWriter {
 public:
  explicit ResultWriter(size_t rows);

  /// A row that is one value, or null unless `is_valid`.
  template <typename Value>
  void Scalar(Value value, bool is_valid = true) {
    Element(value);
    is_valid_[row_++] = is_valid ? 1 : 0;
  }

  /// A row that is a list: its elements, and then `EndList`.
  void Element(int64_t word) { words_.push_back(word); }
  void Element(double value) { Element(std::bit_cast<int64_t>(value)); }
  void Element(std::string_view bytes) {
    bytes_.append(bytes);
    words_.push_back(std::ssize(bytes_));
  }
  void EndList() { list_ends_.push_back(static_cast<int32_t>(words_.size())); }

  /// Makes `Finish` fail.
  void Fail(std::string_view reason) { failure_ = reason; }

  std::span<int64_t> words() { return words_; }

  /// The values, or the lists of them, as `cells` decodes them.
  Result<ArrayPtr> Finish(const Cells& cells, bool is_list) &&;

 private:
  size_t row_ = 0;
  std::vector<uint8_t> is_valid_;
  std::vector<int64_t> words_;  ///< The values or, for bytes, where each ends.
  std::string bytes_;
  std::vector<int32_t> list_ends_{0};
  std::string failure_;
};

}  // namespace featurewell
