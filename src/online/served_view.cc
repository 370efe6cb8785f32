#include "online/served_view.h"

#include <array>
#include <ranges>
#include <utility>

#include "online/feast_redis.h"

namespace featurewell {
namespace {

/// Live events alone would give counts that are too low, unless the source has no others.
Status CheckUnpublished(ServedView& served, const FeatureView& defined, SourceOpener& opener) {
  const auto batch = opener.Open(defined, SourceOpener::Rows::kBatch);
  if (!batch.ok() || (*batch)->rows() > 0) {
    served.unpublished_windows =
        Error(ErrorKind::kNotPublished, "The view ", Quote(defined.name),
              " has never been published, so its windows would miss the events of its source. Run "
              "`featurewell publish ",
              defined.name, "`.");
  }
  if (served.layout) return Status::OK();
  if (!batch.ok()) return served.unpublished_windows;
  return InView(defined.name, Layout::Of(defined, **batch, opener.execution()))
      .Value(&served.layout);
}

Status ReadState(ServedView& served, const ViewState& state, const OnlineProject& project) {
  const StoredRevision* revision = state.FindRevision(state.ServingRevision());
  if (revision != nullptr) {
    ARROW_ASSIGN_OR_RAISE(served.layout, project.LayoutOf(*revision));
    served.is_outdated = revision->shape != ShapeOf(served.view);
    if (served.is_outdated) served.view = served.layout->view;
    served.row_space = revision->row_space;
    served.event_space = revision->event_space;
    const auto deletions = state.deletion_spaces.find(KeySignature(*served.layout));
    if (deletions != state.deletion_spaces.end()) served.deletion_space = deletions->second;
  }
  if (const Version* active = state.FindVersion(state.active)) served.version = *active;
  for (const RowSegment& part : served.version.rows) served.rows.push_back({part.rows});
  for (const Segment& segment : served.version.events) served.events.push_back({segment});
  return Status::OK();
}

Result<ServedView> Completed(ServedView served) {
  if (!served.layout) {
    ARROW_ASSIGN_OR_RAISE(served.layout, InView(served.view.name, Layout::Declared(served.view)));
  }
  if (served.view.ttl_us > 0 && !served.view.source.timestamp_field.empty()) {
    served.max_age = ToNanos(served.view.ttl_us, TimeUnit::MICRO);
  }
  return served;
}

}  // namespace

Result<ServedView> ServedView::Find(const FeatureView& defined, const OnlineStore& store,
                                    const OnlineProject& project, const SnapshotFinder& find,
                                    const Transformer& transformer) {
  ServedView served{.store = &store, .view = defined};
  if (store.feast() == nullptr) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, find(store.name()));
    // A replica may have no record of what the store held, but for what it has read itself.
    if (snapshot->tag == 0 && store.bytes().is_remote() &&
        store.LastKnown()->FindView(defined.name) != nullptr) {
      return OnlineProject::Lost(store, defined.name);
    }
    ARROW_RETURN_NOT_OK(project.RequireIntact(store, *snapshot, defined.name));
    ARROW_ASSIGN_OR_RAISE(const ViewState state, SettledState(*snapshot, defined.name, find));
    ARROW_RETURN_NOT_OK(ReadState(served, state, project));
    for (ServedSegment& segment :
         std::views::join(std::array{std::span(served.rows), std::span(served.events)})) {
      ARROW_ASSIGN_OR_RAISE(segment.file, store.Named(store.bytes().Map(segment)));
    }
  }
  if (served.version.number == 0 && !served.view.aggregations.empty()) {
    Execution execution;
    SourceOpener opener(project.Locations({.transformer = transformer}), execution);
    ARROW_RETURN_NOT_OK(CheckUnpublished(served, defined, opener));
  }
  return Completed(std::move(served));
}

Result<ServedView> ServedView::Recall(const FeatureView& defined, const OnlineStore* store,
                                      const Manifest& manifest, const OnlineProject& project) {
  ServedView served{.store = store, .view = defined};
  if (const ViewState* state = manifest.FindView(defined.name)) {
    ARROW_RETURN_NOT_OK(ReadState(served, *state, project));
  }
  // The types of its events are unknown, so its aggregations have those that `apply` found.
  if (!served.layout) served.view.aggregations.clear();
  return Completed(std::move(served));
}

Result<EntityKeys> ServedView::EncodeKeys(arrow::ArrayVector columns, size_t rows_given) const {
  return InView(view.name, EncodeKeysFor(store->feast(), *layout, std::move(columns), rows_given));
}

bool RowLookup::IsUnknown(size_t key) const {
  for (size_t layer = 0; layer < layers_; ++layer) {
    if (Lookups::IsUnknown(found_[(layer * keys_->size()) + key])) return true;
  }
  return false;
}

std::string_view RowLookup::NewestOfLayers(size_t key) const {
  std::string_view newest;
  for (size_t layer = 0; layer < layers_; ++layer) {
    std::string_view row = found_[(layer * keys_->size()) + key];
    if (layer == view_->rows.size()) row = WithoutTag(row);
    // Of rows with one stamp, the later segment's wins, and a live one beats them all.
    if (!row.empty() && (newest.empty() || RowStamp::Of(row) >= RowStamp::Of(newest))) newest = row;
  }
  return newest;
}

Status RowLookup::Ask(Lookups* lookups) {
  const size_t count = keys_->size();
  if (const FeastRedis* feast = view_->store->feast()) {
    EncodedValues rows;
    ARROW_RETURN_NOT_OK(
        view_->store->Trip([&] { return feast->Read(*view_->layout, *keys_).Value(&rows); }));
    layers_ = 1;
    found_ = std::move(rows.values);
    memory_ = std::move(rows.memory);
    return Status::OK();
  }
  layers_ = view_->rows.size() + (view_->row_space != 0 ? 1 : 0);
  found_.resize(layers_ * count);
  std::span<std::string_view> rest = found_;
  for (const ServedSegment& segment : view_->rows) {
    lookups->Entries(segment, *keys_, rest.first(count));
    rest = rest.subspan(count);
  }
  lookups->Roots(view_->row_space, *keys_, rest);
  deletions_.resize(view_->deletion_space != 0 ? count : 0);
  lookups->Roots(view_->deletion_space, *keys_, deletions_);
  return Status::OK();
}

}  // namespace featurewell
