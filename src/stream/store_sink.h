#pragma once

#include <cstdint>

#include "online/project.h"
#include "stream/sink.h"

namespace featurewell::stream {

/// Writes to one revision, which the store has. Returns how many rows that could not take.
Result<int64_t> WriteLive(const OnlineStore& store, const LayoutPtr& layout, Events& events,
                          Execution& execution);

/// No read of the revision needs an event before this time.
int64_t OldestUsefulTo(const Layout& layout, const Manifest& manifest, int64_t watermark);

/// `archive` is the id of the archive that the marks are in.
Result<SinkPtr> MakeStoreSink(ProjectPtr project, FeatureView view, const std::string& store,
                              uint64_t archive);

}  // namespace featurewell::stream
