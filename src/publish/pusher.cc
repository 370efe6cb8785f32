#include "publish/pusher.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>
#include <arrow/table.h>

#include "online/feast_redis.h"
#include "publish/live_targets.h"
#include "publish/live_writes.h"
#include "publish/pushed_rows.h"
#include "publish/row_version.h"
#include "runtime/hash.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

/// The views that a push reaches.
struct Audience {
  Source source;
  std::vector<FeatureView> online;
  std::vector<FeatureView> offline;  ///< Those whose training sets are going to see the rows.
};

Result<Source> BatchSourceOf(const Registry& registry, const std::string& push_source) {
  const auto found = registry.Get(kSources, {push_source});
  if (KindOf(found.status()) == ErrorKind::kSourceNotFound) {
    return WithKind(found.status(), ErrorKind::kPushSourceNotFound);
  }
  ARROW_RETURN_NOT_OK(found);
  ARROW_ASSIGN_OR_RAISE(const Source source, FromJson<Source>(found->front()));
  if (source.kind == SourceKind::kPush) return source.batch_sources.front();
  return Error(ErrorKind::kPushSourceNotFound, "The source ", Quote(push_source),
               " is no PushSource. ", "Wrap it in one, or use write_to_online_store.");
}

Result<Audience> FindAudience(const OnlineProject& project, const PushRequest& request) {
  Audience audience;
  if (request.view.empty()) {
    ARROW_ASSIGN_OR_RAISE(audience.source, BatchSourceOf(project.registry(), request.push_source));
  } else {
    ARROW_ASSIGN_OR_RAISE(const FeatureView view, project.FindView(request.view));
    if (request.to_online || view.is_computed()) ARROW_RETURN_NOT_OK(RequireOnline(view));
    audience.source = view.source;
  }
  ARROW_ASSIGN_OR_RAISE(const auto stored, project.registry().List(kViews));
  for (const Json& json : stored) {
    if (!json.contains("source") || json["source"].value("name", "") != audience.source.name) {
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(FeatureView view, FromJson<FeatureView>(json));
    const bool is_named =
        request.view.empty() ? view.push_source == request.push_source : view.name == request.view;
    if (request.to_online && is_named && RequireOnline(view).ok()) {
      audience.online.push_back(view);
      if (!request.to_offline) continue;
    }
    if (request.to_offline || (is_named && !view.aggregations.empty())) {
      audience.offline.push_back(std::move(view));
    }
  }
  if (request.to_online && audience.online.empty() && audience.offline.empty()) {
    return Error(ErrorKind::kArgument, "No online view reads the push source ",
                 Quote(request.push_source),
                 ", so the rows would be lost. Apply one, or push with to=PushMode.OFFLINE.");
  }
  return audience;
}

/// What one view in one store is to get.
struct Write {
  LiveTargets targets;
  std::vector<EncodedBatch> batches;
  resp::Commands for_feast;
};

Result<EncodedBatch> EncodeWhole(LayoutPtr layout, const TablePtr& rows, const FeastRedis* feast,
                                 Nanos arrival, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(EncodedBatch batch,
                        EncodedBatch::Of(std::move(layout), rows, feast, arrival, execution));
  if (batch.unplaced == 0) return batch;
  return Error(ErrorKind::kData, FormatCount(batch.unplaced), " of the rows ",
               batch.unplaced == 1 ? "has" : "have",
               " a null key or time. Fill those in, or leave the rows out.");
}

class Push {
 public:
  Push(const OnlineProject& project, const PushRequest& request, Audience audience, PushedRows rows,
       SourceOpener& opener, Run& run)
      : project_(&project),
        request_(&request),
        audience_(std::move(audience)),
        rows_(std::move(rows)),
        opener_(&opener),
        run_(&run) {}

  bool is_archived() const {
    const auto has_windows = [](const FeatureView& view) { return !view.aggregations.empty(); };
    return request_->to_offline || !audience_.offline.empty() ||
           std::ranges::any_of(audience_.online, has_windows);
  }

  uint64_t ContentHash() const {
    return HashBytes(request_->view + request_->push_source, rows_.ContentHash());
  }

  Status Check(uint64_t batch) {
    if (is_archived()) {
      ARROW_RETURN_NOT_OK(rows_.Stamp(batch, arrival_, audience_.source));
      archive_file_ = ArchiveFile(batch);
      run_->plan.push_back("archive the rows as " + archive_file_.filename().string());
    }
    for (const FeatureView& view : audience_.offline) {
      ARROW_RETURN_NOT_OK(InView(view.name, CheckOffline(view)));
    }
    for (const FeatureView& view : audience_.online) {
      ARROW_ASSIGN_OR_RAISE(const auto stores, project_->StoresOf(view));
      for (const OnlineStore* store : stores) {
        ARROW_ASSIGN_OR_RAISE(writes_.emplace_back(), InView(view.name, Encode(view, *store)));
        run_->plan.push_back(Concat(view.name, " in ", store->name(), ": write the rows"));
      }
    }
    return Status::OK();
  }

  Status WriteAll() {
    if (is_archived()) ARROW_RETURN_NOT_OK(Archive::Write(archive_file_, rows_.table, execution()));
    is_accepted_ = true;
    for (Write& write : writes_) {
      const FeatureView& view = *write.targets.view;
      ARROW_RETURN_NOT_OK(InView(view.name, Store(write)));
    }
    return Status::OK();
  }

 private:
  Execution& execution() const { return opener_->execution(); }

  std::filesystem::path ArchiveFile(uint64_t batch) const {
    using enum Archive::Shelf;
    const Archive archive = opener_->archive();
    if (request_->to_offline) {
      return archive.FileOf(request_->to_online ? kPushed : kAppended, audience_.source.name,
                            batch);
    }
    return request_->view.empty()
               ? archive.FileOf(kWindowsOfPushSource, request_->push_source, batch)
               : archive.FileOf(kWindowsOfView, request_->view, batch);
  }

  Result<TablePtr> AsSeenBy(const FeatureView& view, bool transforms) const {
    if (request_->to_online && view.source.snapshot) {
      return Error(ErrorKind::kArgument,
                   "a snapshot view takes no pushes. Add a copy to its source, and publish.");
    }
    if (request_->to_online && view.transforms_its_source() && !view.aggregations.empty()) {
      return Error(ErrorKind::kArgument,
                   "its function could merge or split events, so it takes no ",
                   "pushes. Say the same with where= and expressions in its aggregations.");
    }
    if (!transforms || !view.transforms_its_source()) return rows_.table;
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr raw,
                          Dataset::Make("the batch", {{.data = OpenTable(rows_.table)}}, {}));
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr transformed, opener_->Transformed(view, raw));
    return ReadTable(*transformed, execution());
  }

  Status CheckOffline(const FeatureView& view) const {
    ARROW_ASSIGN_OR_RAISE(const TablePtr rows, AsSeenBy(view, /*transforms=*/true));
    ARROW_ASSIGN_OR_RAISE(const LayoutPtr layout, DefinedLayout(view, rows, *opener_));
    return EncodeWhole(layout, rows, nullptr, arrival_, execution()).status();
  }

  Result<Write> Encode(const FeatureView& view, const OnlineStore& store) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr rows, AsSeenBy(view, request_->transforms));
    Write write;
    ARROW_ASSIGN_OR_RAISE(write.targets, LiveTargets::Find(*project_, store, view, rows, *opener_));
    ARROW_ASSIGN_OR_RAISE(
        write.batches.emplace_back(),
        EncodeWhole(write.targets.defined, rows, store.feast(), arrival_, execution()));
    if (const TimeRange times = write.batches[0].times;
        !times.empty() && times.last > arrival_ + kClockSlack) {
      return Error(ErrorKind::kData, "a row is dated ", FormatInstant(times.last),
                   ", over five minutes ", "ahead of the clock (", FormatInstant(arrival_),
                   " UTC). Check its time zone and unit.");
    }
    if (const FeastRedis* feast = store.feast()) {
      ARROW_ASSIGN_OR_RAISE(write.for_feast, FeastWrites(*feast, *write.targets.defined,
                                                         write.batches[0].rows.all()));
      return write;
    }
    ARROW_RETURN_NOT_OK(RequireNoneLate(write));
    ARROW_RETURN_NOT_OK(RequireVectorLengths(write.targets.state, *write.targets.defined, *rows));
    for (const LayoutPtr& other : write.targets.others) {
      const bool is_same_function =
          other->view.transform.text == view.transform.text || !view.transforms_its_source();
      auto batch = is_same_function ? EncodeWhole(other, rows, nullptr, arrival_, execution())
                                    : Status::Invalid("its function has changed.");
      if (batch.ok()) {
        write.batches.push_back(*std::move(batch));
      } else if (other->revision == ActiveRevision(write.targets.state)) {
        run_->warnings.push_back(
            Concat("The rows are served only once the view ", Quote(view.name),
                   " is published again. As it was: ", batch.status().message()));
      }
    }
    return write;
  }

  static uint64_t ActiveRevision(const ViewState& state) {
    return state.versions.empty() ? 0 : state.ServingRevision();
  }

  /// The cut of the active version, or a later one that a publish is about to bring.
  static int64_t CutOf(const LiveTargets& targets) {
    const Version* active = targets.state.FindVersion(targets.state.active);
    int64_t cut = active == nullptr ? kEarliestNanos : active->cut;
    for (const Draft& draft : targets.manifest->drafts) {
      const auto coming = draft.cuts.find(targets.view->name);
      if (coming != draft.cuts.end() && !draft.IsAbandoned()) cut = std::max(cut, coming->second);
    }
    return cut;
  }

  /// An event that would not count is fine only if the batch source has it, or this is a retry.
  Status RequireNoneLate(const Write& write) const {
    const FeatureView& view = *write.targets.view;
    const int64_t cut = CutOf(write.targets);
    absl::flat_hash_set<uint64_t> late;
    TimeRange times;
    for (const Record& record : write.batches[0].events.all()) {
      const Tile event = ReadEvent(record.value).tile;
      if (event.first >= LiveFrom(view.source, cut, event.has_event_id())) continue;
      late.insert(IdentityOf(record));
      times.Add({event.first, event.first});
    }
    if (late.empty() || is_accepted_ || std::filesystem::exists(archive_file_)) return Status::OK();
    if (const auto batch = opener_->Open(view, SourceOpener::Rows::kBatch); batch.ok()) {
      std::mutex mutex;
      const ViewScan scan{*write.targets.defined, *batch, {.times = times}, execution()};
      ARROW_RETURN_NOT_OK(scan.Events([&](std::span<const Record> events) {
        const std::scoped_lock lock(mutex);
        for (const Record& event : events) late.erase(IdentityOf(event));
        return Status::OK();
      }));
    }
    if (late.empty()) return Status::OK();
    return Error(ErrorKind::kData, FormatCount(std::ssize(late)), " of the events ",
                 late.size() == 1 ? "is" : "are", " late: the batch source counts up to ",
                 FormatInstant(Nanos{cut} - 1), ", and one is dated ", FormatInstant(times.first),
                 ". Add such events to that source and publish, or give the source an ",
                 "event_id_column and a longer allowed_lateness.");
  }

  /// A publish may add a revision meanwhile, and copy the older rows before these are among them.
  Status Store(Write& write) {
    const OnlineStore& store = *write.targets.store;
    if (const FeastRedis* feast = store.feast()) return store.Named(feast->Run(write.for_feast));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const std::string warning, write.targets.Prepare(*project_, *opener_));
      if (!warning.empty()) run_->warnings.push_back(warning);
      for (const EncodedBatch& batch : write.batches) {
        LiveWriter writer(store, batch.layout, &execution());
        if (batch.layout->has_rows()) ARROW_RETURN_NOT_OK(writer.WriteRows(batch.rows.all()));
        if (batch.layout->has_events()) ARROW_RETURN_NOT_OK(writer.WriteEvents(batch.events.all()));
      }
      ARROW_ASSIGN_OR_RAISE(const SnapshotPtr after, store.Load());
      const ViewState* state = after->FindView(write.targets.view->name);
      const auto is_known = [&](const StoredRevision& revision) {
        return revision.id == write.targets.defined->revision ||
               write.targets.state.FindRevision(revision.id) != nullptr;
      };
      if (state != nullptr && state->FindRevision(write.targets.defined->revision) != nullptr &&
          std::ranges::all_of(state->revisions, is_known)) {
        return Status::OK();
      }
      ARROW_ASSIGN_OR_RAISE(write, Encode(*write.targets.view, store));
    }
  }

  const OnlineProject* project_;
  const PushRequest* request_;
  Audience audience_;
  PushedRows rows_;
  SourceOpener* opener_;
  Run* run_;
  Nanos arrival_ = Now();
  std::filesystem::path archive_file_;
  std::vector<Write> writes_;
  bool is_accepted_ = false;
};

}  // namespace

Status Pusher::Push(const OnlineProject& project, const PushRequest& request, SourceOpener& opener,
                    Run& run) const {
  ARROW_ASSIGN_OR_RAISE(Audience audience, FindAudience(project, request));
  run.counts["rows"] = request.rows->num_rows();
  if (request.rows->num_rows() == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(PushedRows rows, PushedRows::Of(request.rows, audience.source));
  featurewell::Push push(project, request, std::move(audience), std::move(rows), opener, run);
  const bool is_remembered = push.is_archived() && request.idempotency_key.empty();
  const uint64_t content = push.is_archived() ? push.ContentHash() : 0;
  uint64_t batch = is_remembered ? RandomId() : HashBytes(request.idempotency_key, content);
  bool may_be_written = false;
  if (const std::scoped_lock lock(unfinished_->mutex); is_remembered) {
    const auto earlier = unfinished_->batch_of_content.extract(content);
    may_be_written = !earlier.empty();
    if (may_be_written) batch = earlier.mapped();
  }
  Status outcome = Catching([&] { return push.Check(batch); });
  if (outcome.ok()) {
    may_be_written = true;
    outcome = Catching([&] { return push.WriteAll(); });
  }
  if (outcome.ok() || !may_be_written) return outcome;
  const std::scoped_lock lock(unfinished_->mutex);
  if (is_remembered) unfinished_->batch_of_content.emplace(content, batch);
  return outcome.WithMessage(outcome.message(), " It is safe to send the batch again.");
}

}  // namespace featurewell
