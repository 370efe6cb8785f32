#pragma once

#include <vector>

#include "online/project.h"

namespace featurewell::stream {

/// Gives the views' online stores what they have lost: the last snapshot, and the archived events
/// since. If the version that was serving is in no snapshot, it publishes the view. Readers get an
/// error until a store is whole, and workers may run meanwhile. It fills in `run`.
Status Recover(const OnlineProject& project, const std::vector<FeatureView>& views,
               SourceOpener& opener, Run& run);

}  // namespace featurewell::stream
