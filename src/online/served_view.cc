#include "online/served_view.h"

#include <utility>

#include "online/feast_redis.h"

namespace featurewell {
namespace {

Result<ServedSegment> Serve(const Segment& segment, const OnlineStore& store) {
  ARROW_ASSIGN_OR_RAISE(auto file, store.Named(store.bytes().Map(segment)));
  return ServedSegment{segment, std::move(file)};
}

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
  for (const RowSegment& part : served.version.rows) {
    ARROW_ASSIGN_OR_RAISE(served.rows.emplace_back(), Serve(part.rows, *served.store));
  }
  for (const Segment& segment : served.version.events) {
    ARROW_ASSIGN_OR_RAISE(served.events.emplace_back(), Serve(segment, *served.store));
  }
  return Status::OK();
}

}  // namespace

Result<ServedView> ServedView::Find(const FeatureView& defined, const OnlineProject& project,
                                    const SnapshotFinder& find, const Transformer& transformer) {
  ARROW_RETURN_NOT_OK(RequireOnline(defined));
  ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(defined));
  ServedView served{.store = stores.front(), .view = defined};
  if (served.store->feast() == nullptr) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr snapshot, find(served.store->name()));
    ARROW_RETURN_NOT_OK(project.RequireIntact(*served.store, *snapshot, defined.name));
    ARROW_ASSIGN_OR_RAISE(const ViewState state, SettledState(*snapshot, defined.name, find));
    ARROW_RETURN_NOT_OK(ReadState(served, state, project));
  }
  if (served.version.number == 0 && !served.view.aggregations.empty()) {
    Execution execution;
    SourceOpener opener(project.Locations({.transformer = transformer}), execution);
    ARROW_RETURN_NOT_OK(CheckUnpublished(served, defined, opener));
  }
  if (!served.layout) {
    ARROW_ASSIGN_OR_RAISE(served.layout, InView(defined.name, Layout::Declared(defined)));
  }
  if (served.view.ttl_us > 0 && !served.view.source.timestamp_field.empty()) {
    served.max_age = ToNanos(served.view.ttl_us, TimeUnit::MICRO);
  }
  return served;
}

Result<EntityKeys> ServedView::EncodeKeys(arrow::ArrayVector columns, size_t rows_given) const {
  return InView(view.name, EncodeKeysFor(store->feast(), *layout, std::move(columns), rows_given));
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
    ARROW_ASSIGN_OR_RAISE(EncodedValues rows,
                          view_->store->Named(feast->Read(*view_->layout, *keys_)));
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
