#pragma once

#include <string>
#include <utility>
#include <vector>

#include "api/config.h"
#include "api/serving.h"
#include "api/training.h"
#include "offline/backfill.h"
#include "registry/registry.h"
#include "registry/tokens.h"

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
  const Serving& serving() const { return serving_; }
  Tokens tokens() const { return {config_.state_folder / "tokens.sqlite", config_.project}; }

  /// Makes all of the request's changes as one revision, or none of them. Then it removes from the
  /// online stores the views that it deleted.
  Result<Revision> Apply(ApplyRequest request, Execution& execution) const;

  /// Deletes the project's definitions, its copies of tables, its archive and what its online
  /// stores hold. Its revisions and runs stay, and so does every file of the user's.
  Result<Revision> Teardown() const;

  Result<JobPtr> GetHistoricalFeatures(const TrainingRequest& request, CallerObjects objects,
                                       Execution& execution) const;

  /// Writes the run's result to `dataset.path`, and records it with what it holds.
  Status SaveDataset(SavedDataset dataset, TrainingRun& run, bool overwrite) const;

  /// A relative folder starts from the repository.
  Result<BackfillReport> Backfill(BackfillRequest request, CallerObjects objects,
                                  Execution& execution) const;

 private:
  SourceLocations Locations(CallerObjects objects) const {
    return serving_.project()->Locations(std::move(objects));
  }

  /// Reads the views that `first` name at once, and any other when it is asked for.
  Result<ViewFinder> FinderFor(const std::vector<Projection>& first) const;

  Config config_;
  Registry registry_;
  Serving serving_;
};

}  // namespace featurewell
