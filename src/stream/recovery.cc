#include "stream/recovery.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include <arrow/table.h>

#include "publish/draft.h"
#include "publish/live_targets.h"
#include "publish/live_writes.h"
#include "publish/publisher.h"
#include "runtime/hash.h"
#include "sources/reading.h"
#include "stream/jobs.h"
#include "stream/snapshot.h"
#include "stream/store_sink.h"
#include "stream/stored_marks.h"

namespace featurewell::stream {
namespace {

using Kind = StateFile::Kind;

std::vector<Segment*> SegmentsOf(Version& version) {
  std::vector<Segment*> all;
  all.reserve(version.events.size() + version.rows.size());
  for (Segment& segment : version.events) all.push_back(&segment);
  for (RowSegment& part : version.rows) {
    all.push_back(&part.rows);
    for (Segment& index : std::views::values(part.vector_indexes)) all.push_back(&index);
  }
  return all;
}

/// Of one view in one store.
class Recovery {
 public:
  Recovery(const OnlineProject& project, const FeatureView& view, const OnlineStore& store,
           SourceOpener& opener, Run& run)
      : project_(&project),
        view_(&view),
        store_(&store),
        opener_(&opener),
        run_(&run),
        archive_(opener.archive().StreamOf(view.push_source)),
        draft_(project, store, RandomId()) {}

  bool needs_publish() const { return is_lost_ && !version_file_; }

  Status Restore() {
    ARROW_RETURN_NOT_OK(Survey());
    ARROW_RETURN_NOT_OK(draft_.Begin(
        [&](Manifest& manifest, Draft& own) { return AddRevision(*layout_, manifest, own); }));
    ARROW_RETURN_NOT_OK(RestoreDeletions());
    if (live_file_) ARROW_RETURN_NOT_OK(RestoreLive(*live_file_));
    return version_file_ && version_.number != 0 ? RestoreVersion(*version_file_) : Status::OK();
  }

  Status Finish() {
    ARROW_RETURN_NOT_OK(ReplayArchive());
    if (!version_file_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr after,
                          draft_.Switch([&](Manifest& manifest, Draft& /*own*/) {
                            ViewState& state = manifest.views[view_->name];
                            state.change = std::max(state.change, before_.change);
                            state.last_number = std::max(state.last_number, before_.last_number);
                            state.pushed_revision = layout_->revision;
                            version_.number != 0 ? state.Activate(version_) : state.NoteChange();
                            return Status::OK();
                          }));
    project_->NoteSeen(*store_, *after, view_->name);
    return Status::OK();
  }

 private:
  Execution& execution() const { return opener_->execution(); }
  void Plan(std::string_view step) const {
    run_->plan.push_back(Concat(view_->name, " in ", store_->name(), ": ", step));
  }

  /// Chooses the revision, and the files that are of use.
  Status Survey() {
    const Snapshotter snapshots(*project_, *view_, *store_);
    ARROW_ASSIGN_OR_RAISE(version_file_, StateFile::Open(snapshots.version_file()));
    ARROW_ASSIGN_OR_RAISE(live_file_, StateFile::Open(snapshots.live_file()));
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store_->Load());
    ARROW_ASSIGN_OR_RAISE(ViewState state, SettledState(*manifest, view_->name, *project_));
    ARROW_ASSIGN_OR_RAISE(auto seen, project_->runs().SeenChanges(store_->bytes().Describe()));
    if (version_file_) before_ = version_file_->header().state;
    if (const Version* active = before_.FindVersion(before_.active)) version_ = *active;
    is_lost_ = state.change < seen[view_->name] || state.active == 0;
    const bool is_outdated = state.change < seen[view_->name] && before_.change < seen[view_->name];
    const auto expires = [](const Segment& segment) { return segment.expires_at != 0; };
    if (!is_lost_ || is_outdated || std::ranges::any_of(version_.Segments(), expires)) {
      version_file_.reset();
    }
    if (version_file_) state = before_;
    const StoredRevision* revision =
        needs_publish() ? nullptr : state.FindRevision(state.ServingRevision());
    ARROW_ASSIGN_OR_RAISE(layout_, revision != nullptr ? project_->LayoutOf(*revision)
                                                       : DefinedLayout(*view_, nullptr, *opener_));
    if (!live_file_) return Status::OK();
    const ViewState& then = live_file_->header().state;
    ARROW_ASSIGN_OR_RAISE(live_layout_,
                          project_->LayoutOf(*then.FindRevision(then.ServingRevision())));
    if (has_its_live_state()) live_ = live_file_->header();
    return Status::OK();
  }

  bool has_its_live_state() const {
    return live_layout_ && live_layout_->revision == layout_->revision;
  }

  Status RestoreDeletions() {
    ARROW_ASSIGN_OR_RAISE(const auto deletions, archive_.DeletionsOf(view_->name));
    RecordBatcher batches([&](std::span<const Record> some) {
      return LiveWriter(*store_, layout_).Hide({some.begin(), some.end()});
    });
    for (const StreamArchive::Deletion& deletion : deletions) {
      if (deletion.signature != KeySignature(*layout_)) continue;
      std::string time;
      AppendFixed(time, deletion.time);
      for (const std::string& key : deletion.keys) {
        ARROW_RETURN_NOT_OK(batches.Add({HashBytes(key), 0, key, time}));
      }
    }
    return batches.Flush();
  }

  Status RestoreLive(const StateFile& file) {
    if (KeySignature(*live_layout_) != KeySignature(*layout_)) return Status::OK();
    Plan("restore the live state of " +
         FormatInstant(ToNanos(file.header().taken_us, TimeUnit::MICRO)));
    LiveWriter writer(*store_, layout_);
    using Some = std::span<const Record>;
    RecordBatcher deletions([&](Some some) { return writer.Hide({some.begin(), some.end()}); });
    RecordBatcher rows([&](Some some) {
      return writer.WriteRows({some.begin(), some.end()}, LiveWriter::Ties::kKeep);
    });
    RecordBatcher events([&](Some some) { return writer.WriteEvents({some.begin(), some.end()}); });
    int64_t& count = run_->counts["from_snapshots"];
    const auto restore = [&](Kind kind, const Record& record) {
      if (kind == Kind::kDeletion) return deletions.Add(record);
      if (!has_its_live_state()) return Status::OK();
      ++count;
      return (kind == Kind::kRow ? rows : events).Add(record);
    };
    ARROW_RETURN_NOT_OK(file.Read(restore, execution()));
    return deletions.Flush() & rows.Flush() & events.Flush();
  }

  Status RestoreVersion(const StateFile& file) {
    Plan(Concat("restore version ", version_.number));
    std::map<std::string, std::unique_ptr<SegmentWriter>, std::less<>> writers;
    for (Segment* segment : SegmentsOf(version_)) {
      auto& writer = writers[ToHex(segment->id)];
      ARROW_ASSIGN_OR_RAISE(writer, draft_.Write(*segment, Store::Expiry::kNever));
    }
    const auto restore = [&](Kind /*kind*/, const Record& bucket) {
      const auto writer = writers.find(bucket.key);
      ByteReader::Require(writer != writers.end());
      return store_->Named(writer->second->Append(bucket.value));
    };
    ARROW_RETURN_NOT_OK(file.Read(restore, execution()));
    for (const auto& writer : std::views::values(writers)) {
      ARROW_RETURN_NOT_OK(store_->Named(writer->Finish()));
    }
    return Status::OK();
  }

  Status ReplayArchive() {
    Plan("write the archived events that it may lack");
    const auto write = [&](Events& events) -> Status {
      run_->counts["from_the_archive"] += events.rows()->num_rows();
      ARROW_RETURN_NOT_OK(WriteLive(*store_, layout_, events, execution()));
      return execution().Advance(0);
    };
    ARROW_RETURN_NOT_OK(ReplayPushes(write));
    ARROW_ASSIGN_OR_RAISE(const auto standing, archive_.Read());
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store_->Load());
    int64_t oldest = OldestUsefulTo(*layout_, *manifest, NewestWatermark(standing.positions));
    if (version_file_ && !layout_->has_rows()) oldest = std::max(oldest, version_.live_from);
    const Backlog backlog =
        Backlog::Between(live_.archive == standing.id ? live_.marks : Marks(), standing.positions);
    ARROW_RETURN_NOT_OK(backlog.Read(archive_, oldest, execution(), write));
    ARROW_ASSIGN_OR_RAISE(const uint64_t space,
                          LiveWriter(*store_, layout_).Space(&StoredRevision::offset_space, true));
    return StoredMarks{*store_, space, standing.id}
        .Advance({}, MarksOf(standing.positions))
        .status();
  }

  Status ReplayPushes(const std::function<Status(Events&)>& write) const {
    // A push may reach the store some time after its rows were stamped.
    constexpr int64_t kLongestPushUs = 3'600'000'000;
    ARROW_ASSIGN_OR_RAISE(const auto files, opener_->archive().Pushed(*view_, execution()));
    for (const Dataset::File& file : files) {
      ARROW_ASSIGN_OR_RAISE(TablePtr rows, ReadAsStored(file, execution()));
      if (TimesOf(*rows, kArrivedAt).at(0) / kNanosPerMicro < live_.taken_us - kLongestPushUs) {
        continue;
      }
      Events events(std::move(rows));
      ARROW_RETURN_NOT_OK(write(events));
    }
    return Status::OK();
  }

  const OnlineProject* project_;
  const FeatureView* view_;
  const OnlineStore* store_;
  SourceOpener* opener_;
  Run* run_;
  StreamArchive archive_;
  StoreDraft draft_;

  bool is_lost_ = false;
  LayoutPtr layout_;
  std::optional<StateFile> version_file_;  ///< Only if it is to be restored.
  ViewState before_;                       ///< As that has it.
  Version version_;
  std::optional<StateFile> live_file_;
  LayoutPtr live_layout_;
  StateFile::Header live_;  ///< Empty unless the live state is restored.
};

Status RecoverView(const OnlineProject& project, const FeatureView& view, SourceOpener& opener,
                   Run& run) {
  ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(view));
  std::deque<Recovery> recoveries;
  bool needs_publish = false;
  for (const OnlineStore* store : stores) {
    if (store->feast() == nullptr) {
      ARROW_RETURN_NOT_OK(recoveries.emplace_back(project, view, *store, opener, run).Restore());
    }
    needs_publish = needs_publish || store->feast() != nullptr || recoveries.back().needs_publish();
  }
  if (needs_publish) {
    // Forced, since the cut up to which the batch had taken over is lost too.
    Run publishing;
    ARROW_RETURN_NOT_OK(Publish(project, {.views = {view}, .force = true}, opener, publishing));
    std::ranges::move(publishing.plan, std::back_inserter(run.plan));
    std::ranges::move(publishing.warnings, std::back_inserter(run.warnings));
  }
  for (Recovery& recovery : recoveries) ARROW_RETURN_NOT_OK(recovery.Finish());
  return Status::OK();
}

}  // namespace

Status Recover(const OnlineProject& project, const std::vector<FeatureView>& views,
               SourceOpener& opener, Run& run) {
  for (const FeatureView& view : views) {
    ARROW_RETURN_NOT_OK(InView(view.name, RecoverView(project, view, opener, run)));
  }
  return Status::OK();
}

}  // namespace featurewell::stream
