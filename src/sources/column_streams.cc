#include "sources/column_streams.h"

#include <algorithm>

#include <arrow/compute/api_vector.h>

#include "runtime/flat_array.h"

namespace featurewell {
namespace {

class FunctionStream : public ColumnStream {
 public:
  explicit FunctionStream(std::function<Result<ArrayPtr>()> next) : next_(std::move(next)) {}
  Result<ArrayPtr> Next() override { return next_(); }

 private:
  std::function<Result<ArrayPtr>()> next_;
};

Result<ArrayPtr> TakeRows(const ArrayPtr& piece, std::span<const uint32_t> rows, uint32_t first) {
  const auto count = static_cast<int64_t>(rows.size());
  if (rows.back() - rows.front() + 1 == count) return piece->Slice(rows.front() - first, count);
  const FlatArray<uint32_t> indices(rows.size());
  std::ranges::transform(rows, indices.begin(), [&](uint32_t row) { return row - first; });
  // Arrow cannot take from views or runs. A dictionary is cheaper to decode afterwards.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values,
                        piece->type_id() == arrow::Type::DICTIONARY ? piece : Decode(piece));
  return arrow::compute::Take(*values, arrow::UInt32Array(count, indices.buffer()));
}

}  // namespace

Rows RowCursor::Advance(int64_t count) {
  position_ += count;
  if (!rows_) return std::nullopt;
  const auto chosen = std::ranges::lower_bound(*rows_, position_) - rows_->begin();
  const std::span<const uint32_t> passed = rows_->first(static_cast<size_t>(chosen));
  rows_ = rows_->subspan(passed.size());
  return chosen == count ? std::nullopt : Rows(passed);
}

std::unique_ptr<ColumnStream> StreamFrom(std::function<Result<ArrayPtr>()> next) {
  return std::make_unique<FunctionStream>(std::move(next));
}

std::unique_ptr<ColumnStream> Select(std::unique_ptr<ColumnStream> all, Rows rows) {
  return StreamFrom([all = std::shared_ptr(std::move(all)),
                     cursor = RowCursor(rows)]() mutable -> Result<ArrayPtr> {
    while (!cursor.is_done()) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr piece, all->Next());
      if (!piece) break;
      const uint32_t first = cursor.position();
      const Rows chosen = cursor.Advance(piece->length());
      if (chosen && !chosen->empty()) return TakeRows(piece, *chosen, first);
      if (!chosen && piece->length() > 0) return piece;
    }
    return nullptr;
  });
}

std::unique_ptr<ColumnStream> Select(arrow::ArrayVector pieces, Rows rows) {
  auto all = StreamFrom([pieces = std::move(pieces), next = size_t{0}]() mutable {
    return next < pieces.size() ? std::move(pieces[next++]) : nullptr;
  });
  return Select(std::move(all), rows);
}

std::unique_ptr<ColumnStream> Repeat(ArrayPtr value, int64_t count) {
  return StreamFrom([value = std::move(value), count]() mutable -> Result<ArrayPtr> {
    constexpr int64_t kPieceRows = int64_t{64} * 1024;
    const int64_t rows = std::min(count, kPieceRows);
    count -= rows;
    if (rows == 0) return nullptr;
    if (value->IsNull(0)) return std::make_shared<arrow::NullArray>(rows);
    const FlatArray<int8_t> zeros(static_cast<size_t>(rows), Fill::kZeros);
    return std::make_shared<arrow::DictionaryArray>(
        arrow::dictionary(arrow::int8(), value->type()),
        std::make_shared<arrow::Int8Array>(rows, zeros.buffer()), value);
  });
}

}  // namespace featurewell
