#pragma once

#include <cstdint>

#include "publish/draft.h"
#include "publish/view_scan.h"

namespace featurewell {

/// Gives `version` the cut after `newest_batch_event`.
Status SetCut(const Source& source, std::optional<Nanos> newest_batch_event, Version& version);

/// Loads the batch events that `scan` takes into `version`, whose cut is set. It keeps what any
/// read from shortly before the cut on can need: so state expires by event time, and old data
/// replays.
Result<ScanTally> LoadEvents(ViewScan scan, int64_t memory_budget, const StoreDraft& draft,
                             Version& version);

/// Fails if, between the two cuts, `batch` has fewer events than `live`.
Status CheckTakeover(ViewScan batch, ViewScan live, int64_t old_cut, int64_t new_cut);

/// How long before its key's newest event an event can still be in some window.
Nanos ReachOf(const BoundWindows& windows);

}  // namespace featurewell
