#pragma once

#include <cstdint>
#include <vector>

#include "offline/bound_lookup.h"
#include "offline/label_index.h"

namespace featurewell {

enum class PartVerdict : uint8_t { kRead, kTooNew, kTooOld, kSuperseded, kOtherKeys };

/// Says for each part of the source whether, by its statistics or its folder's name, it can hold a
/// row that some label takes.
std::vector<PartVerdict> PruneParts(const BoundLookup& lookup, const LabelIndex& labels);

}  // namespace featurewell
