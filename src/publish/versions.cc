#include "publish/versions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "online/session.h"
#include "publish/switching.h"

namespace featurewell {
namespace {

Result<ViewState> IntactState(const OnlineProject& project, const OnlineStore& store,
                              const std::string& view) {
  if (store.feast() != nullptr) {
    return store.Named(Error(ErrorKind::kConfig, "Feast's layout has no versions. Give the view ",
                             Quote(view), " a store in featurewell's layout."));
  }
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store.Load());
  ARROW_RETURN_NOT_OK(project.RequireIntact(store, *manifest, view));
  return SettledState(*manifest, view, project);
}

Result<Version> Target(const ViewState& state, const std::string& view, std::optional<int64_t> to) {
  const auto active = std::ranges::find(state.versions, state.active, &Version::number);
  if (!to && active != state.versions.begin()) return *(active - 1);
  if (const Version* named = state.FindVersion(to.value_or(0))) return *named;
  std::string kept;
  for (const Version& version : state.versions) {
    kept += Concat(kept.empty() ? "" : ", ", version.number);
  }
  return Error(ErrorKind::kArgument, "The view ", Quote(view), " has no ",
               to ? Concat("version ", *to) : "version before the active one", ". ",
               kept.empty() ? "It has never been published."
                            : "It keeps " + kept + "; publish with as_of= to get older values.");
}

Status DropFrom(const OnlineProject& project, const OnlineStore& store,
                const std::vector<std::string>& names) {
  const auto is_dropped = [&](const std::string& name) {
    return names.empty() || std::ranges::count(names, name) > 0;
  };
  ARROW_ASSIGN_OR_RAISE(auto seen, project.runs().SeenChanges(store.bytes().Describe()));
  std::erase_if(seen, [&](const auto& entry) { return !is_dropped(entry.first); });
  if (seen.empty() && (!names.empty() || !store.Load().ok())) return Status::OK();
  ARROW_RETURN_NOT_OK(store.Edit([&](Manifest& manifest) {
    for (auto& [name, state] : manifest.views) {
      if (is_dropped(name)) state = {.deletion_spaces = std::move(state.deletion_spaces)};
    }
    if (names.empty()) manifest = {.segments = manifest.segments, .spaces = manifest.spaces};
    return Status::OK();
  }));
  for (const std::string& name : std::views::keys(seen)) {
    ARROW_RETURN_NOT_OK(project.ForgetSeen(store, name));
  }
  return CollectGarbage(project, store);
}

}  // namespace

Result<std::vector<FeatureView>> Subject::Views(const OnlineProject& project) const {
  FeatureRequest request{projections};
  if (projections.empty()) {
    Result<FeatureView> view = project.FindView(name);
    const auto service = view.ok() ? request : FindService(project.registry(), name);
    ARROW_RETURN_NOT_OK(service.ok() ? Status::OK() : view.status());
    if (view.ok() && !view->is_computed()) {
      ARROW_RETURN_NOT_OK(RequireOnline(*view));
      return std::vector{*std::move(view)};
    }
    request = view.ok() ? FeatureRequest{{{.view = name}}} : *service;
  }
  ARROW_ASSIGN_OR_RAISE(const Plan plan, MakePlan(request, project.finder()));
  std::vector<FeatureView> views;
  for (const Step& step : plan.steps) {
    if (step.view.is_computed() || FindNamed(views, step.view.name) != nullptr) continue;
    ARROW_RETURN_NOT_OK(RequireOnline(views.emplace_back(step.view)));
  }
  return views;
}

VersionInfo VersionInfo::Of(const std::string& view, const Version& version, bool is_active) {
  VersionInfo info{
      view, version.number, version.count, 0, version.as_of_us, version.published_us, is_active};
  for (const Segment& segment : version.Segments()) info.bytes += segment.bytes;
  return info;
}

// NOLINTNEXTLINE(readability-identifier-naming): nlohmann looks these up.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(VersionInfo, view, number, rows, bytes, as_of_us,
                                                published_us, active)

Json ToJson(const std::vector<VersionInfo>& versions) { return versions; }
std::vector<VersionInfo> VersionsFromJson(const Json& json) { return json; }

Result<std::vector<VersionInfo>> ListVersions(const OnlineProject& project,
                                              const Subject& subject) {
  ARROW_ASSIGN_OR_RAISE(const auto views, subject.Views(project));
  std::vector<VersionInfo> all;
  for (const FeatureView& view : views) {
    ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(view));
    ARROW_ASSIGN_OR_RAISE(ViewState state, IntactState(project, *stores.front(), view.name));
    std::ranges::sort(state.versions, {}, &Version::number);
    for (const Version& version : state.versions) {
      all.push_back(VersionInfo::Of(view.name, version, version.number == state.active));
    }
  }
  return all;
}

Result<std::vector<VersionInfo>> RollBack(const OnlineProject& project, const Subject& subject,
                                          std::optional<int64_t> to, Run& run) {
  ARROW_ASSIGN_OR_RAISE(const auto views, subject.Views(project));
  Drafts drafts(project);
  std::vector<Activation> activations;
  std::vector<VersionInfo> now_active;
  for (const FeatureView& view : views) {
    ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(view));
    std::optional<int64_t> number = to;
    for (const OnlineStore* store : stores) {
      ARROW_ASSIGN_OR_RAISE(const ViewState state, IntactState(project, *store, view.name));
      ARROW_ASSIGN_OR_RAISE(const Version version, Target(state, view.name, number));
      number = version.number;
      activations.push_back({view.name, &drafts.Of(*store), version, ActiveOf(state)});
      run.plan.push_back(Concat(view.name, " in ", store->name(), ": version ", state.active,
                                " -> ", version.number));
    }
    now_active.push_back(VersionInfo::Of(view.name, activations.back().version, true));
  }
  for (const auto& draft : std::views::values(drafts.all())) {
    ARROW_RETURN_NOT_OK(draft->Begin(nullptr));
  }
  ARROW_RETURN_NOT_OK(drafts.Switch(activations));
  run.counts["views"] = std::ssize(views);
  return now_active;
}

Status DropViews(const OnlineProject& project, const std::vector<std::string>& names) {
  for (const auto& store : std::views::values(project.stores())) {
    if (store && store->feast() == nullptr) ARROW_RETURN_NOT_OK(DropFrom(project, *store, names));
  }
  return Status::OK();
}

}  // namespace featurewell
