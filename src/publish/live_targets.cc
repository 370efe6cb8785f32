#include "publish/live_targets.h"

#include <utility>

#include "publish/carry_over.h"
#include "sources/formats.h"

namespace featurewell {

Result<LayoutPtr> DefinedLayout(const FeatureView& view, const TablePtr& sample,
                                SourceOpener& opener) {
  Result<DatasetPtr> dataset = opener.Open(view, SourceOpener::Rows::kBatch);
  if (KindOf(dataset.status()) == ErrorKind::kSourceMissing) {
    if (!sample) return Layout::Declared(view);
    dataset = Dataset::Make("the batch", {{.name = "the batch", .data = OpenTable(sample)}}, {});
  }
  ARROW_RETURN_NOT_OK(dataset);
  return Layout::Of(view, **dataset, opener.execution());
}

Result<LiveTargets> LiveTargets::Find(const OnlineProject& project, const OnlineStore& store,
                                      const FeatureView& view, const TablePtr& sample,
                                      SourceOpener& opener) {
  LiveTargets targets{.store = &store, .view = &view};
  if (store.feast() == nullptr) {
    ARROW_ASSIGN_OR_RAISE(targets.manifest, store.Load());
    ARROW_RETURN_NOT_OK(project.RequireIntact(store, *targets.manifest, view.name));
    ARROW_ASSIGN_OR_RAISE(targets.state, SettledState(*targets.manifest, view.name, project));
  }
  const uint64_t shape = ShapeOf(view);
  for (const StoredRevision& revision : targets.state.revisions) {
    ARROW_ASSIGN_OR_RAISE(LayoutPtr layout, project.LayoutOf(revision));
    // Several have its shape if only the source's types have changed.
    if (revision.shape == shape &&
        (!targets.defined || revision.id == targets.state.ServingRevision())) {
      layout.swap(targets.defined);
    }
    if (layout) targets.others.push_back(std::move(layout));
  }
  if (!targets.defined) {
    ARROW_RETURN_NOT_OK(DefinedLayout(view, sample, opener).Value(&targets.defined));
  }
  return targets;
}

Result<std::string> LiveTargets::Prepare(const OnlineProject& project, SourceOpener& opener) const {
  if (!manifest || state.pushed_revision == defined->revision) return std::string();
  StoreDraft draft(project, *store, RandomId());
  ARROW_RETURN_NOT_OK(draft.Begin(
      [&](Manifest& latest, Draft& own) { return AddRevision(*defined, latest, own); }));
  DatasetPtr live;
  // A revision that is published gets its events then.
  if (defined->has_events() && state.versions.empty() && !others.empty()) {
    ARROW_ASSIGN_OR_RAISE(live, opener.Open(*view, SourceOpener::Rows::kLive));
  }
  ARROW_ASSIGN_OR_RAISE(const Carried carried, CarryOver(project, draft, defined, live,
                                                         kEarliestNanos, opener.execution()));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr after,
                        draft.Switch([&](Manifest& latest, Draft& /*own*/) {
                          latest.views[view->name].pushed_revision = defined->revision;
                          latest.views[view->name].NoteChange();
                          return Status::OK();
                        }));
  project.NoteSeen(*store, *after, view->name);
  return carried.warning;
}

}  // namespace featurewell
