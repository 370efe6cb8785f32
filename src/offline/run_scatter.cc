#include "offline/run_scatter.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include <arrow/util/bitmap_ops.h>

#include "runtime/array_builders.h"

namespace featurewell {
namespace {

using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// `Offset` is the pieces' type of offset.
template <typename Offset>
class RunScatter {
 public:
  RunScatter(std::span<const ClaimedPiece> pieces, TypePtr type, size_t label_rows)
      : pieces_(pieces),
        type_(std::move(type)),
        width_(is_list() ? static_cast<size_t>(type_->field(0)->type()->byte_width()) : 1),
        label_rows_(label_rows) {}

  Result<arrow::ArrayVector> Scatter(const BufferPtr& validity, Execution& execution) const {
    int64_t elements = 0;
    for (const ClaimedPiece& piece : pieces_) {
      ForEachClaim(piece, [&, offsets = OffsetsOf(piece)](uint32_t, size_t i, uint32_t) {
        elements += offsets[i + 1] - offsets[i];
      });
    }
    if (elements <= std::numeric_limits<Offset>::max()) {
      return ScatterWith<Offset>(validity, execution);
    }
    return ScatterWith<int64_t>(validity, execution);
  }

 private:
  bool is_list() const { return type_->num_fields() > 0; }
  static const Offset* OffsetsOf(const ClaimedPiece& piece) {
    return piece.values->data()->GetValues<Offset>(1);
  }

  const uint8_t* BytesOf(const ClaimedPiece& piece) const {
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
  void CopyRuns(const ClaimedPiece& piece, const Total* starts, uint8_t* to) const {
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

  std::span<const ClaimedPiece> pieces_;
  TypePtr type_;
  size_t width_;
  size_t label_rows_;
};

}  // namespace

bool AreRuns(std::span<const ClaimedPiece> pieces, const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (id != arrow::Type::LIST && id != arrow::Type::LARGE_LIST) {
    return arrow::is_base_binary_like(id);
  }
  return arrow::is_numeric(type.field(0)->type()->id()) &&
         std::ranges::none_of(pieces, [](const ClaimedPiece& piece) {
           return piece.values->data()->child_data[0]->GetNullCount() > 0;
         });
}

Result<arrow::ArrayVector> ScatterRuns(std::span<const ClaimedPiece> pieces, const TypePtr& type,
                                       size_t label_rows,
                                       const std::shared_ptr<arrow::Buffer>& validity,
                                       Execution& execution) {
  if (arrow::offset_bit_width(type->id()) == 32) {
    return RunScatter<int32_t>(pieces, type, label_rows).Scatter(validity, execution);
  }
  return RunScatter<int64_t>(pieces, type, label_rows).Scatter(validity, execution);
}

}  // namespace featurewell
