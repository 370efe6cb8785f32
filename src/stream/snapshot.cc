#include "stream/snapshot.h"

#include <algorithm>
#include <vector>

#include "online/tiles.h"
#include "runtime/hash.h"
#include "stream/jobs.h"
#include "stream/stored_marks.h"

namespace featurewell::stream {
namespace {

using Kind = StateFile::Kind;

/// One that is damaged is as good as none, and is replaced.
Result<std::optional<StateFile::Header>> HeaderOf(const std::filesystem::path& path) {
  const auto file = StateFile::Open(path);
  if (KindOf(file.status()) == ErrorKind::kStore) return file.status();
  const std::optional<StateFile> opened = file.ValueOr(std::nullopt);
  return opened ? std::optional(opened->header()) : std::nullopt;
}

}  // namespace

Snapshotter::Snapshotter(const OnlineProject& project, const FeatureView& view,
                         const OnlineStore& store)
    : project_(&project),
      view_(&view),
      store_(&store),
      folder_(ArchiveOf(project).FolderOf(Archive::Shelf::kSnapshots, view.name) /
              ToHex(HashBytes(store.name()))) {}

Result<bool> Snapshotter::Refresh(int64_t longest_us, Execution& execution) const {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store_->Load());
  ARROW_RETURN_NOT_OK(project_->RequireIntact(*store_, *manifest, view_->name));
  StateFile::Header now{.taken_us = NowMicros()};
  ARROW_ASSIGN_OR_RAISE(now.state, SettledState(*manifest, view_->name, *project_));
  const StoredRevision* revision = now.state.FindRevision(now.state.ServingRevision());
  ARROW_ASSIGN_OR_RAISE(const auto version, HeaderOf(version_file()));
  ARROW_ASSIGN_OR_RAISE(const auto live, HeaderOf(live_file()));
  // An empty store that has taken the place of a lost one is waiting for this very snapshot.
  if (revision == nullptr || (version && version->state.active != 0 && now.state.active == 0)) {
    return false;
  }

  const bool has_new_version = !version || version->state.change != now.state.change;
  if (has_new_version) ARROW_RETURN_NOT_OK(TakeVersion(now, execution));
  const bool is_of_revision = live && live->state.ServingRevision() == revision->id;
  if (is_of_revision && now.taken_us - live->taken_us < longest_us) return has_new_version;
  ARROW_ASSIGN_OR_RAISE(const auto standing,
                        ArchiveOf(*project_).StreamOf(view_->push_source).Read());
  now.archive = standing.id;
  if (revision->offset_space != 0) {
    ARROW_ASSIGN_OR_RAISE(now.marks,
                          (StoredMarks{*store_, revision->offset_space, standing.id}.Read(
                              PartitionsOf(standing.positions))));
  }
  if (is_of_revision && longest_us > 0 && now.marks == live->marks) return has_new_version;
  ARROW_RETURN_NOT_OK(TakeLive(now, execution));
  return true;
}

Status Snapshotter::TakeVersion(const StateFile::Header& header, Execution& execution) const {
  StateFile::Writer out;
  ARROW_RETURN_NOT_OK(out.Begin(version_file(), header, execution));
  const Version* active = header.state.FindVersion(header.state.active);
  for (const Segment& segment : active != nullptr ? active->Segments() : std::vector<Segment>()) {
    // Rows that a key ttl removes are not to come back, and may be partly gone.
    if (segment.expires_at != 0) continue;
    const std::string name = ToHex(segment.id);
    ARROW_RETURN_NOT_OK(store_->ForEachBucket(
        segment, [&](std::string_view bucket) { return out.Add(Kind::kBucket, name, bucket); }));
  }
  return out.Commit();
}

Status Snapshotter::AddEvents(uint64_t space, std::string_view key, std::string_view node,
                              StateFile::Writer& out) const {
  std::vector<Tile> tiles;
  ReadTiles(node, tiles);
  std::vector<std::string> addresses;
  std::string event;
  for (const Tile& tile : tiles) {
    if (tile.has_node()) {
      addresses.push_back(tile.Address());
      continue;
    }
    event.clear();
    AppendTile(tile, event);
    // As `ReadEvent` takes it, with no arrival.
    AppendVarint(event, 0);
    ARROW_RETURN_NOT_OK(out.Add(Kind::kEvent, key, event));
  }
  if (addresses.empty()) return Status::OK();
  Store::Wanted below;
  for (const std::string& address : addresses) below.cells.push_back({space, key, address});
  ARROW_ASSIGN_OR_RAISE(const Store::Found found, store_->Named(store_->bytes().Read(below)));
  for (const std::string_view each : found.cells) {
    ARROW_RETURN_NOT_OK(AddEvents(space, key, each, out));
  }
  return Status::OK();
}

Status Snapshotter::TakeLive(const StateFile::Header& header, Execution& execution) const {
  const StoredRevision& revision = *header.state.FindRevision(header.state.ServingRevision());
  ARROW_ASSIGN_OR_RAISE(const LayoutPtr layout, project_->LayoutOf(revision));
  const auto deletions = header.state.deletion_spaces.find(KeySignature(*layout));
  const uint64_t interruptions = store_->bytes().interruptions();
  StateFile::Writer out;
  ARROW_RETURN_NOT_OK(out.Begin(live_file(), header, execution));
  // The spaces are looked up after the marks were read: the first event may have come in between.
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr before, store_->Load());
  const auto revision_in = [&](const Manifest& manifest) {
    const ViewState* state = manifest.FindView(view_->name);
    const StoredRevision* own = state == nullptr ? nullptr : state->FindRevision(revision.id);
    return own == nullptr ? StoredRevision() : *own;
  };
  const StoredRevision current = revision_in(*before);
  for (const auto& [kind, space] :
       {std::pair(Kind::kDeletion,
                  deletions == header.state.deletion_spaces.end() ? 0 : deletions->second),
        std::pair(Kind::kRow, current.row_space), std::pair(Kind::kEvent, current.event_space)}) {
    const auto add = [&, own = kind, in = space](std::string_view key, std::string_view root) {
      return own == Kind::kEvent ? AddEvents(in, key, WithoutTag(root), out)
                                 : out.Add(own, key, WithoutTag(root));
    };
    if (space != 0) ARROW_RETURN_NOT_OK(store_->Named(store_->bytes().Scan(space, add)));
  }
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr after, store_->Load());
  const StoredRevision latest = revision_in(*after);
  if (latest.id != revision.id || latest.offset_space != revision.offset_space ||
      store_->bytes().interruptions() != interruptions) {
    return store_->Named(
        Error(ErrorKind::kStore, "it restarted or changed while it was being copied. Try again."));
  }
  return out.Commit();
}

}  // namespace featurewell::stream
