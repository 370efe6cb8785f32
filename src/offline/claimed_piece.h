#pragma once

#include <cstddef>
#include <cstdint>

#include "offline/winners.h"

namespace featurewell {

/// Consecutive winners' values, and the first claim on the first of them.
struct ClaimedPiece {
  ArrayPtr values;
  const Claim* claims = nullptr;
};

/// Calls `visit(label_row, index into the piece, a label row that comes soon)` for each claim, and
/// returns the first claim of the next piece.
template <typename Visit>
const Claim* ForEachClaim(const ClaimedPiece& piece, const Visit& visit) {
  const Claim* claim = piece.claims;
  for (size_t i = 0, size = static_cast<size_t>(piece.values->length()); i < size; ++claim) {
    const Claim current = *claim;
    visit(current.label_row(), i, claim[kPrefetchDistance].label_row());
    i += current.step();
  }
  return claim;
}

template <typename Word, typename ValueAt>
const Claim* ScatterWords(const ClaimedPiece& piece, Word* out, const ValueAt& value_at) {
  return ForEachClaim(piece, [=](uint32_t label, size_t i, uint32_t soon) {
    __builtin_prefetch(out + soon);
    out[label] = value_at(i);
  });
}

}  // namespace featurewell
