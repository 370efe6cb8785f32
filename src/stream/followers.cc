#include "stream/followers.h"

#include <ranges>
#include <utility>

namespace featurewell::stream {

Followers::ByName& Followers::All() {
  if (delivery_.valid()) delivery_.get();
  return all_;
}

void Followers::Adopt(const Reading& reading) {
  ByName before = std::exchange(All(), {});
  for (const auto* routes : {&reading.routes, &reading.borrowed}) {
    for (const Route& route : *routes) {
      if (!route.runs() || route.pipeline.kind == SinkKind::kArchive) continue;
      std::unique_ptr<Follower>& known = before[route.pipeline.name];
      const bool is_same = known && known->route() == route;
      all_[route.pipeline.name] =
          is_same ? std::move(known) : std::make_unique<Follower>(*place_, route);
    }
  }
}

void Followers::Deliver(Events events, StreamArchive::Addition addition, bool overlaps) {
  auto deliver = [&all = All(), rows = std::move(events), added = std::move(addition)]() mutable {
    Execution execution;
    for (const auto& follower : std::views::values(all)) follower->Deliver(rows, added, execution);
  };
  if (!overlaps) return deliver();
  delivery_ = std::async(std::launch::async, std::move(deliver));
}

void Followers::CatchUp(const Positions& owned) {
  for (const bool is_export : {false, true}) {
    for (const auto& follower : std::views::values(All())) {
      const Route& route = follower->route();
      if (route.pipeline.is_export() != is_export) continue;
      follower->CatchUp(owned, route.follows.empty() || all_.at(route.follows)->Has(owned));
    }
  }
}

Followers::Progress Followers::Checkpoint() {
  Progress progress;
  for (const auto& [name, follower] : All()) {
    progress.moved[name] = follower->Checkpoint();
    progress.done[name] = follower->done();
    if (follower->failure().ok()) continue;
    progress.problems[name] = follower->failure().message();
    // It no longer knows how far it had got.
    progress.done[name] =
        ArchiveOf(*place_->project).jobs().ProgressOf(name, place_->archive_id).ValueOr({});
  }
  return progress;
}

Result<bool> Followers::HaveAll(const Positions& owned) {
  Status failure;
  for (const auto& [name, follower] : All()) {
    const std::string& follows = follower->route().follows;
    const bool is_stuck =
        !follower->failure().ok() || (!follows.empty() && !all_.at(follows)->failure().ok());
    if (!is_stuck && !follower->Has(owned)) return false;
    failure &= InContext(follower->failure(), ErrorKind::kStore,
                         Concat("The events are archived, but have not reached ", Quote(name)));
  }
  ARROW_RETURN_NOT_OK(failure);
  return true;
}

}  // namespace featurewell::stream
