#pragma once

#include "offline/event_store.h"
#include "offline/history_scan.h"
#include "offline/key_partitions.h"

namespace featurewell {

/// Reads one part, and stores the events that some window of the labels may cover. Parts may be
/// scanned in any order and at once.
Result<ScanCounts> ScanEvents(const BoundLookup& lookup, size_t part, const LabelIndex& labels,
                              const KeyPartitions& partitions, EventStore& store,
                              Execution& execution);

}  // namespace featurewell
