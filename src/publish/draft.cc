#include "publish/draft.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "runtime/periodic.h"

namespace featurewell {
namespace {

void EndAbandonedDrafts(Manifest& manifest) {
  std::erase_if(manifest.drafts, [](const Draft& draft) { return draft.IsAbandoned(); });
}

/// A switch is off once its lead has neither made it nor still has the draft that could.
Status Settle(const OnlineProject& project, const std::string& view, Manifest& manifest) {
  const PendingSwitch pending = manifest.views[view].pending.front();
  ARROW_ASSIGN_OR_RAISE(const OnlineStore* lead, project.FindStore(pending.lead));
  ARROW_ASSIGN_OR_RAISE(SnapshotPtr of_lead, lead->Edit([](Manifest& own) {
    EndAbandonedDrafts(own);
    return Status::OK();
  }));
  ARROW_ASSIGN_OR_RAISE(manifest.views[view],
                        SettledState(manifest, view, [&](const std::string&) { return of_lead; }));
  if (std::ranges::count(of_lead->drafts, pending.id, &Draft::id) == 0) {
    manifest.views[view].pending.clear();
  }
  return Status::OK();
}

std::vector<Version> VersionsOf(const ViewState& state) {
  std::vector<Version> versions = state.versions;
  for (const PendingSwitch& pending : state.pending) versions.push_back(pending.version);
  return versions;
}

void DropUnusedRevisions(ViewState& state, const std::vector<Draft>& drafts) {
  std::set<uint64_t> used{state.pushed_revision};
  for (const Version& version : VersionsOf(state)) used.insert(version.revision);
  for (const Draft& draft : drafts) used.insert(draft.revisions.begin(), draft.revisions.end());
  std::erase_if(state.revisions,
                [&](const StoredRevision& each) { return !used.contains(each.id); });
}

/// The ids of segments and spaces.
std::set<uint64_t> InUse(const Manifest& manifest) {
  std::set<uint64_t> used;
  for (const auto& [name, state] : manifest.views) {
    for (const Version& version : VersionsOf(state)) {
      for (const Segment& segment : version.Segments()) used.insert(segment.id);
    }
    for (const StoredRevision& each : state.revisions) {
      used.insert({each.row_space, each.event_space, each.offset_space});
    }
    for (const auto& deletions : state.deletion_spaces) used.insert(deletions.second);
  }
  for (const auto& [entity, lists] : manifest.hot_ids) {
    for (const HotList& list : lists) used.insert(list.ids.id);
  }
  for (const Draft& draft : manifest.drafts) {
    used.insert(draft.segments.begin(), draft.segments.end());
  }
  return used;
}

Status Collect(const OnlineProject& project, const OnlineStore& store, uint64_t ended_draft) {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr tidy, store.Edit([&](Manifest& manifest) {
    EndAbandonedDrafts(manifest);
    std::erase_if(manifest.drafts, [&](const Draft& draft) { return draft.id == ended_draft; });
    for (auto& [name, state] : manifest.views) {
      // If its lead is down, the switch stays pending and keeps its version.
      if (!state.pending.empty()) std::ignore = Settle(project, name, manifest);
      DropUnusedRevisions(state, manifest.drafts);
    }
    std::erase_if(manifest.views, [](const auto& entry) { return entry.second == ViewState(); });
    return Status::OK();
  }));
  // Nothing comes back into use, so these can go with no lock held.
  const std::set<uint64_t> used = InUse(*tidy);
  std::set<uint64_t> dropped;
  for (const Segment& segment : tidy->segments) {
    if (used.contains(segment.id)) continue;
    ARROW_RETURN_NOT_OK(store.Named(store.bytes().Drop(segment)));
    dropped.insert(segment.id);
  }
  for (const uint64_t space : tidy->spaces) {
    if (used.contains(space)) continue;
    ARROW_RETURN_NOT_OK(store.Named(store.bytes().DropSpace(space)));
    dropped.insert(space);
  }
  if (dropped.empty()) return Status::OK();
  return store
      .Edit([&](Manifest& manifest) {
        std::erase_if(manifest.segments,
                      [&](const Segment& each) { return dropped.contains(each.id); });
        std::erase_if(manifest.spaces, [&](uint64_t space) { return dropped.contains(space); });
        return Status::OK();
      })
      .status();
}

}  // namespace

StoreDraft::~StoreDraft() {
  if (!renewer_.joinable()) return;
  renewer_ = {};
  NoteOwnDraft(id_, false);
  // A store that is full may refuse every change until it has room, and this draft is what it can
  // spare. Whatever fails here, the next draft tries again.
  const auto drop_unused = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, store_->Load());
    Manifest without = *snapshot;
    std::erase_if(without.drafts, [&](const Draft& draft) { return draft.id == id_; });
    const std::set<uint64_t> used = InUse(without);
    for (const Segment& segment : without.segments) {
      if (!used.contains(segment.id)) ARROW_RETURN_NOT_OK(store_->bytes().Drop(segment));
    }
    return Collect(*project_, *store_, id_);
  };
  if (Catching([&] { return Collect(*project_, *store_, id_); }).ok()) return;
  if (!may_have_switched_) std::ignore = Catching(drop_unused);
}

Result<SnapshotPtr> StoreDraft::Begin(const std::function<Status(Manifest&, Draft&)>& prepare) {
  ARROW_RETURN_NOT_OK(CollectGarbage(*project_, *store_));
  NoteOwnDraft(id_, true);
  renewer_ = Periodically(Draft::kLongestSilence / 10, [this] {
    std::ignore = Catching([&] { return Edit([](Manifest&, Draft&) { return Status::OK(); }); });
  });
  return store_->Edit([&](Manifest& manifest) {
    Draft& draft = manifest.drafts.emplace_back(Draft{id_, ThisProcess(), NowMicros()});
    return prepare ? prepare(manifest, draft) : Status::OK();
  });
}

Result<SnapshotPtr> StoreDraft::Edit(const std::function<Status(Manifest&, Draft&)>& edit) const {
  return store_->Edit([&](Manifest& manifest) {
    const auto draft = std::ranges::find(manifest.drafts, id_, &Draft::id);
    if (draft == manifest.drafts.end()) {
      return store_->Named(
          Error(ErrorKind::kStore, "it no longer has this work's record, so it ",
                "restarted or the work stalled. Nothing has switched; try again."));
    }
    draft->renewed_us = NowMicros();
    return edit(manifest, *draft);
  });
}

Result<std::unique_ptr<SegmentWriter>> StoreDraft::Write(Segment& segment,
                                                         Store::Expiry expiry) const {
  segment.id = RandomId();
  const int64_t ttl = expiry == Store::Expiry::kNever ? 0 : store_->bytes().key_ttl_seconds();
  // Counted from before the first key is written, so that readers give it up before any expires.
  if (ttl > 0) segment.expires_at = static_cast<int64_t>(Now() / kNanosPerSecond) + ttl;
  ARROW_RETURN_NOT_OK(Edit([&](Manifest& manifest, Draft& draft) {
    manifest.segments.push_back(segment);
    draft.segments.push_back(segment.id);
    return Status::OK();
  }));
  return store_->Named(store_->bytes().Write(segment));
}

Result<Segment> StoreDraft::WriteWhole(std::string_view bytes) const {
  constexpr size_t kBucketBytes = size_t{256} * 1024;
  Segment segment{.buckets = (bytes.size() / kBucketBytes) + 1, .bytes = std::ssize(bytes)};
  ARROW_ASSIGN_OR_RAISE(const auto writer, Write(segment, Store::Expiry::kNever));
  for (size_t index = 0; index < segment.buckets; ++index) {
    ARROW_RETURN_NOT_OK(
        store_->Named(writer->Append(bytes.substr(index * kBucketBytes, kBucketBytes))));
  }
  ARROW_RETURN_NOT_OK(store_->Named(writer->Finish()));
  return segment;
}

Status AddRevision(const Layout& layout, Manifest& manifest, Draft& draft) {
  ARROW_ASSIGN_OR_RAISE(StoredRevision stored, AsStored(layout));
  draft.revisions.push_back(stored.id);
  ViewState& state = manifest.views[layout.view.name];
  if (StoredRevision* known = state.FindRevision(stored.id)) {
    known->view = std::move(stored.view);
  } else {
    stored.has_older_rows = state.revisions.empty();
    state.revisions.push_back(std::move(stored));
  }
  return Status::OK();
}

Status CollectGarbage(const OnlineProject& project, const OnlineStore& store) {
  return Collect(project, store, 0);
}

}  // namespace featurewell
