#pragma once

#include "model/definitions.h"
#include "sources/source_opener.h"

namespace featurewell {

/// Validates `source`, and finds its time column if it names none: `event_timestamp`, else its one
/// timestamp column. Taking such a source for static would leak the future into every label.
Status InferSource(Source& source, SourceOpener& opener);

/// Validates `view`, infers its source and, if it declares no features, takes every column that is
/// not a key or a time. Opens the source only if something is left out.
Status InferView(FeatureView& view, SourceOpener& opener);

/// Checks that the source of an inferred view has its columns, in types that can serve, and records
/// the type of each key that declares none.
Status CheckView(FeatureView& view, SourceOpener& opener);

}  // namespace featurewell
