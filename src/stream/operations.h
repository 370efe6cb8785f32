#pragma once

#include <string>
#include <vector>

#include "api/serving.h"

// What is done to jobs once, and recorded as a run. `names` are as for `Choose`.

namespace featurewell::stream {

/// Publishes together the views whose online pipelines are on, and then sends every key to the
/// topics and indexes that are. Each source is opened once for the publish.
Result<Outcome> RefreshJobs(const Serving& serving, const std::vector<std::string>& names,
                            const Serving::Caller& caller);

/// These two are for the online views that a stream feeds. A view's name stands for only that view.
Result<Outcome> TakeSnapshots(const Serving& serving, const std::vector<std::string>& names,
                              const Serving::Caller& caller);
Result<Outcome> RecoverStores(const Serving& serving, const std::vector<std::string>& names,
                              const Serving::Caller& caller);

}  // namespace featurewell::stream
