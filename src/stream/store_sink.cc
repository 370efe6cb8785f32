#include "stream/store_sink.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "online/feast_redis.h"
#include "publish/event_version.h"
#include "publish/live_targets.h"
#include "publish/live_writes.h"
#include "publish/row_version.h"
#include "stream/stored_marks.h"

namespace featurewell::stream {
namespace {

/// It writes to every revision that the store keeps, so that a rollback loses nothing.
///
/// Rows are in the archive before it looks at the manifest. So a revision that it misses is one
/// whose publish has yet to read the archive.
class StoreSink final : public Sink {
 public:
  StoreSink(ProjectPtr project, FeatureView view, const OnlineStore& store, uint64_t archive)
      : project_(std::move(project)), view_(std::move(view)), store_(&store), archive_(archive) {}

  Result<int64_t> Write(Events& events, Execution& execution) override {
    ARROW_ASSIGN_OR_RAISE(const Targets targets, Current());
    int64_t unfit = 0;
    for (const LayoutPtr& layout : targets.layouts) {
      ARROW_ASSIGN_OR_RAISE(const int64_t own, WriteLive(*store_, layout, events, execution));
      unfit = std::max(unfit, own);
    }
    return unfit;
  }

  Result<std::optional<Marks>> Load(const std::vector<std::string>& partitions) override {
    ARROW_ASSIGN_OR_RAISE(const Targets targets, Current());
    std::optional<Marks> least;
    for (const uint64_t space : targets.spaces) {
      ARROW_ASSIGN_OR_RAISE(Marks own, (StoredMarks{*store_, space, archive_}.Read(partitions)));
      if (!least) least = own;
      for (auto& [partition, mark] : *least) {
        if (own[partition].next < mark.next) mark = own[partition];
      }
    }
    return least;
  }

  Result<bool> Save(const Marks& saved, const Marks& marks) override {
    ARROW_ASSIGN_OR_RAISE(const Targets targets, Current());
    if (const std::scoped_lock lock(mutex_); std::exchange(is_in_doubt_, false)) return false;
    for (const uint64_t space : targets.spaces) {
      ARROW_ASSIGN_OR_RAISE(const bool is_whole,
                            (StoredMarks{*store_, space, archive_}.Advance(saved, marks)));
      if (!is_whole) return false;
    }
    return true;
  }

  Result<int64_t> OldestUseful(int64_t watermark) override {
    ARROW_ASSIGN_OR_RAISE(const Targets targets, Current());
    if (!targets.manifest) return kEarliestNanos;
    int64_t oldest = kLatestNanos;
    for (const LayoutPtr& layout : targets.layouts) {
      oldest = std::min(oldest, OldestUsefulTo(*layout, *targets.manifest, watermark));
    }
    return oldest;
  }

 private:
  struct Targets {
    SnapshotPtr manifest;  ///< Null in Feast's layout.
    std::vector<LayoutPtr> layouts;
    std::vector<uint64_t> spaces;  ///< Of their marks.
  };

  Result<Targets> Current() {
    const bool has_manifest = store_->feast() == nullptr;
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest,
                          has_manifest ? store_->Load() : SnapshotPtr());
    const std::scoped_lock lock(mutex_);
    if (targets_.layouts.empty() || (has_manifest && manifest->tag != targets_.manifest->tag)) {
      ARROW_ASSIGN_OR_RAISE(Targets fresh, Find());
      is_in_doubt_ = is_in_doubt_ || (!targets_.layouts.empty() && fresh.spaces != targets_.spaces);
      targets_ = std::move(fresh);
    }
    const uint64_t interruptions = has_manifest ? store_->bytes().interruptions() : 0;
    if (std::exchange(interruptions_, interruptions).value_or(interruptions) != interruptions) {
      is_in_doubt_ = true;
    }
    return targets_;
  }

  Result<Targets> Find() const {
    Execution execution;
    SourceOpener opener(project_->Locations({}), execution);
    ARROW_ASSIGN_OR_RAISE(const LiveTargets found,
                          LiveTargets::Find(*project_, *store_, view_, nullptr, opener));
    Targets targets{found.manifest, {found.defined}};
    if (!found.manifest) return targets;
    if (found.state.pushed_revision != found.defined->revision) {
      // It would bring back a view that has just been deleted, or changed.
      ARROW_ASSIGN_OR_RAISE(const FeatureView applied, project_->FindView(view_.name));
      if (ShapeOf(applied) != ShapeOf(view_)) {
        return Error(ErrorKind::kDefinition, "The view has changed.");
      }
      ARROW_RETURN_NOT_OK(found.Prepare(*project_, opener));
    }
    for (const LayoutPtr& other : found.others) {
      if (other->view.transform.mode.empty()) targets.layouts.push_back(other);
    }
    std::ranges::sort(targets.layouts, {}, &Layout::revision);
    for (const LayoutPtr& layout : targets.layouts) {
      ARROW_ASSIGN_OR_RAISE(const uint64_t space,
                            LiveWriter(*store_, layout).Space(&StoredRevision::offset_space, true));
      if (space != 0) targets.spaces.push_back(space);
    }
    return targets;
  }

  ProjectPtr project_;
  FeatureView view_;
  const OnlineStore* store_;
  uint64_t archive_;

  std::mutex mutex_;
  Targets targets_;
  std::optional<uint64_t> interruptions_;
  /// A revision may lack something that was written since the last save.
  bool is_in_doubt_ = false;
};

}  // namespace

Result<int64_t> WriteLive(const OnlineStore& store, const LayoutPtr& layout, Events& events,
                          Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const auto* batch, events.For(layout, store.feast(), execution));
  if (const FeastRedis* feast = store.feast()) {
    ARROW_ASSIGN_OR_RAISE(const auto commands, FeastWrites(*feast, *layout, batch->rows.all()));
    ARROW_RETURN_NOT_OK(store.Named(feast->Run(commands)));
  } else {
    LiveWriter writer(store, layout, &execution);
    if (layout->has_rows()) ARROW_RETURN_NOT_OK(writer.WriteRows(batch->rows.all()));
    if (layout->has_events()) ARROW_RETURN_NOT_OK(writer.WriteEvents(batch->events.all()));
  }
  return std::ssize(batch->unfit);
}

int64_t OldestUsefulTo(const Layout& layout, const Manifest& manifest, int64_t watermark) {
  if (layout.has_rows()) return kEarliestNanos;
  return std::max(OldestNeeded(manifest, layout),
                  ClampToInt64(watermark - ReachOf(*layout.windows)));
}

Result<SinkPtr> MakeStoreSink(ProjectPtr project, FeatureView view, const std::string& store,
                              uint64_t archive) {
  ARROW_RETURN_NOT_OK(project->StoresOf(view));
  ARROW_ASSIGN_OR_RAISE(const OnlineStore* found, project->FindStore(store));
  return std::make_shared<StoreSink>(std::move(project), std::move(view), *found, archive);
}

}  // namespace featurewell::stream
