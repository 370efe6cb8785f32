#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace featurewell {

/// An integer that orders and equates floats as SQL does: the two zeros are equal, and NaN equals
/// itself and is greater than all else.
inline int64_t RankOf(double value) {
  const double canonical = std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value;
  const auto size = std::bit_cast<int64_t>(std::abs(canonical));
  return canonical < 0 ? -size : size;
}

inline double FloatOfRank(int64_t rank) {
  return rank < 0 ? -std::bit_cast<double>(-rank) : std::bit_cast<double>(rank);
}

}  // namespace featurewell
