#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "offline/training_job.h"

namespace featurewell {

struct TrainingRequest {
  FeatureRequest features;
  /// The labels; if there are none, one for each key that has a row in `range`.
  std::optional<Source> labels;
  TimeRange range;
  TrainingOptions options;
};

using JobPtr = std::shared_ptr<const TrainingJob>;

/// The job for a request on inferred views.
Result<JobPtr> PlanTraining(const TrainingRequest& request, const ViewFinder& find,
                            SourceOpener& opener);

/// The same for views that were never applied, with no repository or registry.
Result<JobPtr> Join(const TrainingRequest& request, std::vector<FeatureView> views,
                    SourceOpener& opener);

}  // namespace featurewell
