#include "api/preloading_reader.h"

#include <limits>
#include <ranges>
#include <utility>

#include <arrow/util/io_util.h>

#include "online/stores/stores.h"
#include "publish/hot_ids.h"
#include "publish/publisher.h"
#include "runtime/periodic.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

/// Differs once the view's visible rows may have changed.
Result<std::string> VersionOf(const FeatureView& view, SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(const std::string files, opener.VersionOf(view));
  const bool reveals_later = view.source.delay_us > 0 || !view.source.available_at_column.empty();
  constexpr int64_t kMinuteUs = 60'000'000;
  return Concat(ToJson(view).dump(), files, reveals_later ? NowMicros() / kMinuteUs : 0);
}

}  // namespace

Result<TablePtr> RefuseTransform(const FeatureView& view, const TablePtr& /*rows*/) {
  return WithKind(Status::NotImplemented("The view ", Quote(view.name), " has a Python function, ",
                                         "and this process has no Python. Write it as an ",
                                         "ExpressionView, or use Python or `featurewell serve`."),
                  ErrorKind::kDefinition);
}

PreloadingReader::PreloadingReader() = default;
PreloadingReader::~PreloadingReader() = default;

Result<std::unique_ptr<PreloadingReader>> PreloadingReader::Start(const ProjectPtr& project,
                                                                  const std::string& service,
                                                                  const ReaderOptions& options) {
  if (options.preload == Preload::kHotIds && options.entity.empty()) {
    return Error(ErrorKind::kArgument, "Hot ids are of one entity. Set ReaderOptions::entity.");
  }
  std::unique_ptr<PreloadingReader> self(new PreloadingReader);
  self->options_ = options;
  self->request_.features.full_feature_names = options.full_feature_names;
  self->request_.service = service;
  self->request_.entity = options.entity;
  self->project_ = project;
  if (options.preload == Preload::kSource || options.preload == Preload::kPublished) {
    ARROW_ASSIGN_OR_RAISE(self->scratch_,
                          arrow::internal::TemporaryDir::Make("featurewell-reader-"));
  }
  if (options.preload == Preload::kSource) {
    const fs::path folder = self->scratch_->path().ToString();
    self->project_ = project->WithLocalStore(
        std::make_shared<OnlineStore>("(this process)", MakeEmbeddedStore(folder)),
        RunLog(folder / "runs.sqlite", ""));
  }
  self->cache_ = std::make_shared<BucketCache>(options.cache_bytes);
  self->reader_ =
      std::make_unique<OnlineReader>(self->project_, self->request_, RefuseTransform, self->cache_);
  ARROW_RETURN_NOT_OK(self->Refresh());
  if (options.preload == Preload::kNothing) return self;
  self->refresher_ = Periodically(options.refresh_interval, [own = self.get()] {
    const Status status = Catching([&] { return own->Refresh(); });
    const std::scoped_lock lock(own->mutex_);
    own->last_error_ = status.message();
  });
  return self;
}

Status PreloadingReader::Refresh() {
  if (options_.preload == Preload::kSource) ARROW_RETURN_NOT_OK(PublishSources());
  return reader_->WithSession([&](const OnlineReader::Compiled& compiled) -> Status {
    for (const Step& step : compiled.session().plan.steps) {
      if (step.view.kind == ViewKind::kOnDemand) {
        return RefuseTransform(step.view, nullptr).status();
      }
    }
    // It gives `Missing()`, and so a new session, if a version has switched.
    for (Lookups& of_store : LookupsFor(compiled.session(), nullptr)) {
      ARROW_RETURN_NOT_OK(of_store.Run());
    }
    const bool pins =
        options_.preload == Preload::kPublished || options_.preload == Preload::kHotIds;
    return pins ? Pin(compiled) : Status::OK();
  });
}

Status PreloadingReader::PublishSources() {
  ARROW_ASSIGN_OR_RAISE(const FeatureRequest features, request_.Resolve(*project_));
  PublishRequest request;
  ARROW_ASSIGN_OR_RAISE(request.views,
                        Subject{.projections = features.projections}.Views(*project_));
  std::erase_if(request.views, [](const FeatureView& view) { return !view.push_source.empty(); });
  // On one thread, so that it leaves the others to the service.
  Execution execution({.threads = published_from_.empty() ? 0 : 1});
  SourceOpener opener(project_->Locations({.transformer = RefuseTransform}), execution);
  std::string version;
  for (const FeatureView& view : request.views) {
    ARROW_ASSIGN_OR_RAISE(const std::string own, InView(view.name, VersionOf(view, opener)));
    version += own;
  }
  if (version == published_from_) return Status::OK();
  Run unrecorded;
  ARROW_RETURN_NOT_OK(Publish(*project_, request, opener, unrecorded));
  published_from_ = version;
  const std::scoped_lock lock(mutex_);
  ++loads_;
  return Status::OK();
}

Status PreloadingReader::Pin(const OnlineReader::Compiled& compiled) {
  const bool is_hot = options_.preload == Preload::kHotIds;
  ARROW_ASSIGN_OR_RAISE(const int64_t list, is_hot ? NewestHotList(*project_, options_.entity) : 0);
  std::string version = std::to_string(list);
  for (const ServedView& view : std::views::values(compiled.session().views)) {
    for (const Segment& segment : view.version.Segments()) version += ToHex(segment.id);
  }
  if (version == pinned_from_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(BucketCache::Pinned pinned,
                        is_hot ? ReadHotIds(compiled) : CopyVersions(compiled.session()));
  cache_->Pin(std::move(pinned));
  pinned_from_ = version;
  const std::scoped_lock lock(mutex_);
  ++loads_;
  return Status::OK();
}

Result<BucketCache::Pinned> PreloadingReader::CopyVersions(const Session& session) const {
  BucketCache::Pinned pinned;
  for (const ServedView& view : std::views::values(session.views)) {
    for (const ServedSegment& segment :
         std::views::join(std::array{std::span(view.rows), std::span(view.events)})) {
      std::shared_ptr<const SegmentFile>& file = pinned.files[segment.id] =
          cache_->FindFile(segment.id, 0);
      if (file || segment.file || segment.HasExpired()) continue;
      const fs::path path = fs::path(scratch_->path().ToString()) / "copy";
      fs::remove(path);
      ARROW_ASSIGN_OR_RAISE(const auto writer, SegmentFile::Write(path, segment));
      ARROW_RETURN_NOT_OK(view.store->ForEachBucket(
          segment, [&](std::string_view bucket) { return writer->Append(bucket); }));
      ARROW_RETURN_NOT_OK(writer->Finish());
      ARROW_ASSIGN_OR_RAISE(file, SegmentFile::Open(path, segment));
      fs::remove(path);
    }
  }
  return pinned;
}

Result<BucketCache::Pinned> PreloadingReader::ReadHotIds(
    const OnlineReader::Compiled& compiled) const {
  constexpr int64_t kIdsPerRead = 10'000;
  ARROW_ASSIGN_OR_RAISE(const HotIds hot, GetHotIds(*project_, options_.entity));
  const BucketCache all(std::numeric_limits<size_t>::max());
  for (int64_t first = 0; hot.ids && first < hot.ids->length(); first += kIdsPerRead) {
    const EntityRows rows{{options_.entity}, {hot.ids->Slice(first, kIdsPerRead)}};
    ARROW_ASSIGN_OR_RAISE(const auto bound, compiled.BindTo(rows));
    ARROW_RETURN_NOT_OK(bound->Run(rows, reader_->transformer(), &all));
  }
  return all.TakeRecent();
}

ReaderStats PreloadingReader::stats() const {
  const BucketCache::Counts counts = cache_->counts();
  const std::scoped_lock lock(mutex_);
  return {counts.hits, counts.misses, loads_, last_error_};
}

}  // namespace featurewell
