#include "offline/column_scatter.h"

#include <algorithm>
#include <utility>

#include <arrow/chunked_array.h>
#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/util/bit_util.h>

#include "offline/run_scatter.h"
#include "runtime/array_builders.h"
#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

// Bits go to a byte each, since two threads cannot write to one byte.

const Claim* ScatterFlags(const ClaimedPiece& piece, uint8_t* out) {
  const uint8_t* bits = piece.values->data()->buffers[1]->data();
  const auto offset = static_cast<size_t>(piece.values->offset());
  return ScatterWords(piece, out,
                      [=](size_t i) { return arrow::bit_util::GetBit(bits, offset + i); });
}

void MarkNulls(const ClaimedPiece& piece, uint8_t* is_null) {
  const uint8_t* validity = piece.values->null_bitmap_data();
  const auto offset = static_cast<size_t>(piece.values->offset());
  // Few nulls are cheaper to test for, and many to write without a branch.
  if (piece.values->null_count() > piece.values->length() / 8) {
    ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t /*soon*/) {
      is_null[label] = arrow::bit_util::GetBit(validity, offset + i) ? 0 : 1;
    });
    return;
  }
  ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t /*soon*/) {
    if (!arrow::bit_util::GetBit(validity, offset + i)) is_null[label] = 1;
  });
}

template <typename Word>
void UnstageWords(std::span<uint8_t> bytes, const LabelOrder& order) {
  const size_t rows = bytes.size() / sizeof(Word);
  std::vector<Word> staged;
  for (size_t first = 0; first < rows; first += LabelOrder::kStretchRows) {
    Word* stretch = reinterpret_cast<Word*>(bytes.data()) + first;
    staged.assign(stretch, stretch + std::min(LabelOrder::kStretchRows, rows - first));
    ReadAhead(
        staged.size(), [places = &order.row_in_stretch[first]](size_t i) { return places[i]; },
        [stretch, words = staged.data()](size_t i, uint16_t row) { stretch[row] = words[i]; });
  }
}

}  // namespace

int PlacedWidth(const arrow::DataType& type) {
  return arrow::is_primitive(type.id()) && type.byte_width() <= 8 ? std::max(type.byte_width(), 1)
                                                                  : 0;
}

ColumnScatter::ColumnScatter(TypePtr type, size_t label_rows, BufferPtr is_claimed)
    : type_(std::move(type)),
      label_rows_(label_rows),
      is_claimed_(std::move(is_claimed)),
      width_(PlacedWidth(*type_)),
      words_(label_rows * static_cast<size_t>(width_), Fill::kZeros) {}

void ColumnScatter::Unstage(const LabelOrder& order) {
  UnstageWords<uint8_t>(is_null_, order);
  if (width_ == 1) UnstageWords<uint8_t>(words_, order);
  if (width_ == 2) UnstageWords<uint16_t>(words_, order);
  if (width_ == 4) UnstageWords<uint32_t>(words_, order);
  if (width_ == 8) UnstageWords<uint64_t>(words_, order);
}

Result<ColumnPtr> ColumnScatter::Finish(Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(auto pieces, FinishPieces(execution));
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), type_);
}

const Claim* ColumnScatter::Add(const ClaimedPiece& piece) {
  if (piece.values->null_count() > 0 && piece.values->null_bitmap()) {
    std::call_once(has_nulls_, [&] { is_null_ = FlatArray<uint8_t>(label_rows_, Fill::kZeros); });
    MarkNulls(piece, is_null_.data());
  }
  if (type_->id() == arrow::Type::BOOL) return ScatterFlags(piece, words_.data());
  if (width_ == 1) return AddWords<uint8_t>(piece);
  if (width_ == 2) return AddWords<uint16_t>(piece);
  if (width_ == 4) return AddWords<uint32_t>(piece);
  if (width_ == 8) return AddWords<uint64_t>(piece);
  const Claim* next = ForEachClaim(piece, [](uint32_t, size_t, uint32_t) {});
  const std::scoped_lock lock(mutex_);
  held_.push_back(piece);
  return next;
}

Result<arrow::ArrayVector> ColumnScatter::FinishPieces(Execution& execution) {
  const size_t rows = label_rows_;
  if (width_ > 0) {
    const BufferPtr validity = Validity();
    const BufferPtr data = type_->id() == arrow::Type::BOOL ? PackBits(words_) : words_.buffer();
    return arrow::ArrayVector{arrow::MakeArray(
        arrow::ArrayData::Make(type_, static_cast<int64_t>(rows), {validity, data}))};
  }
  if (!AreRuns(held_, *type_)) return FinishWithArrow();
  return ScatterRuns(held_, type_, rows, Validity(), execution);
}

template <typename Word>
const Claim* ColumnScatter::AddWords(const ClaimedPiece& piece) const {
  const auto* values = piece.values->data()->GetValues<Word>(1);
  return ScatterWords(piece, reinterpret_cast<Word*>(words_.data()),
                      [values](size_t i) { return values[i]; });
}

BufferPtr ColumnScatter::Validity() const {
  if (is_null_.empty()) return is_claimed_;
  BufferPtr validity = PackBits(is_null_);
  const std::span<uint64_t> words = validity->mutable_span_as<uint64_t>();
  std::ranges::transform(
      words, is_claimed_->span_as<uint64_t>(), words.begin(),
      [](uint64_t is_null, uint64_t is_claimed) { return is_claimed & ~is_null; });
  return validity;
}

Result<arrow::ArrayVector> ColumnScatter::FinishWithArrow() const {
  // A label without a winner keeps the index zero, where a null goes.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr null, arrow::MakeArrayOfNull(type_, 1));
  arrow::ArrayVector values{null};
  const FlatArray<uint32_t> indices(label_rows_, Fill::kZeros);
  size_t first = 1;
  for (const ClaimedPiece& piece : held_) {
    ScatterWords(piece, indices.data(),
                 [first](size_t i) { return static_cast<uint32_t>(first + i); });
    values.push_back(piece.values);
    first += static_cast<size_t>(piece.values->length());
  }
  const ArrayPtr index_array =
      std::make_shared<arrow::UInt32Array>(indices.size(), indices.buffer());
  ARROW_ASSIGN_OR_RAISE(
      const arrow::Datum taken,
      arrow::compute::Take(std::make_shared<arrow::ChunkedArray>(std::move(values), type_),
                           index_array));
  return taken.chunks();
}

}  // namespace featurewell
