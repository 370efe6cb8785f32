#include "offline/scatter.h"

#include <algorithm>
#include <limits>
#include <mutex>
#include <numeric>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/datum.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>

#include "runtime/array_builders.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// Consecutive winners' values, and the first claim on the first of them.
struct Piece {
  ArrayPtr values;
  const Claim* claims = nullptr;
};

/// Calls `visit(label_row, index into the piece, a label row that comes soon)` for each claim, and
/// returns the first claim of the next piece.
template <typename Visit>
const Claim* ForEachClaim(const Piece& piece, const Visit& visit) {
  const Claim* claim = piece.claims;
  for (size_t i = 0, size = static_cast<size_t>(piece.values->length()); i < size; ++claim) {
    const Claim current = *claim;
    visit(current.label_row(), i, claim[kPrefetchDistance].label_row());
    i += current.step();
  }
  return claim;
}

template <typename Word, typename ValueAt>
const Claim* ScatterWords(const Piece& piece, Word* out, const ValueAt& value_at) {
  return ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t soon) {
    __builtin_prefetch(out + soon);
    out[label] = value_at(i);
  });
}

// Bits go to a byte each, since two threads cannot write to one byte.

const Claim* ScatterFlags(const Piece& piece, uint8_t* out) {
  const uint8_t* bits = piece.values->data()->buffers[1]->data();
  const auto offset = static_cast<size_t>(piece.values->offset());
  return ScatterWords(piece, out,
                      [=](size_t i) { return arrow::bit_util::GetBit(bits, offset + i); });
}

void MarkNulls(const Piece& piece, uint8_t* is_null) {
  const uint8_t* validity = piece.values->null_bitmap_data();
  const auto offset = static_cast<size_t>(piece.values->offset());
  ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t /*soon*/) {
    if (!arrow::bit_util::GetBit(validity, offset + i)) is_null[label] = 1;
  });
}

BufferPtr PackBits(std::span<const uint8_t> bytes) {
  return MakeBitmap(bytes.size(), [data = bytes.data()](size_t i) { return data[i]; });
}

/// Strings, and lists of numbers without null elements such as embeddings, are both runs of bytes.
/// This lays them out in label order. `Offset` is the pieces' type of offset.
template <typename Offset>
class RunScatter {
 public:
  RunScatter(std::span<const Piece> pieces, TypePtr type, size_t label_rows)
      : pieces_(pieces),
        type_(std::move(type)),
        width_(is_list() ? static_cast<size_t>(type_->field(0)->type()->byte_width()) : 1),
        label_rows_(label_rows) {}

  Result<arrow::ArrayVector> Scatter(const BufferPtr& validity, Execution& execution) const {
    int64_t elements = 0;
    for (const Piece& piece : pieces_) {
      ForEachClaim(piece, [&, offsets = OffsetsOf(piece)](uint32_t, size_t i, uint32_t) {
        elements += offsets[i + 1] - offsets[i];
      });
    }
    if (elements <= std::numeric_limits<Offset>::max())
      return ScatterWith<Offset>(validity, execution);
    return ScatterWith<int64_t>(validity, execution);
  }

 private:
  bool is_list() const { return type_->num_fields() > 0; }
  static const Offset* OffsetsOf(const Piece& piece) {
    return piece.values->data()->GetValues<Offset>(1);
  }

  const uint8_t* BytesOf(const Piece& piece) const {
    const arrow::ArrayData& data = *piece.values->data();
    if (!is_list()) return data.GetValues<uint8_t>(2, 0);
    return data.child_data[0]->GetValues<uint8_t>(
        1, data.child_data[0]->offset * static_cast<int64_t>(width_));
  }

  template <typename Total>
  Result<arrow::ArrayVector> ScatterWith(const BufferPtr& validity, Execution& execution) const {
    const FlatArray<Total> starts(label_rows_ + 1, Fill::kZeros);
    ARROW_RETURN_NOT_OK(execution.ParallelFor(pieces_.size(), [&](size_t p) {
      ScatterWords(pieces_[p], starts.data() + 1, [offsets = OffsetsOf(pieces_[p])](size_t i) {
        return offsets[i + 1] - offsets[i];
      });
      return Status::OK();
    }));
    std::inclusive_scan(starts.begin(), starts.end(), starts.begin());
    const FlatArray<uint8_t> bytes(static_cast<size_t>(starts.back()) * width_);
    ARROW_RETURN_NOT_OK(execution.ParallelFor(pieces_.size(), [&](size_t p) {
      CopyRuns(pieces_[p], starts.data(), bytes.data());
      return Status::OK();
    }));
    if constexpr (std::is_same_v<Total, Offset>) {
      return arrow::ArrayVector{Assemble(validity, starts, bytes.buffer())};
    } else {
      return Split(validity, starts, bytes.buffer());
    }
  }

  template <typename Total>
  void CopyRuns(const Piece& piece, const Total* starts, uint8_t* to) const {
    const Offset* offsets = OffsetsOf(piece);
    const uint8_t* from = BytesOf(piece);
    const auto bytes = [width = width_](auto elements) {
      return static_cast<size_t>(elements) * width;
    };
    const Claim* halfway = piece.claims + (kPrefetchDistance / 2);
    ForEachClaim(piece, [&](uint32_t label, size_t i, uint32_t soon) {
      __builtin_prefetch(starts + soon);
      __builtin_prefetch(to + bytes(starts[(halfway++)->label_row()]));
      CopyBytes(to + bytes(starts[label]), from + bytes(offsets[i]),
                bytes(offsets[i + 1] - offsets[i]));
    });
  }

  ArrayPtr Assemble(const BufferPtr& validity, const FlatArray<Offset>& offsets,
                    const BufferPtr& bytes) const {
    auto data =
        arrow::ArrayData::Make(type_, std::ssize(offsets) - 1, {validity, offsets.buffer()});
    if (is_list()) {
      data->child_data = {
          arrow::ArrayData::Make(type_->field(0)->type(), offsets.back(), {nullptr, bytes})};
    } else {
      data->buffers.push_back(bytes);
    }
    return arrow::MakeArray(data);
  }

  /// Cuts more than 32-bit offsets can count into several arrays.
  Result<arrow::ArrayVector> Split(const BufferPtr& validity, std::span<const int64_t> starts,
                                   const BufferPtr& bytes) const {
    arrow::ArrayVector arrays;
    for (size_t first = 0; first < label_rows_;) {
      const std::span<const int64_t> rest = starts.subspan(first);
      const auto fitting =
          std::ranges::upper_bound(rest, rest[0] + std::numeric_limits<Offset>::max());
      const FlatArray<Offset> offsets(static_cast<size_t>(fitting - rest.begin()));
      std::transform(rest.begin(), fitting, offsets.begin(),
                     [&](int64_t start) { return static_cast<Offset>(start - rest[0]); });
      ARROW_ASSIGN_OR_RAISE(auto bits, arrow::internal::CopyBitmap(
                                           arrow::default_memory_pool(), validity->data(),
                                           static_cast<int64_t>(first), std::ssize(offsets) - 1));
      arrays.push_back(Assemble(bits, offsets,
                                arrow::SliceBuffer(bytes, rest[0] * static_cast<int64_t>(width_))));
      first += offsets.size() - 1;
    }
    return arrays;
  }

  std::span<const Piece> pieces_;
  TypePtr type_;
  size_t width_;
  size_t label_rows_;
};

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
  const Claim* Add(const Piece& piece) {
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
    if (!HoldsRuns()) return FinishWithArrow();
    const BufferPtr validity = Validity();
    if (arrow::offset_bit_width(type_->id()) == 32)
      return RunScatter<int32_t>(held_, type_, rows).Scatter(validity, execution);
    return RunScatter<int64_t>(held_, type_, rows).Scatter(validity, execution);
  }

 private:
  template <typename Word>
  const Claim* AddWords(const Piece& piece) const {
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

  bool HoldsRuns() const {
    const arrow::Type::type id = type_->id();
    if (id != arrow::Type::LIST && id != arrow::Type::LARGE_LIST)
      return arrow::is_base_binary_like(id);
    return arrow::is_numeric(type_->field(0)->type()->id()) &&
           std::ranges::none_of(held_, [](const Piece& piece) {
             return piece.values->data()->child_data[0]->GetNullCount() > 0;
           });
  }

  Result<arrow::ArrayVector> FinishWithArrow() const {
    // A label without a winner keeps the index zero, where a null goes.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr null, arrow::MakeArrayOfNull(type_, 1));
    arrow::ArrayVector values{null};
    const FlatArray<uint32_t> indices(winners_->label_rows, Fill::kZeros);
    size_t first = 1;
    for (const Piece& piece : held_) {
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
  std::vector<Piece> held_;
};

Status Fetch(const Dataset& dataset, std::span<const WantedColumn> features, const Winners& winners,
             std::span<std::shared_ptr<arrow::ChunkedArray>*> targets, Execution& execution) {
  std::vector<std::unique_ptr<ColumnScatter>> columns;
  for (const WantedColumn& feature : features)
    columns.push_back(std::make_unique<ColumnScatter>(feature.type, winners));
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
