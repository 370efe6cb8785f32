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
  ResultWriter(size_t rows, bool is_list);

  /// Makes room for more rows that are one value.
  void AddRows(size_t count) {
    is_valid_.resize(is_valid_.size() + count);
    words_.resize(is_valid_.size());
  }

  /// A row that is one value, or null unless `is_valid`.
  void Scalar(int64_t word, bool is_valid = true) {
    words_[row_] = word;
    is_valid_[row_++] = Flag{is_valid};
  }
  void Scalar(double value, bool is_valid = true) {
    Scalar(std::bit_cast<int64_t>(value), is_valid);
  }
  void Scalar(std::string_view bytes, bool is_valid = true) { Scalar(Keep(bytes), is_valid); }

  /// A row that is a list: its elements, and then `EndList`.
  void Element(int64_t word) { words_.push_back(word); }
  void Element(double value) { Element(std::bit_cast<int64_t>(value)); }
  void Element(std::string_view bytes) { Element(Keep(bytes)); }
  void EndList() { list_ends_.push_back(static_cast<int32_t>(words_.size())); }

  /// Makes `Finish` fail.
  void Fail(std::string_view reason) { failure_ = reason; }

  std::span<int64_t> words() { return words_; }

  /// The values, or the lists of them, as `cells` decodes them.
  Result<ArrayPtr> Finish(const Cells& cells) &&;

 private:
  /// Unlike a write to a plain byte, a write to one of these cannot change any other variable.
  enum class Flag : uint8_t {};

  int64_t Keep(std::string_view bytes) { return std::ssize(bytes_.append(bytes)); }

  bool is_list_;
  uint32_t row_ = 0;
  std::vector<Flag> is_valid_;
  std::vector<int64_t> words_;  ///< The values or, for bytes, where each ends.
  std::string bytes_;
  std::vector<int32_t> list_ends_{0};
  std::string failure_;
};

}  // namespace featurewell
