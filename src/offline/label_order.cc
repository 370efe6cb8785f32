#include "offline/label_order.h"

#include <vector>

#include "runtime/counting_sort.h"

namespace featurewell {

LabelOrder::LabelOrder(const LabelIndex& labels)
    : direct(labels.times().rows() + kPrefetchDistance, Fill::kZeros),
      staged(direct.size(), Fill::kZeros),
      row_in_stretch(labels.times().rows()) {
  const size_t rows = row_in_stretch.size();
  for (size_t at = 0; at < labels.size(); ++at) direct[at] = {labels.RowAt(at), true};
  if (labels.size() < rows) {
    std::vector<bool> has_position(rows);
    for (size_t at = 0; at < labels.size(); ++at) has_position[labels.RowAt(at)] = true;
    size_t at = labels.size();
    for (uint32_t row = 0; row < rows; ++row) {
      if (!has_position[row]) direct[at++] = {row, true};
    }
  }
  std::vector<uint32_t> cursors;
  for (size_t first = 0; first < rows; first += kStretchRows) {
    cursors.push_back(static_cast<uint32_t>(first));
  }
  PlaceByKey(
      rows, cursors.data(), [this](size_t at) { return direct[at].label_row() / kStretchRows; },
      [this](size_t at, uint32_t place) {
        staged[at] = {place, true};
        row_in_stretch[place] = static_cast<uint16_t>(direct[at].label_row() % kStretchRows);
      });
}

}  // namespace featurewell
