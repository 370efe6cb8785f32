#pragma once

#include "plan/plan.h"
#include "sources/source_opener.h"

namespace featurewell {

/// Validates `source`, and finds its time column if it names none: `event_timestamp`, else its one
/// timestamp column. Taking such a source for static would leak the future into every label.
Status InferSource(Source& source, SourceOpener& opener);

/// Validates `view`, infers its source, and lists its features. If it declares no stored ones and
/// has no aggregations, those are all columns but keys and times. Opens the source only if
/// something is left out.
Status InferView(FeatureView& view, SourceOpener& opener);

/// Checks that the source of an inferred view has its columns, in types that can serve, and records
/// the type of each key that declares none.
Status CheckView(FeatureView& view, SourceOpener& opener);

/// Checks a request as far as that can be done without labels, and gives the types of its outputs.
Result<std::vector<TypePtr>> CheckFeatures(const FeatureRequest& request, const ViewFinder& find,
                                           SourceOpener& opener);

/// Checks the aggregations and expressions of an inferred view, which `find` also gives, and
/// records the type of each that declares none.
Status TypeComputedFeatures(FeatureView& view, const ViewFinder& find, SourceOpener& opener);

}  // namespace featurewell
