#pragma once

#include <cstddef>
#include <cstdint>

#include "offline/winners.h"

namespace featurewell {

/// How results get from the index's order to that of the label rows. After the positions come the
/// rows that have none, for want of a key or time.
///
/// Writing each result straight to its row would wait for main memory every time. So numbers go in
/// two steps: to the next free place in their row's stretch, and then, in cache, within it.
struct LabelOrder {
  static constexpr size_t kStretchRows = 32'768;

  explicit LabelOrder(const LabelIndex& labels);

  FlatArray<Claim> direct;
  FlatArray<Claim> staged;
  FlatArray<uint16_t> row_in_stretch;  ///< For each staged place.
};

}  // namespace featurewell
