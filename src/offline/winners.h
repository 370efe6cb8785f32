#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "offline/contest.h"
#include "offline/label_index.h"
#include "sources/reading.h"

namespace featurewell {

/// A label row that takes a winner. Claims are listed in their winners' order.
class Claim {
 public:
  Claim() = default;
  Claim(uint32_t label_row, bool is_last) : bits_((label_row << 1U) | uint32_t{is_last}) {}

  uint32_t label_row() const { return bits_ >> 1U; }

  /// One if the next claim is on the next winner, zero if it is on the same.
  uint32_t step() const { return bits_ & 1U; }

 private:
  uint32_t bits_ = 0;
};

/// The source rows that some label takes, each once and in reading order, and who takes which.
struct Winners {
  size_t label_rows = 0;
  std::shared_ptr<arrow::Buffer> has_winner;  ///< A bit for each label row.

  std::vector<PartRows> parts;
  std::vector<const Claim*> first_claims;  ///< For each of `parts`.

  /// What those point into. Reading `kPrefetchDistance` past the last claim is safe.
  FlatArray<uint32_t> rows;
  FlatArray<Claim> claims;
};

/// Lists the winners, given that each position's sequence is now its label's winner, or zero.
Winners ListWinners(const Contest& contest, const LabelIndex& labels, const Dataset& dataset);

}  // namespace featurewell
