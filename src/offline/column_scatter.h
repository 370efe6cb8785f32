#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "offline/claimed_piece.h"
#include "offline/label_order.h"

namespace featurewell {

/// The bytes of a value that can be placed as it comes; zero for types whose values must be held
/// until all are known.
int PlacedWidth(const arrow::DataType& type);

/// Builds one feature's column from pieces that come in any order and from many threads.
class ColumnScatter {
 public:
  /// `is_claimed` has a bit for each label row; the others are null.
  ColumnScatter(TypePtr type, size_t label_rows, std::shared_ptr<arrow::Buffer> is_claimed);

  /// Returns the first claim of the next piece. The claims must last until `Finish`.
  const Claim* Add(const ClaimedPiece& piece);

  /// Moves values that were placed by `LabelOrder::staged` claims on to their rows.
  void Unstage(const LabelOrder& order);

  Result<ColumnPtr> Finish(Execution& execution);

 private:
  template <typename Word>
  const Claim* AddWords(const ClaimedPiece& piece) const;
  std::shared_ptr<arrow::Buffer> Validity() const;
  Result<arrow::ArrayVector> FinishPieces(Execution& execution);
  Result<arrow::ArrayVector> FinishWithArrow() const;

  TypePtr type_;
  size_t label_rows_;
  std::shared_ptr<arrow::Buffer> is_claimed_;
  int width_;
  FlatArray<uint8_t> words_;
  std::once_flag has_nulls_;
  FlatArray<uint8_t> is_null_;
  std::mutex mutex_;
  std::vector<ClaimedPiece> held_;
};

}  // namespace featurewell
