#include "online/online_store.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "online/segment_file.h"
#include "runtime/deadline.h"

namespace featurewell {
namespace {

/// Its root is only a tag, which every read checks. Its text is a node, under the same tag.
constexpr Store::Cell kManifestTag{.space = 0};
constexpr Store::Cell kManifestText{.space = 0, .node = "manifest"};

bool LacksBuckets(const Store::Found& found) {
  return std::ranges::any_of(found.buckets, [](const auto& bucket) { return !bucket; });
}

}  // namespace

std::string Tagged(std::string_view value) {
  std::string root;
  root.reserve(kTagBytes + value.size());
  AppendFixed(root, RandomId());
  return std::move(root.append(value));
}

SnapshotPtr OnlineStore::Remember(SnapshotPtr snapshot) const {
  const std::scoped_lock lock(latest_->mutex);
  return latest_->snapshot = std::move(snapshot);
}

SnapshotPtr OnlineStore::LastKnown() const {
  const std::scoped_lock lock(latest_->mutex);
  return latest_->snapshot;
}

Status OnlineStore::Trip(const std::function<Status()>& trip) const {
  const std::chrono::milliseconds patience = StorePatience::OfThisThread();
  if (patience.count() == 0) return Named(trip());
  std::unique_lock lock(latest_->mutex);
  Breaker& breaker = latest_->breakers[patience];
  ARROW_RETURN_NOT_OK(breaker.Admit(Breaker::Clock::now(), patience));
  lock.unlock();
  const Deadline deadline(patience);
  Status outcome = Named(trip());
  lock.lock();
  breaker.Record(outcome, Breaker::Clock::now());
  return outcome;
}

bool OnlineStore::is_breaker_open() const {
  const std::scoped_lock lock(latest_->mutex);
  return std::ranges::any_of(std::views::values(latest_->breakers), &Breaker::is_open);
}

Result<Store::Found> OnlineStore::Fetch(const Store::Wanted& wanted) const {
  Store::Found found;
  ARROW_RETURN_NOT_OK(Trip([&] { return bytes_->Read(wanted).Value(&found); }));
  return found;
}

Result<SnapshotPtr> OnlineStore::Load() const {
  SnapshotPtr known = LastKnown();
  ARROW_ASSIGN_OR_RAISE(Store::Found found, Fetch({.cells = {kManifestTag}}));
  if (TagOf(found.cells[0]) == known->tag) return known;
  ARROW_ASSIGN_OR_RAISE(found, Fetch({.cells = {kManifestText}}));
  if (found.cells[0].empty()) return std::make_shared<Snapshot>();
  ARROW_ASSIGN_OR_RAISE(Manifest manifest, Named(Manifest::Parse(WithoutTag(found.cells[0]))));
  return Remember(std::make_shared<Snapshot>(Snapshot{std::move(manifest), TagOf(found.cells[0])}));
}

Result<SnapshotPtr> OnlineStore::Edit(const std::function<Status(Manifest&)>& edit) const {
  constexpr int kMostAttempts = 1000;
  for (int attempt = 0; attempt < kMostAttempts; BackOff(attempt++)) {
    ARROW_ASSIGN_OR_RAISE(SnapshotPtr before, Load());
    const auto after = std::make_shared<Snapshot>(*before);
    ARROW_RETURN_NOT_OK(edit(*after));
    if (static_cast<const Manifest&>(*after) == *before) return before;
    const std::string text = Tagged(after->Serialize());
    after->tag = TagOf(text);
    const Store::Change change{.expected_tag = before->tag,
                               .root = text.substr(0, kTagBytes),
                               .nodes = {{std::string(kManifestText.node), text}}};
    ARROW_ASSIGN_OR_RAISE(const auto is_made, Named(bytes_->Swap(kManifestTag.space, {&change, 1},
                                                                 Store::Expiry::kNever)));
    if (is_made[0]) return Remember(after);
  }
  return Named(Error(ErrorKind::kStore, "other writers keep changing it. Try again."));
}

Result<Store::Found> OnlineStore::Read(Store::Wanted wanted, const Snapshot& snapshot) const {
  wanted.cells.push_back(kManifestTag);
  ARROW_ASSIGN_OR_RAISE(Store::Found found, Fetch(wanted));
  if (TagOf(found.cells.back()) != snapshot.tag || LacksBuckets(found)) return Named(Missing());
  found.cells.pop_back();
  return found;
}

Status OnlineStore::ForEachBucket(const Segment& segment,
                                  const std::function<Status(std::string_view)>& visit) const {
  constexpr uint64_t kBytesPerTrip = uint64_t{2} << 20U;
  ARROW_ASSIGN_OR_RAISE(const auto file, Named(bytes_->Map(segment)));
  const uint64_t each = (static_cast<uint64_t>(segment.bytes) / segment.buckets) + 64;
  for (uint64_t index = 0; index < segment.buckets;) {
    if (file) {
      ARROW_RETURN_NOT_OK(visit(file->Bucket(index++)));
      continue;
    }
    Store::Wanted page;
    while (index < segment.buckets && page.buckets.size() * each < kBytesPerTrip) {
      page.buckets.push_back({segment.id, index++});
    }
    ARROW_ASSIGN_OR_RAISE(const Store::Found found, Named(bytes_->Read(page)));
    if (LacksBuckets(found)) return Named(Missing());
    for (const auto& bucket : found.buckets) ARROW_RETURN_NOT_OK(visit(bucket.value_or("")));
  }
  return Status::OK();
}

Result<std::string> OnlineStore::ReadWhole(const Segment& segment) const {
  std::string whole;
  whole.reserve(static_cast<size_t>(segment.bytes));
  ARROW_RETURN_NOT_OK(ForEachBucket(segment, [&](std::string_view bucket) {
    whole += bucket;
    return Status::OK();
  }));
  return whole;
}

}  // namespace featurewell
