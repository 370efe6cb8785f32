#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "sources/data_file.h"

namespace featurewell {

/// Walks a selection of rows alongside the consecutive pieces of a part.
class RowCursor {
 public:
  explicit RowCursor(Rows rows) : rows_(rows) {}

  bool is_done() const { return rows_ && rows_->empty(); }

  /// The row at which the next piece starts.
  uint32_t position() const { return static_cast<uint32_t>(position_); }

  bool WantsAnyOfNext(int64_t count) const {
    return !rows_ || (!rows_->empty() && rows_->front() < position_ + count);
  }

  /// Passes the next `count` rows, and returns the chosen ones among them; none if all are chosen.
  Rows Advance(int64_t count);

 private:
  Rows rows_;
  int64_t position_ = 0;
};

template <typename Visit>
Status ForEachPiece(ColumnStream& stream, const Visit& visit) {
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr piece, stream.Next());
    if (!piece) return Status::OK();
    visit(piece);
  }
}

std::unique_ptr<ColumnStream> StreamFrom(std::function<Result<ArrayPtr>()> next);

/// The chosen `rows` of a stream that gives every row.
std::unique_ptr<ColumnStream> Select(std::unique_ptr<ColumnStream> all, Rows rows);

/// The chosen `rows` of a column in memory.
std::unique_ptr<ColumnStream> Select(arrow::ArrayVector pieces, Rows rows);

/// `count` rows of the one value in `value`.
std::unique_ptr<ColumnStream> Repeat(ArrayPtr value, int64_t count);

}  // namespace featurewell
