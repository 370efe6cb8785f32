#include "api/feature_store.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <system_error>

#include "api/table_copies.h"
#include "offline/inference.h"
#include "offline/training_run.h"
#include "registry/references.h"

namespace featurewell {
namespace {

std::string CurrentAuthor() {
  if (const char* named = std::getenv("FEATUREWELL_USER"); named != nullptr && *named != '\0') {
    return named;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : Concat("uid ", geteuid());
}

/// Validates the definitions and fills in what they leave out.
Status Complete(Definitions& definitions, bool check_sources, SourceOpener& opener) {
  for (const Entity& entity : definitions.entities) ARROW_RETURN_NOT_OK(Validate(entity));
  for (FeatureView& view : definitions.feature_views) {
    ARROW_RETURN_NOT_OK(InferView(view, opener));
    if (check_sources) ARROW_RETURN_NOT_OK(CheckView(view, opener));
    definitions.data_sources.push_back(view.source);
  }
  std::set<std::string> paths;
  std::erase_if(definitions.data_sources, [&](const Source& source) {
    return !source.is_named() && !paths.insert(source.path).second;
  });
  for (Source& source : definitions.data_sources) ARROW_RETURN_NOT_OK(InferSource(source, opener));
  for (const FeatureService& service : definitions.feature_services) {
    ARROW_RETURN_NOT_OK(Validate(service));
  }
  return Status::OK();
}

Status Edit(Records& records, const Records& wanted, const ApplyRequest& request,
            const Registry& registry) {
  for (const auto& [key, name] : request.deletions) {
    ARROW_ASSIGN_OR_RAISE(const Kind kind, KindNamed(key));
    if (records[key].erase(name) > 0) continue;
    std::vector<std::string> known;
    for (const auto& entry : records[key]) known.push_back(entry.first);
    return registry.NotFound(kind, name, known);
  }
  for (const auto& [key, named] : wanted) {
    if (request.prune && key != kSavedDatasets.key) records[key].clear();
    for (const auto& [name, definition] : named) records[key][name] = definition;
  }
  ARROW_ASSIGN_OR_RAISE(const Definitions result, FromRecords(records));
  return CheckReferences(result);
}

}  // namespace

FeatureStore::FeatureStore(Config config)
    : config_(std::move(config)),
      registry_(config_.state_folder / "registry.sqlite", config_.project) {}

SourceLocations FeatureStore::Locations(Tables tables) const {
  return {config_.repo_folder, config_.state_folder / "tables" / config_.project,
          std::move(tables)};
}

Result<Revision> FeatureStore::Apply(ApplyRequest request, Execution& execution) const {
  for (const Project& project : request.definitions.projects) {
    if (project.name == config_.project) continue;
    return Error(ErrorKind::kDefinition, "The definitions are for the project ",
                 Quote(project.name), ", but the store is configured for ", Quote(config_.project),
                 ". Make the names agree.");
  }
  // Everything that reads data comes before the transaction, which then holds its lock briefly.
  ARROW_RETURN_NOT_OK(NameTablesByContent(request.definitions, request.tables));
  const SourceLocations locations = Locations(request.tables);
  SourceOpener opener(locations, execution);
  ARROW_RETURN_NOT_OK(Complete(request.definitions, request.check_sources, opener));
  ARROW_ASSIGN_OR_RAISE(const Records wanted, ToRecords(request.definitions));
  const auto edit = [&](Records& records) { return Edit(records, wanted, request, registry_); };

  if (request.dry_run || !request.tables.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Records before, registry_.Load());
    Records after = before;
    ARROW_RETURN_NOT_OK(edit(after));
    if (request.dry_run) return Revision{.changes = Compare(before, after)};
    ARROW_RETURN_NOT_OK(CopyTables(locations, execution));
  }
  return registry_.Update(CurrentAuthor(), edit);
}

Result<Revision> FeatureStore::Teardown() const {
  ARROW_ASSIGN_OR_RAISE(Revision revision, registry_.Update(CurrentAuthor(), [](Records& records) {
    records.clear();
    return Status::OK();
  }));
  const std::filesystem::path copies = Locations({}).table_folder;
  std::error_code error;
  std::filesystem::remove_all(copies, error);
  if (error) {
    return Error(ErrorKind::kOutput, "Cannot remove ", Quote(copies.string()), ": ",
                 error.message(), ".");
  }
  return revision;
}

Result<JobPtr> FeatureStore::GetHistoricalFeatures(const TrainingRequest& request, Tables tables,
                                                   Execution& execution) const {
  std::set<std::string> names;
  for (const Projection& projection : request.projections) names.insert(projection.view);
  ARROW_ASSIGN_OR_RAISE(const auto stored, registry_.Get(kViews, {names.begin(), names.end()}));
  std::vector<FeatureView> views;
  for (const Json& view : stored) {
    ARROW_ASSIGN_OR_RAISE(views.emplace_back(), FromJson<FeatureView>(view));
  }
  SourceOpener opener(Locations(std::move(tables)), execution);
  return PlanTraining(request, views, opener);
}

Status FeatureStore::SaveDataset(SavedDataset dataset, TrainingRun& run, bool overwrite) const {
  ARROW_RETURN_NOT_OK(Validate(dataset));
  const std::string key(kSavedDatasets.key);
  const auto check_name = [&](Records& records) {
    if (overwrite || !records[key].contains(dataset.name)) return Status::OK();
    return Error(ErrorKind::kOutputExists, "The saved dataset ", Quote(dataset.name),
                 " already exists. Choose another name, or pass allow_overwrite=True.");
  };
  ARROW_ASSIGN_OR_RAISE(Records current, registry_.Load());
  ARROW_RETURN_NOT_OK(check_name(current));

  const Plan& plan = run.job().plan;
  dataset.full_feature_names = plan.full_feature_names;
  for (const OutputColumn& output : plan.outputs) {
    const Lookup& lookup = plan.lookups[output.lookup];
    dataset.features.push_back(lookup.name + ":" + lookup.features[output.feature].name);
    for (const KeyBinding& join_key : lookup.keys) {
      if (std::ranges::count(dataset.join_keys, join_key.label_column) == 0) {
        dataset.join_keys.push_back(join_key.label_column);
      }
    }
  }
  const Destination destination{.path = config_.repo_folder / dataset.path, .overwrite = overwrite};
  ARROW_ASSIGN_OR_RAISE(dataset.rows, run.Write(destination));
  ARROW_ASSIGN_OR_RAISE(const Records saved, ToRecords({.saved_datasets = {dataset}}));
  return registry_
      .Update(CurrentAuthor(),
              [&](Records& records) {
                ARROW_RETURN_NOT_OK(check_name(records));
                records[key][dataset.name] = saved.at(key).at(dataset.name);
                return Status::OK();
              })
      .status();
}

}  // namespace featurewell
