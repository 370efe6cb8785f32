#include "offline/scatter.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/util/bit_util.h>

#include "offline/run_scatter.h"
#include "runtime/array_builders.h"
#include "sources/column_streams.h"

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
  ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t /*soon*/) {
    if (!arrow::bit_util::GetBit(validity, offset + i)) is_null[label] = 1;
  });
}

BufferPtr PackBits(std::span<const uint8_t> bytes) {
  return MakeBitmap(bytes.size(), [data = bytes.data()](size_t i) { return data[i]; });
}

/// The bytes of a value that can be placed as it comes; zero for types whose values must be held
/// until all are known.
int PlacedWidth(const arrow::DataType& type) {
  return arrow::is_primitive(type.id()) && type.byte_width() <= 8 ? std::max(type.byte_width(), 1)
                                                                  : 0;
}

/// Builds one feature's column from pieces that come in any order and from many threads.
class ColumnScatter {
 public:
  ColumnScatter(TypePtr type, const Winners& winners)
      : type_(std::move(type)),
        winners_(&winners),
        width_(PlacedWidth(*type_)),
        words_(winners.label_rows * static_cast<size_t>(width_), Fill::kZeros) {}

  /// Returns the first claim of the next piece.
  const Claim* Add(const ClaimedPiece& piece) {
    if (piece.values->null_count() > 0 && piece.values->null_bitmap()) {
      std::call_once(has_nulls_,
                     [&] { is_null_ = FlatArray<uint8_t>(winners_->label_rows, Fill::kZeros); });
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

  Result<arrow::ArrayVector> Finish(Execution& execution) {
    const size_t rows = winners_->label_rows;
    if (width_ > 0) {
      const BufferPtr validity = Validity();
      const BufferPtr data = type_->id() == arrow::Type::BOOL ? PackBits(words_) : words_.buffer();
      return arrow::ArrayVector{arrow::MakeArray(
          arrow::ArrayData::Make(type_, static_cast<int64_t>(rows), {validity, data}))};
    }
    if (!AreRuns(held_, *type_)) return FinishWithArrow();
    return ScatterRuns(held_, type_, rows, Validity(), execution);
  }

 private:
  template <typename Word>
  const Claim* AddWords(const ClaimedPiece& piece) const {
    const auto* values = piece.values->data()->GetValues<Word>(1);
    return ScatterWords(piece, reinterpret_cast<Word*>(words_.data()),
                        [values](size_t i) { return values[i]; });
  }

  BufferPtr Validity() const {
    if (is_null_.empty()) return winners_->has_winner;
    BufferPtr validity = PackBits(is_null_);
    const std::span<uint64_t> words = validity->mutable_span_as<uint64_t>();
    std::ranges::transform(
        words, winners_->has_winner->span_as<uint64_t>(), words.begin(),
        [](uint64_t is_null, uint64_t has_winner) { return has_winner & ~is_null; });
    return validity;
  }

  Result<arrow::ArrayVector> FinishWithArrow() const {
    // A label without a winner keeps the index zero, where a null goes.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr null, arrow::MakeArrayOfNull(type_, 1));
    arrow::ArrayVector values{null};
    const FlatArray<uint32_t> indices(winners_->label_rows, Fill::kZeros);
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

  TypePtr type_;
  const Winners* winners_;
  int width_;
  FlatArray<uint8_t> words_;
  std::once_flag has_nulls_;
  FlatArray<uint8_t> is_null_;
  std::mutex mutex_;
  std::vector<ClaimedPiece> held_;
};

Status Fetch(const Dataset& dataset, std::span<const WantedColumn> features, const Winners& winners,
             std::span<std::shared_ptr<arrow::ChunkedArray>*> targets, Execution& execution) {
  std::vector<std::unique_ptr<ColumnScatter>> columns;
  for (const WantedColumn& feature : features) {
    columns.push_back(std::make_unique<ColumnScatter>(feature.type, winners));
  }
  const auto scatter = [&](size_t part, size_t column, ColumnStream& pieces) {
    const Claim* claims = winners.first_claims[part];
    return ForEachPiece(
        pieces, [&](const ArrayPtr& values) { claims = columns[column]->Add({values, claims}); });
  };
  ARROW_RETURN_NOT_OK(ConsumeRows(dataset, winners.parts, features, scatter, execution));
  return execution.ParallelFor(features.size(), [&](size_t c) -> Status {
    ARROW_ASSIGN_OR_RAISE(auto arrays, std::exchange(columns[c], nullptr)->Finish(execution));
    *targets[c] = std::make_shared<arrow::ChunkedArray>(std::move(arrays), features[c].type);
    return Status::OK();
  });
}

}  // namespace

Result<arrow::ChunkedArrayVector> FetchFeatures(const Dataset& dataset,
                                                std::span<const WantedColumn> features,
                                                const Winners& winners, Execution& execution) {
  arrow::ChunkedArrayVector result(features.size());
  // Values that must be held go first, while the result is still small.
  for (const Lifetime lifetime : {Lifetime::kLong, Lifetime::kBrief}) {
    std::vector<WantedColumn> wanted;
    std::vector<std::shared_ptr<arrow::ChunkedArray>*> targets;
    for (size_t c = 0; c < features.size(); ++c) {
      if ((PlacedWidth(*features[c].type) > 0) != (lifetime == Lifetime::kBrief)) continue;
      wanted.push_back({features[c].name, features[c].type, lifetime});
      targets.push_back(&result[c]);
    }
    ARROW_RETURN_NOT_OK(Fetch(dataset, wanted, winners, targets, execution));
  }
  return result;
}

}  // namespace featurewell
