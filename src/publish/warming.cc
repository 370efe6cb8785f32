#include "publish/warming.h"

#include <algorithm>
#include <ranges>
#include <thread>
#include <utility>

#include "online/fetcher.h"
#include "publish/hot_ids.h"

namespace featurewell {
namespace {

/// Null if it has none.
const HotList* HotListOf(const FeatureView& view, const Manifest& lists) {
  const auto found =
      view.entities.size() == 1 ? lists.hot_ids.find(view.entities[0]) : lists.hot_ids.end();
  return found == lists.hot_ids.end() || found->second.empty() ? nullptr : &found->second.back();
}

/// One that cannot have hot ids has an empty manifest.
Result<SnapshotPtr> ManifestOfLists(const OnlineProject& project) {
  const auto& store = project.stores().at(kDefaultStore);
  if (store && store->feast() == nullptr) return store->Load();
  return std::make_shared<const Snapshot>();
}

}  // namespace

Status AnnounceAndWait(std::span<const Activation> activations, const OnlineProject& project,
                       Execution& execution) {
  constexpr std::chrono::microseconds kEachKey{10};
  constexpr std::chrono::milliseconds kStep{50};
  const auto is_cached = [](const Activation& each) {
    return each.draft->store().bytes().is_remote();
  };
  if (std::ranges::none_of(activations, is_cached)) return Status::OK();
  // Warming is only for speed, so a default store that is down holds up no other.
  const SnapshotPtr lists = ManifestOfLists(project).ValueOr(std::make_shared<const Snapshot>());
  int64_t keys = 0;
  for (const Activation& each : activations) {
    if (!is_cached(each) || lists->hot_ids.empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const FeatureView view, project.FindView(each.view));
    const HotList* list = HotListOf(view, *lists);
    if (list == nullptr) continue;
    keys += list->count;
    ARROW_RETURN_NOT_OK(each.draft->Edit([&](Manifest& /*manifest*/, Draft& own) {
      own.upcoming[each.view] = each.version;
      return Status::OK();
    }));
  }
  if (keys == 0) return Status::OK();
  for (auto left = (4 * CacheWarmer::kInterval) + (keys * kEachKey); left.count() > 0;
       left -= kStep) {
    std::this_thread::sleep_for(kStep);
    ARROW_RETURN_NOT_OK(execution.Advance(0));
  }
  return Status::OK();
}

Status CacheWarmer::WarmVersion(const StoreState& state, const FeatureView& view, Version version,
                                const HotList& list) {
  constexpr int64_t kIdsPerRead = 2'000;
  std::string name = ToHex(list.ids.id);
  for (const Segment& segment : version.Segments()) name += ToHex(segment.id);
  if (!was_warm_.contains(name) && !is_warm_.contains(name)) {
    Manifest switched = *state.snapshot;
    version.number = std::max<int64_t>(version.number, 1);
    switched.views[view.name].Activate(version);
    ARROW_ASSIGN_OR_RAISE(const ServedView served,
                          ServedView::Recall(view, state.store, switched, *project_));
    ARROW_ASSIGN_OR_RAISE(const HotIds hot, GetHotIds(*project_, view.entities[0], list.number));
    for (int64_t first = 0; first < hot.ids->length(); first += kIdsPerRead) {
      const ArrayPtr ids = hot.ids->Slice(first, kIdsPerRead);
      ARROW_ASSIGN_OR_RAISE(EntityKeys keys,
                            served.EncodeKeys({ids}, static_cast<size_t>(ids->length())));
      keys.KeepDistinct();
      Lookups lookups(state, cache_.get());
      ARROW_RETURN_NOT_OK(ReadAhead(served, keys, lookups));
      keys_read_ += ids->length();
    }
  }
  is_warm_.insert(name);
  return Status::OK();
}

Status CacheWarmer::WarmStore(const OnlineStore& store, const Manifest& lists) {
  StoreState state{&store};
  ARROW_ASSIGN_OR_RAISE(state.snapshot, store.Load());
  for (const auto& [name, view_state] : state.snapshot->views) {
    const Result<FeatureView> view = project_->FindView(name);
    const HotList* list = view.ok() ? HotListOf(*view, lists) : nullptr;
    if (list == nullptr || project_->StoresOf(*view).ValueOr(std::vector{&store})[0] != &store) {
      continue;
    }
    std::vector<Version> versions{ActiveOf(view_state)};
    for (const Draft& draft : state.snapshot->drafts) {
      if (draft.upcoming.contains(name)) versions.push_back(draft.upcoming.at(name));
    }
    for (const Version& version : versions) {
      if (version.Segments().empty()) continue;
      ARROW_RETURN_NOT_OK(InView(name, WarmVersion(state, *view, version, *list)));
    }
  }
  return Status::OK();
}

Result<int64_t> CacheWarmer::Refresh() {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr lists, ManifestOfLists(*project_));
  if (lists->hot_ids.empty()) return 0;
  std::string tags = ToHex(lists->tag);
  std::vector<const OnlineStore*> stores;
  for (const auto& store : std::views::values(project_->stores())) {
    if (!store || store->feast() != nullptr || !store->bytes().is_remote()) continue;
    if (const auto manifest = store->Load(); manifest.ok()) {
      tags += ToHex((*manifest)->tag);
      stores.push_back(store.get());
    }
  }
  if (tags == tags_) return 0;
  keys_read_ = 0;
  Status outcome;
  for (const OnlineStore* store : stores) outcome &= WarmStore(*store, *lists);
  if (outcome.ok()) was_warm_.clear();
  was_warm_.merge(std::exchange(is_warm_, {}));
  // Only a store's failure may pass by itself, and a manifest that has changed is no failure.
  if (KindOf(outcome) != ErrorKind::kStore) tags_ = tags;
  if (!IsMissing(outcome)) ARROW_RETURN_NOT_OK(outcome);
  return keys_read_;
}

}  // namespace featurewell
