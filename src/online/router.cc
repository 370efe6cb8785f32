#include "online/router.h"

#include <algorithm>

namespace featurewell {
namespace {

Status Exhausted(const std::string& name) {
  return Blaming(Error(ErrorKind::kStore, Quote(name), " cannot serve."), name);
}

}  // namespace

Result<ServedView> Router::Serve(const FeatureView& defined) {
  ARROW_RETURN_NOT_OK(RequireOnline(defined));
  if (outage_->is_total) return Unread(defined, nullptr);
  ARROW_ASSIGN_OR_RAISE(const auto stores, project_->StoresOf(defined));
  if (auto own = FromStore(defined, *stores.front()); !IsDown(own.status())) return own;
  for (size_t tier = 0; tier < fallback_.size(); ++tier) {
    const std::string& name = fallback_[tier];
    if (name == kDefaultsFallback) return Unread(defined, stores.front());
    const OnlineStore* store = Holder(name, stores);
    if (store == nullptr && name != kCacheFallback) continue;
    Result<ServedView> served = store != nullptr
                                    ? FromStore(defined, *store)
                                    : FromCache(defined, stores, fallback_.subspan(tier + 1));
    if (served.ok()) served->fallback = name;
    if (!IsDown(served.status()) && CulpritOf(served.status()) != kCacheFallback) return served;
  }
  return Error(ErrorKind::kStore, "No fallback could stand in for the view ", Quote(defined.name),
               ".");
}

/// The store of that name, if it is up and among those that hold a view.
const OnlineStore* Router::Holder(const std::string& name, const Stores& stores) const {
  const OnlineStore* store = project_->FindStore(name).ValueOr(nullptr);
  const bool holds = std::ranges::count(stores, store) > 0;
  return holds && !outage_->down.contains(store->name()) ? store : nullptr;
}

Result<SnapshotPtr> Router::Note(const OnlineStore& store, bool is_down) {
  const auto known = std::ranges::find(stores_, &store, &StoreState::store);
  if (known != stores_.end()) return known->snapshot;
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr snapshot, is_down ? store.LastKnown() : store.Load());
  return stores_.emplace_back(&store, std::move(snapshot), is_down).snapshot;
}

Result<ServedView> Router::FromStore(const FeatureView& defined, const OnlineStore& store) {
  const SnapshotFinder find_manifest = [&](const std::string& name) -> Result<SnapshotPtr> {
    ARROW_ASSIGN_OR_RAISE(const OnlineStore* named, project_->FindStore(name));
    if (outage_->down.contains(named->name())) return Exhausted(named->name());
    return Note(*named, /*is_down=*/false);
  };
  if (outage_->down.contains(store.name())) return Exhausted(store.name());
  return ServedView::Find(defined, store, *project_, find_manifest, *transformer_);
}

/// It may lack rows only if nothing but the defaults comes after it.
Result<ServedView> Router::FromCache(const FeatureView& defined, const Stores& stores,
                                     std::span<const std::string> after) {
  const bool is_last =
      !after.empty() && after.back() == kDefaultsFallback &&
      std::ranges::none_of(after, [&](const auto& name) { return Holder(name, stores); });
  const OnlineStore& store = *stores.front();
  if ((!is_last && outage_->down.contains(kCacheFallback)) ||
      !outage_->down.contains(store.name())) {
    return Exhausted(kCacheFallback);
  }
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, Note(store, /*is_down=*/true));
  ARROW_ASSIGN_OR_RAISE(ServedView served,
                        ServedView::Recall(defined, &store, *snapshot, *project_));
  served.may_lack_rows = is_last;
  if (!served.is_cacheable()) return Exhausted(kCacheFallback);
  return served;
}

Result<ServedView> Router::Unread(const FeatureView& defined, const OnlineStore* store) const {
  const SnapshotPtr known = store != nullptr ? store->LastKnown() : std::make_shared<Snapshot>();
  ARROW_ASSIGN_OR_RAISE(ServedView served, ServedView::Recall(defined, store, *known, *project_));
  served.fallback = kDefaultsFallback;
  served.is_read = false;
  return served;
}

}  // namespace featurewell
