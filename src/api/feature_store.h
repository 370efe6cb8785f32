#pragma once

#include <string>
#include <utility>
#include <vector>

#include "api/config.h"
#include "api/training.h"
#include "offline/backfill.h"
#include "registry/registry.h"

namespace featurewell {

class TrainingRun;

struct ApplyRequest {
  /// Created or updated. A view brings its source along.
  Definitions definitions;
  CallerObjects objects;
  /// Pairs of a kind's key and a name.
  std::vector<std::pair<std::string, std::string>> deletions;
  /// Also delete whatever `definitions` lacks, except saved datasets, which no file declares.
  bool prune = false;
  bool check_sources = true;
  /// Only say what would change.
  bool dry_run = false;
};

/// One project of one repository: what every front end calls. Safe from many threads.
class FeatureStore {
 public:
  explicit FeatureStore(Config config);

  const Config& config() const { return config_; }
  const Registry& registry() const { return registry_; }

  /// Makes all of the request's changes as one revision, or none of them.
  Result<Revision> Apply(ApplyRequest request, Execution& execution) const;

  /// Deletes the project's definitions and its copies of tables. Its revisions stay, and so does
  /// every file of the user's.
  Result<Revision> Teardown() const;

  Result<JobPtr> GetHistoricalFeatures(const TrainingRequest& request, CallerObjects objects,
                                       Execution& execution) const;

  /// Writes the run's result to `dataset.path`, and records it with what it holds.
  Status SaveDataset(SavedDataset dataset, TrainingRun& run, bool overwrite) const;

  /// A relative folder starts from the repository.
  Result<BackfillReport> Backfill(BackfillRequest request, CallerObjects objects,
                                  Execution& execution) const;

 private:
  SourceLocations Locations(CallerObjects objects) const;

  /// Reads the views that `first` name at once, and any other when it is asked for.
  Result<ViewFinder> FinderFor(const std::vector<Projection>& first) const;

  Config config_;
  Registry registry_;
};

}  // namespace featurewell
