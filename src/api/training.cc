#include "api/training.h"

#include <utility>

#include "offline/inference.h"
#include "offline/known_keys.h"
#include "registry/changes.h"

namespace featurewell {

Result<JobPtr> PlanTraining(const TrainingRequest& request, const ViewFinder& find,
                            SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(Plan plan, MakePlan(request.features, find));
  ARROW_ASSIGN_OR_RAISE(
      DatasetPtr labels,
      request.labels ? InContext(opener.Open(*request.labels), ErrorKind::kData, "The labels")
                     : LabelsForRange(plan, request.range, opener));
  return TrainingJob::Make(std::move(plan), std::move(labels), request.options, opener);
}

Result<JobPtr> Join(const TrainingRequest& request, std::vector<FeatureView> views,
                    SourceOpener& opener) {
  // Only for its check: a projection could not say which of two views of one name it means.
  ARROW_RETURN_NOT_OK(ToRecords({.feature_views = views}));
  for (FeatureView& view : views) ARROW_RETURN_NOT_OK(InferView(view, opener));
  return PlanTraining(request, FinderOf(views), opener);
}

}  // namespace featurewell
