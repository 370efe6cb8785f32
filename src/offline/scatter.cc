#include "offline/scatter.h"

#include <utility>

#include "offline/column_scatter.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

Status Fetch(const Dataset& dataset, std::span<const WantedColumn> features, const Winners& winners,
             std::span<std::shared_ptr<arrow::ChunkedArray>*> targets, Execution& execution) {
  std::vector<std::unique_ptr<ColumnScatter>> columns;
  for (const WantedColumn& feature : features) {
    columns.push_back(
        std::make_unique<ColumnScatter>(feature.type, winners.label_rows, winners.has_winner));
  }
  const auto scatter = [&](size_t part, size_t column, ColumnStream& pieces) {
    const Claim* claims = winners.first_claims[part];
    return ForEachPiece(
        pieces, [&](const ArrayPtr& values) { claims = columns[column]->Add({values, claims}); });
  };
  ARROW_RETURN_NOT_OK(ConsumeRows(dataset, winners.parts, features, scatter, execution));
  return execution.ParallelFor(features.size(), [&](size_t c) -> Status {
    return std::exchange(columns[c], nullptr)->Finish(execution).Value(targets[c]);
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
      wanted.emplace_back(features[c]).lifetime = lifetime;
      targets.push_back(&result[c]);
    }
    ARROW_RETURN_NOT_OK(Fetch(dataset, wanted, winners, targets, execution));
  }
  return result;
}

}  // namespace featurewell
