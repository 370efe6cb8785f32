#include "publish/live_writes.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <ranges>
#include <utility>

#include "online/served_view.h"
#include "online/vector_search.h"
#include "publish/event_version.h"
#include "publish/tile_update.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

using KeyRecords = std::span<const Record>;
using Changes = std::vector<std::optional<Store::Change>>;

/// Gives a change, or none, for each key from its records and its root.
using Planner = std::function<Result<Changes>(std::span<const KeyRecords> keys,
                                              std::span<const std::string_view> roots)>;

/// Returns the keys that another writer changed meanwhile.
Result<std::vector<KeyRecords>> Attempt(const OnlineStore& store, uint64_t space,
                                        Store::Expiry expiry, std::span<const KeyRecords> keys,
                                        const Planner& plan) {
  Store::Wanted roots;
  for (const KeyRecords own : keys) roots.cells.push_back({space, own[0].key});
  ARROW_ASSIGN_OR_RAISE(const Store::Found found, store.Named(store.bytes().Read(roots)));
  ARROW_ASSIGN_OR_RAISE(Changes planned, plan(keys, found.cells));
  std::vector<Store::Change> changes;
  std::vector<KeyRecords> changed;
  changes.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    auto& change = planned[i];
    if (!change) continue;
    changes.push_back(*std::move(change));
    changed.push_back(keys[i]);
  }
  std::vector<KeyRecords> lost;
  if (changes.empty()) return lost;
  ARROW_ASSIGN_OR_RAISE(const auto is_made,
                        store.Named(store.bytes().Swap(space, changes, expiry)));
  for (size_t i = 0; i < changed.size(); ++i) {
    if (!is_made[i]) lost.push_back(changed[i]);
  }
  return lost;
}

Status UpdateSome(const OnlineStore& store, uint64_t space, Store::Expiry expiry,
                  std::vector<KeyRecords> left, const Planner& plan) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  for (int attempt = 0; !left.empty(); ++attempt) {
    if (attempt > 0) BackOff(attempt);
    if (attempt > 0 && std::chrono::steady_clock::now() > deadline) {
      return store.Named(Error(ErrorKind::kStore, "other writers keep changing a key. Try again."));
    }
    ARROW_ASSIGN_OR_RAISE(left, Attempt(store, space, expiry, left, plan));
  }
  return Status::OK();
}

/// In the stores' own order, so that a batch touches few pages and writers lock rows alike.
Result<std::vector<KeyRecords>> OrderedKeys(std::vector<Record>& records) {
  // Comparing the first bytes as a number spares most comparisons two cache misses.
  std::vector<std::pair<uint64_t, KeyRecords>> headed;
  ARROW_RETURN_NOT_OK(ForEachKey(records, [&](KeyRecords own) {
    uint64_t head = 0;
    for (size_t i = 0; i < sizeof(head); ++i) {
      head = (head << 8U) | (i < own[0].key.size() ? static_cast<uint8_t>(own[0].key[i]) : 0U);
    }
    headed.emplace_back(head, own);
    return Status::OK();
  }));
  std::ranges::sort(headed, [](const auto& one, const auto& other) {
    return one.first != other.first ? one.first < other.first
                                    : one.second[0].key < other.second[0].key;
  });
  const auto keys = std::views::values(headed);
  return std::vector(keys.begin(), keys.end());
}

/// `execution` may be null.
Status Update(const OnlineStore& store, uint64_t space, Store::Expiry expiry,
              std::vector<Record> records, const Planner& plan, Execution* execution = nullptr) {
  // Few enough that their roots stay in the processor's cache.
  constexpr size_t kKeysPerTrip = 2048;
  ARROW_ASSIGN_OR_RAISE(const std::vector<KeyRecords> keys, OrderedKeys(records));
  const size_t trips = (keys.size() + kKeysPerTrip - 1) / kKeysPerTrip;
  const auto make_trip = [&](size_t trip) {
    const auto start_of = [&](size_t i) {
      return keys.begin() + static_cast<std::ptrdiff_t>(i * keys.size() / trips);
    };
    return UpdateSome(store, space, expiry, {start_of(trip), start_of(trip + 1)}, plan);
  };
  if (execution != nullptr) return execution->ParallelFor(trips, make_trip);
  for (size_t trip = 0; trip < trips; ++trip) ARROW_RETURN_NOT_OK(make_trip(trip));
  return Status::OK();
}

/// For a change that needs no more than the key's root. `next` gives none to leave it.
Planner ForEachRoot(
    const std::function<std::optional<std::string>(KeyRecords own, std::string_view root)>& next) {
  return [next](std::span<const KeyRecords> keys, std::span<const std::string_view> roots) {
    Changes changes(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) {
      if (auto root = next(keys[i], roots[i])) {
        changes[i] = Store::Change{std::string(keys[i][0].key), TagOf(roots[i]), *std::move(root)};
      }
    }
    return changes;
  };
}

Status ReadNodes(const OnlineStore& store, uint64_t space, std::deque<TileUpdate>& updates,
                 std::vector<Store::Found>& memory) {
  while (true) {
    Store::Wanted wanted;
    std::vector<std::string_view*> targets;
    for (TileUpdate& update : updates) update.AskForNodes(space, wanted, targets);
    if (targets.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(memory.emplace_back(), store.Named(store.bytes().Read(wanted)));
    for (size_t i = 0; i < targets.size(); ++i) *targets[i] = memory.back().cells[i];
  }
}

bool IsSearched(const Layout& layout) {
  return std::ranges::any_of(layout.view.features, &Field::vector_index);
}

}  // namespace

Result<uint64_t> LiveWriter::Space(uint64_t StoredRevision::* member, bool create) {
  uint64_t space = 0;
  ARROW_RETURN_NOT_OK(store_->Edit([&](Manifest& manifest) {
    const auto state = manifest.views.find(layout_->view.name);
    StoredRevision* revision =
        state == manifest.views.end() ? nullptr : state->second.FindRevision(layout_->revision);
    if (revision != nullptr && revision->*member == 0 && create) {
      revision->*member = manifest.AddSpace();
    }
    space = revision == nullptr ? 0 : revision->*member;
    return Status::OK();
  }));
  return space;
}

Status LiveWriter::WriteRows(std::vector<Record> rows, Ties ties) {
  ARROW_ASSIGN_OR_RAISE(const uint64_t space, Space(&StoredRevision::row_space, !rows.empty()));
  if (space == 0 || rows.empty()) return Status::OK();
  const auto next = [ties](KeyRecords own, std::string_view root) -> std::optional<std::string> {
    const std::string_view row = NewestRow(own).value;
    if (root.empty()) return Tagged(row);
    const auto order = RowStamp::Of(row) <=> RowStamp::Of(WithoutTag(root));
    const bool wins = ties == Ties::kReplace ? order >= 0 : order > 0;
    return wins ? std::optional(Tagged(row)) : std::nullopt;
  };
  ARROW_RETURN_NOT_OK(Update(*store_, space, Store::Expiry::kWithKeyTtl, std::move(rows),
                             ForEachRoot(next), execution_));
  return IsSearched(*layout_) ? MarkChange(*store_, space) : Status::OK();
}

Status LiveWriter::WriteEvents(std::vector<Record> events) {
  ARROW_ASSIGN_OR_RAISE(const uint64_t space, Space(&StoredRevision::event_space, !events.empty()));
  return space == 0 ? Status::OK() : UpdateEvents(space, std::move(events), kEarliestNanos);
}

/// A record with no value adds nothing to its key.
Status LiveWriter::UpdateEvents(uint64_t space, std::vector<Record> events, int64_t drop_before) {
  const Nanos reach = ReachOf(*layout_->windows);
  const auto plan = [&](std::span<const KeyRecords> keys,
                        std::span<const std::string_view> roots) -> Result<Changes> {
    // After the roots: a publish that has put old events back has announced itself by now.
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store_->Load());
    const int64_t oldest = std::max(drop_before, OldestNeeded(*manifest, *layout_));
    std::deque<TileUpdate> updates;
    for (size_t i = 0; i < keys.size(); ++i) {
      const Record& first = keys[i][0];
      updates.emplace_back(first.key, roots[i],
                           first.value.empty() ? std::vector<Tile>() : OrderedEvents(keys[i]),
                           oldest, reach);
    }
    std::vector<Store::Found> memory;
    ARROW_RETURN_NOT_OK(ReadNodes(*store_, space, updates, memory));
    TileBuilder builder(*layout_->windows);
    Changes changes;
    changes.reserve(keys.size());
    for (TileUpdate& update : updates) changes.push_back(update.Apply(builder));
    return changes;
  };
  return Update(*store_, space, Store::Expiry::kNever, std::move(events), plan, execution_);
}

Status LiveWriter::Hide(std::vector<Record> deletions) {
  uint64_t own_space = 0;
  ARROW_RETURN_NOT_OK(store_->Edit([&](Manifest& manifest) {
    ViewState& state = manifest.views[layout_->view.name];
    uint64_t& space = state.deletion_spaces[KeySignature(*layout_)];
    if (space == 0) {
      space = manifest.AddSpace();
      state.NoteChange();
    }
    own_space = space;
    return Status::OK();
  }));
  const auto hide = [](KeyRecords own, std::string_view root) -> std::optional<std::string> {
    const auto time = [](const Record& each) { return ByteReader(each.value).Fixed<int64_t>(); };
    const Record& latest = *std::ranges::max_element(own, {}, time);
    return DeletedUpTo(root) < time(latest) ? std::optional(Tagged(latest.value)) : std::nullopt;
  };
  return Update(*store_, own_space, Store::Expiry::kNever, std::move(deletions), ForEachRoot(hide));
}

Status LiveWriter::Delete(const EntityKeys& keys, int64_t time) {
  std::string mark;
  AppendFixed(mark, time);
  std::vector<Record> records;
  records.reserve(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) records.push_back({keys.HashAt(i), 0, keys[i], mark});
  ARROW_RETURN_NOT_OK(Hide(records));
  for (Record& record : records) record.value = {};

  const auto free_row = [&](KeyRecords /*own*/, std::string_view root) {
    const bool is_hidden = !root.empty() && RowStamp::Of(WithoutTag(root)).event_time <= time;
    return is_hidden ? std::optional(std::string()) : std::nullopt;
  };
  ARROW_ASSIGN_OR_RAISE(const uint64_t rows, Space(&StoredRevision::row_space, false));
  if (rows != 0) {
    ARROW_RETURN_NOT_OK(
        Update(*store_, rows, Store::Expiry::kNever, records, ForEachRoot(free_row)));
  }
  ARROW_ASSIGN_OR_RAISE(const uint64_t events, Space(&StoredRevision::event_space, false));
  return events == 0 ? Status::OK() : UpdateEvents(events, std::move(records), time + 1);
}

Status LiveWriter::Prune(int64_t expired) {
  ARROW_ASSIGN_OR_RAISE(const uint64_t space, Space(&StoredRevision::event_space, false));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store_->Load());
  const int64_t oldest = std::max(expired, OldestNeeded(*manifest, *layout_));
  if (space == 0 || oldest == kEarliestNanos) return Status::OK();
  RecordBatcher batches([&](std::span<const Record> keys) {
    return UpdateEvents(space, {keys.begin(), keys.end()}, expired);
  });
  ARROW_RETURN_NOT_OK(store_->bytes().Scan(space, [&](std::string_view key, std::string_view root) {
    ByteReader tiles(WithoutTag(root));
    Tile first;
    ReadTile(tiles, first);
    return first.last < oldest ? batches.Add({HashBytes(key), 0, key}) : Status::OK();
  }));
  return batches.Flush();
}

int64_t OldestNeeded(const Manifest& manifest, const Layout& layout) {
  const ViewState* state = manifest.FindView(layout.view.name);
  const auto has_revision = [&](const Draft& draft) {
    return std::ranges::count(draft.revisions, layout.revision) > 0;
  };
  if (state == nullptr || !state->pending.empty() ||
      std::ranges::any_of(manifest.drafts, has_revision)) {
    return kEarliestNanos;
  }
  int64_t oldest = kLatestNanos;
  for (const Version& version : state->versions) {
    if (version.revision == layout.revision) oldest = std::min(oldest, version.live_from);
  }
  return oldest == kLatestNanos ? kEarliestNanos : oldest;
}

Result<Deletions> ReadDeletions(const OnlineStore& store, const Layout& layout) {
  Deletions deletions;
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store.Load());
  const ViewState* state = manifest->FindView(layout.view.name);
  if (state == nullptr || !state->deletion_spaces.contains(KeySignature(layout))) return deletions;
  const auto note = [&](std::string_view key, std::string_view root) {
    deletions[std::string(key)] = DeletedUpTo(root);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(
      store.Named(store.bytes().Scan(state->deletion_spaces.at(KeySignature(layout)), note)));
  return deletions;
}

}  // namespace featurewell
