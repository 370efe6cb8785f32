#pragma once

#include <memory>
#include <span>

#include "offline/claimed_piece.h"

namespace featurewell {

/// Whether each value is one run of bytes: a string, or a list of numbers without null elements,
/// such as an embedding.
bool AreRuns(std::span<const ClaimedPiece> pieces, const arrow::DataType& type);

/// Lays such values out in label order, as several arrays if they are too many bytes for one.
Result<arrow::ArrayVector> ScatterRuns(std::span<const ClaimedPiece> pieces, const TypePtr& type,
                                       size_t label_rows,
                                       const std::shared_ptr<arrow::Buffer>& validity,
                                       Execution& execution);

}  // namespace featurewell
