#include "api/feature_store.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <system_error>

#include "api/table_copies.h"
#include "offline/inference.h"
#include "offline/training_run.h"
#include "registry/references.h"

namespace featurewell {
namespace {

/// Validates the definitions and fills in what they leave out.
Status Complete(Definitions& definitions, bool check_sources, SourceOpener& opener) {
  for (const Entity& entity : definitions.entities) ARROW_RETURN_NOT_OK(Validate(entity));
  for (FeatureView& view : definitions.feature_views) {
    ARROW_RETURN_NOT_OK(InferView(view, opener));
    if (check_sources) ARROW_RETURN_NOT_OK(CheckView(view, opener));
    if (!view.is_computed() && !view.is_streamed) definitions.data_sources.push_back(view.source);
    std::ranges::copy(view.requests, std::back_inserter(definitions.data_sources));
  }
  std::set<std::string> paths;
  std::erase_if(definitions.data_sources, [&](const Source& source) {
    return !source.is_named() && !paths.insert(source.path).second;
  });
  for (Source& source : definitions.data_sources) ARROW_RETURN_NOT_OK(InferSource(source, opener));
  for (const FeatureService& service : definitions.feature_services) {
    ARROW_RETURN_NOT_OK(Validate(service));
  }
  for (Pipeline& pipeline : definitions.pipelines) {
    pipeline.name = PipelineName(pipeline.view, pipeline.kind, pipeline.sink.name);
    ARROW_RETURN_NOT_OK(Validate(pipeline));
  }
  return Status::OK();
}

Status CheckFallbacks(const FeatureService& service, const Definitions& all,
                      const OnlineProject& project) {
  for (const std::string& name : service.fallback) {
    if (name == kCacheFallback || name == kDefaultsFallback) continue;
    ARROW_RETURN_NOT_OK(project.FindStore(name));
    ARROW_ASSIGN_OR_RAISE(const Plan plan,
                          MakePlan(FeatureRequest::Of(service), FinderOf(all.feature_views)));
    const auto has_it_as_spare = [&](const Step& step) {
      return std::ranges::count(step.view.online_stores | std::views::drop(1), name) > 0;
    };
    if (std::ranges::any_of(plan.steps, has_it_as_spare)) continue;
    return Error(ErrorKind::kDefinition, "the fallback ", Quote(name),
                 " is a second store of none ", "of its views. Add it to their online_store.");
  }
  return Status::OK();
}

Status CheckStores(const Definitions& applied, const Definitions& all,
                   const OnlineProject& project) {
  for (const FeatureView& view : applied.feature_views) {
    if (!view.online_stores.empty()) ARROW_RETURN_NOT_OK(project.StoresOf(view));
  }
  for (const FeatureService& service : applied.feature_services) {
    ARROW_RETURN_NOT_OK(About("Feature service", service.name, ErrorKind::kDefinition,
                              CheckFallbacks(service, all, project)));
  }
  return Status::OK();
}

bool ChainsKeys(const Projection& projection) {
  return std::ranges::any_of(projection.join_key_map,
                             [](const auto& entry) { return ParseReference(entry.second).ok(); });
}

/// Returns all that `records` then hold.
Result<Definitions> Edit(Records& records, const Records& wanted, const ApplyRequest& request,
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
  ARROW_ASSIGN_OR_RAISE(Definitions result, FromRecords(records));
  ARROW_RETURN_NOT_OK(CheckReferences(result));
  return result;
}

/// Checks the expressions that `apply` brings or bears on, among `all` that there would then be,
/// and gives the views whose types that settles.
Result<Definitions> CheckTypes(const ApplyRequest& apply, const Definitions& all,
                               SourceOpener& opener) {
  const Definitions& applied = apply.definitions;
  const ViewFinder find = FinderOf(all.feature_views);
  const std::vector<std::string> listed = NamesOf(applied.feature_views);
  const std::set<std::string> names(listed.begin(), listed.end());
  const auto is_affected = [&](const FeatureRequest& request) {
    const Plan plan = MakePlan(request, find).ValueOr(Plan());
    return std::ranges::any_of(plan.steps,
                               [&](const Step& step) { return names.contains(step.view.name); });
  };
  Definitions typed;
  for (const FeatureView& view : all.feature_views) {
    if (view.is_computed() ? !is_affected({.projections = {{.view = view.name}}})
                           : !names.contains(view.name)) {
      continue;
    }
    if (!apply.check_sources && std::ranges::none_of(view.features, &Field::inferred)) continue;
    FeatureView with_types = view;
    ARROW_RETURN_NOT_OK(TypeComputedFeatures(with_types, find, opener));
    if (with_types != view) typed.feature_views.push_back(std::move(with_types));
  }
  for (const FeatureService& service : all.feature_services) {
    const FeatureRequest request = FeatureRequest::Of(service);
    const bool has_more_to_check =
        !service.defaults.empty() || std::ranges::any_of(service.projections, ChainsKeys);
    if (apply.check_sources && has_more_to_check &&
        (FindNamed(applied.feature_services, service.name) != nullptr || is_affected(request))) {
      ARROW_RETURN_NOT_OK(About("Feature service", service.name, ErrorKind::kDefinition,
                                CheckFeatures(request, find, opener)));
    }
  }
  return typed;
}

}  // namespace

FeatureStore::FeatureStore(Config config)
    : config_(std::move(config)),
      registry_(config_.state_folder / "registry.sqlite", config_.project),
      serving_(std::make_shared<OnlineProject>(
                   registry_, RunLog(config_.state_folder / "runs.sqlite", config_.project),
                   SourceLocations{{},
                                   config_.repo_folder,
                                   config_.state_folder / "tables" / config_.project,
                                   config_.state_folder / "archive" / config_.project},
                   config_.online_stores),
               config_.remote) {}

Result<Revision> FeatureStore::Apply(ApplyRequest request, Execution& execution) const {
  for (const Project& project : request.definitions.projects) {
    if (project.name == config_.project) continue;
    return Error(ErrorKind::kDefinition, "The definitions are for the project ",
                 Quote(project.name), ", but the store is configured for ", Quote(config_.project),
                 ". Make the names agree.");
  }
  // Everything that reads data comes before the transaction, which then holds its lock briefly.
  ARROW_RETURN_NOT_OK(NameTablesByContent(request.definitions, request.objects.tables));
  const SourceLocations locations = Locations(request.objects);
  SourceOpener opener(locations, execution);
  ARROW_RETURN_NOT_OK(Complete(request.definitions, request.check_sources, opener));
  ARROW_ASSIGN_OR_RAISE(Records wanted, ToRecords(request.definitions));

  ARROW_ASSIGN_OR_RAISE(const Records before, registry_.Load());
  Records after = before;
  ARROW_ASSIGN_OR_RAISE(const Definitions all, Edit(after, wanted, request, registry_));
  if (!config_.remote) {
    ARROW_RETURN_NOT_OK(CheckStores(request.definitions, all, *serving_.project()));
  }
  ARROW_ASSIGN_OR_RAISE(const Definitions typed, CheckTypes(request, all, opener));
  const std::string views(kViews.key);
  for (const FeatureView& view : typed.feature_views) {
    after[views][view.name] = wanted[views][view.name] = ToJson(view);
  }
  if (request.dry_run) return Revision{.changes = Compare(before, after)};
  ARROW_RETURN_NOT_OK(CopyTables(locations, execution));
  ARROW_ASSIGN_OR_RAISE(Revision revision, registry_.Update(CurrentAuthor(), [&](Records& records) {
    if (records != before) return Edit(records, wanted, request, registry_).status();
    records = after;
    return Status::OK();
  }));
  std::vector<std::string> deleted;
  for (const Change& change : revision.changes) {
    if (change.kind == views && change.after.is_null()) deleted.push_back(change.name);
  }
  if (deleted.empty()) return revision;
  ARROW_RETURN_NOT_OK(InContext(
      DropViews(*serving_.project(), deleted) & opener.archive().Forget(deleted), ErrorKind::kStore,
      "The definitions were applied, but the deleted views' rows remain"));
  return revision;
}

Result<Revision> FeatureStore::Teardown() const {
  ARROW_RETURN_NOT_OK(DropViews(*serving_.project(), {}));
  ARROW_ASSIGN_OR_RAISE(Revision revision, registry_.Update(CurrentAuthor(), [](Records& records) {
    records.clear();
    return Status::OK();
  }));
  const SourceLocations locations = Locations({});
  for (const std::filesystem::path& folder : {locations.table_folder, locations.archive_folder}) {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    if (!error) continue;
    return Error(ErrorKind::kOutput, "Cannot remove ", Quote(folder.string()), ": ",
                 error.message(), ".");
  }
  return revision;
}

Result<ViewFinder> FeatureStore::FinderFor(const std::vector<Projection>& first) const {
  std::set<std::string> names;
  for (const Projection& projection : first) names.insert(projection.view);
  ARROW_ASSIGN_OR_RAISE(auto stored, registry_.Get(kViews, {names.begin(), names.end()}));
  std::map<std::string, Json> known;
  for (const std::string& name : names) known.emplace(name, std::move(stored[known.size()]));
  return [this, read = std::move(known)](const std::string& name) -> Result<FeatureView> {
    if (read.contains(name)) return FromJson<FeatureView>(read.at(name));
    ARROW_ASSIGN_OR_RAISE(const auto found, registry_.Get(kViews, {name}));
    return FromJson<FeatureView>(found.front());
  };
}

Result<JobPtr> FeatureStore::GetHistoricalFeatures(const TrainingRequest& request,
                                                   CallerObjects objects,
                                                   Execution& execution) const {
  ARROW_ASSIGN_OR_RAISE(const ViewFinder find, FinderFor(request.features.projections));
  SourceOpener opener(Locations(std::move(objects)), execution);
  return PlanTraining(request, find, opener);
}

Result<BackfillReport> FeatureStore::Backfill(BackfillRequest request, CallerObjects objects,
                                              Execution& execution) const {
  ARROW_ASSIGN_OR_RAISE(const ViewFinder find, FinderFor({request.view}));
  SourceOpener opener(Locations(std::move(objects)), execution);
  request.folder = config_.repo_folder / request.folder;
  return featurewell::Backfill(request, find, opener);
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
    if (!output.is_time) dataset.features.push_back(plan.ReferenceOf(output));
  }
  for (const Program::Fetch& fetch : run.job().program.fetches) {
    for (const auto& [join_key, origin] : plan.steps[fetch.step].keys) {
      if (!origin.step && std::ranges::count(dataset.join_keys, origin.name) == 0) {
        dataset.join_keys.push_back(origin.name);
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
