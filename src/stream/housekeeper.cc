#include "stream/housekeeper.h"

#include <algorithm>

#include "publish/event_version.h"
#include "publish/live_writes.h"
#include "stream/snapshot.h"

namespace featurewell::stream {

Status Housekeeper::Tend(const Reading& reading, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const auto standing, place_->archive.Read());
  Status failure;
  for (const Route& route : reading.routes) {
    if (route.pipeline.kind != SinkKind::kOnline || !route.runs()) continue;
    const auto tend = [&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const OnlineStore* store,
                            place_->project->FindStore(route.pipeline.sink.name));
      if (store->feast() != nullptr) return Status::OK();
      ARROW_RETURN_NOT_OK(Expire(route.view, *store, NewestWatermark(standing.positions)));
      if (snapshot_every_us_ < 0) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(
          const bool is_taken,
          Snapshotter(*place_->project, route.view, *store).Refresh(snapshot_every_us_, execution));
      if (is_taken) place_->history.Note("snapshot", route.pipeline.name);
      return Status::OK();
    };
    failure &= InView(route.view.name, Catching(tend));
  }
  return failure & DropUnwanted(reading, standing.positions);
}

/// A write drops its own key's old events. This is for the keys that get no more.
Status Housekeeper::Expire(const FeatureView& view, const OnlineStore& store, int64_t watermark) {
  // It visits every key, so it lets an eighth of the longest window pile up.
  constexpr int kStepsPerWindow = 8;
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store.Load());
  const ViewState* state = manifest->FindView(view.name);
  for (const StoredRevision& revision :
       state != nullptr ? state->revisions : std::vector<StoredRevision>()) {
    ARROW_ASSIGN_OR_RAISE(const LayoutPtr layout, place_->project->LayoutOf(revision));
    if (!layout->has_events()) continue;
    const Nanos reach = ReachOf(*layout->windows);
    int64_t& last = expired_at_.try_emplace({store.name(), revision.id}, started_at_).first->second;
    const auto step_of = [&](int64_t time) {
      return FloorDivideNanos(time, reach / kStepsPerWindow);
    };
    if (reach >= kForever || step_of(watermark) <= step_of(last)) continue;
    ARROW_RETURN_NOT_OK(LiveWriter(store, layout).Prune(ClampToInt64(watermark - reach)));
    last = watermark;
  }
  return Status::OK();
}

Status Housekeeper::DropUnwanted(const Reading& reading, const Positions& positions) const {
  const OnlineProject& project = *place_->project;
  const auto keeps_history = [](const Route& route) {
    return route.pipeline.kind == SinkKind::kArchive && route.runs();
  };
  if (positions.empty() || std::ranges::any_of(reading.of_source, keeps_history)) {
    return Status::OK();
  }
  int64_t unneeded = positions.begin()->second.file;
  const auto keep_after = [&](const Marks& marks) {
    unneeded = std::min(unneeded, Backlog::Between(marks, positions).after_file);
  };
  for (const Route& route : reading.of_source) {
    if (route.pipeline.kind == SinkKind::kArchive || !route.obstacle.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const Marks done, ArchiveOf(project).jobs().ProgressOf(
                                                route.pipeline.name, place_->archive_id));
    keep_after(done);
    if (route.pipeline.is_export()) continue;
    ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, project.FindStore(route.pipeline.sink.name));
    if (store->feast() != nullptr) continue;
    ARROW_ASSIGN_OR_RAISE(const auto snapshot,
                          StateFile::Open(Snapshotter(project, route.view, *store).live_file()));
    keep_after(snapshot ? snapshot->header().marks : Marks());
  }
  return place_->archive.DropUpTo(unneeded);
}

}  // namespace featurewell::stream
