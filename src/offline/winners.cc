#include "offline/winners.h"

#include <algorithm>
#include <array>

#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

// Winners are sorted by radix: first into blocks of consecutive source rows, then each block in
// cache. So time and memory follow the labels, however long the history is.
constexpr unsigned kBlockBits = 16;

struct Entry {
  uint32_t label_row;
  uint16_t place;  ///< Of the source row, in its block.
};

/// Block zero is for the labels without a winner, which spares the loops a branch.
size_t BlockOf(uint64_t sequence) { return (sequence + (1U << kBlockBits) - 1) >> kBlockBits; }

void SortByPlace(std::span<Entry> entries, std::vector<Entry>& scratch) {
  constexpr size_t kFewEntries = 64;
  if (entries.size() < kFewEntries) {
    std::ranges::sort(entries, {}, &Entry::place);
    return;
  }
  const auto by_byte = [](std::span<const Entry> from, Entry* to, unsigned shift) {
    std::array<uint32_t, 256> ends{};
    SortByKey(
        from.size(), ends, [=](size_t i) { return static_cast<uint8_t>(from[i].place >> shift); },
        [=](size_t i, uint32_t at) { to[at] = from[i]; });
  };
  scratch.resize(std::max(scratch.size(), entries.size()));
  by_byte(entries, scratch.data(), 0);
  by_byte(std::span(scratch).first(entries.size()), entries.data(), 8);
}

/// Cuts sorted blocks into the rows and claims of each part.
class Lister {
 public:
  Lister(const Dataset& dataset, Winners& winners)
      : dataset_(&dataset),
        winners_(&winners),
        row_(winners.rows.data()),
        claim_(winners.claims.data()) {}

  void AddBlock(int64_t first_row, std::span<const Entry> entries) {
    for (size_t i = 0; i < entries.size(); ++i) {
      const int64_t row = first_row + entries[i].place;
      if (row >= part_end_) [[unlikely]] {
        StartPartOf(row);
      }
      const bool is_last = i + 1 == entries.size() || entries[i + 1].place != entries[i].place;
      *claim_++ = Claim(entries[i].label_row, is_last);
      *row_ = static_cast<uint32_t>(row - part_begin_);
      row_ += static_cast<ptrdiff_t>(is_last);
    }
  }

  void FinishPart() {
    if (part_rows_ != nullptr) {
      winners_->parts.push_back({part_, std::span<const uint32_t>(part_rows_, row_)});
    }
  }

 private:
  void StartPartOf(int64_t row) {
    FinishPart();
    while (row >= dataset_->FirstRow(part_) + dataset_->PartRows(part_)) ++part_;
    part_begin_ = dataset_->FirstRow(part_);
    part_end_ = part_begin_ + dataset_->PartRows(part_);
    part_rows_ = row_;
    winners_->first_claims.push_back(claim_);
  }

  const Dataset* dataset_;
  Winners* winners_;
  uint32_t* row_;
  Claim* claim_;
  size_t part_ = 0;
  int64_t part_begin_ = 0;
  int64_t part_end_ = 0;
  uint32_t* part_rows_ = nullptr;
};

}  // namespace

Winners ListWinners(const Contest& contest, const LabelIndex& labels, const Dataset& dataset) {
  std::vector<uint32_t> ends(BlockOf(static_cast<uint64_t>(dataset.rows())) + 1);
  const FlatArray<Entry> entries(labels.size());
  SortByKey(
      labels.size(), ends, [&](size_t position) { return BlockOf(contest.SequenceAt(position)); },
      [&](size_t position, uint32_t at) {
        entries[at] = {labels.RowAt(position),
                       static_cast<uint16_t>(contest.SequenceAt(position) - 1)};
      });

  const size_t label_rows = labels.times().rows();
  const std::span<const Entry> matched = entries.subspan(ends[0]);
  const FlatArray<uint64_t> has_winner((label_rows + 63) / 64, Fill::kZeros);
  ReadAhead(
      matched.size(), [=](size_t i) { return matched[i].label_row; },
      [bits = has_winner.data()](size_t /*i*/, uint32_t row) {
        bits[row / 64] |= uint64_t{1} << (row % 64);
      });
  Winners winners{.label_rows = label_rows,
                  .has_winner = has_winner.buffer(),
                  .rows = FlatArray<uint32_t>(matched.size()),
                  .claims = FlatArray<Claim>(matched.size() + kPrefetchDistance, Fill::kZeros)};
  Lister lister(dataset, winners);
  std::vector<Entry> scratch;
  for (size_t block = 1; block < ends.size(); ++block) {
    const std::span<Entry> in_block =
        entries.subspan(ends[block - 1], ends[block] - ends[block - 1]);
    SortByPlace(in_block, scratch);
    lister.AddBlock(static_cast<int64_t>((block - 1) << kBlockBits), in_block);
  }
  lister.FinishPart();
  return winners;
}

}  // namespace featurewell
