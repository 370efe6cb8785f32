#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "online/lookups.h"
#include "online/project.h"

namespace featurewell {

/// All that a read of one view goes by, as of one manifest. Immutable.
struct ServedView {
  /// What the store serves under the name of `defined`, which is the registry's view.
  static Result<ServedView> Find(const FeatureView& defined, const OnlineStore& store,
                                 const OnlineProject& project, const SnapshotFinder& find,
                                 const Transformer& transformer);

  /// What `manifest` says of it, with no word from the store. `store` may be null.
  static Result<ServedView> Recall(const FeatureView& defined, const OnlineStore* store,
                                   const Manifest& manifest, const OnlineProject& project);

  /// Whether all that a read needs is in segments, which a cache may have.
  bool is_cacheable() const {
    return version.number != 0 && row_space == 0 && event_space == 0 && deletion_space == 0;
  }

  /// `columns` are aligned with the view's keys, and checked against them.
  Result<EntityKeys> EncodeKeys(arrow::ArrayVector columns, size_t rows) const;

  bool IsFresh(Nanos event_time, Nanos now) const {
    return max_age == kForever || event_time >= now - max_age;
  }

  const OnlineStore* store = nullptr;
  LayoutPtr layout;
  /// The registry's view if it means the same bytes, so that a new ttl holds at once. Otherwise the
  /// one that was published.
  FeatureView view;
  bool is_outdated = false;

  Version version;  ///< Its number is zero if there is none.
  std::vector<ServedSegment> rows;
  std::vector<ServedSegment> events;
  uint64_t row_space = 0;
  uint64_t event_space = 0;
  uint64_t deletion_space = 0;
  Nanos max_age = kForever;

  Status unpublished_windows;  ///< Why its aggregations cannot be read, if so.

  std::string fallback;        ///< What stands in for its first store, if anything does.
  bool is_read = true;         ///< If not, all its features are null.
  bool may_lack_rows = false;  ///< What the cache lacks is null, and no failure.
};

/// The time up to which a cell of a deletion space hides its key's rows. If it is empty, a time
/// before even that of a row that has none.
inline Nanos DeletedUpTo(std::string_view cell) {
  return cell.empty() ? -kForever - 1 : ByteReader(WithoutTag(cell)).Fixed<int64_t>();
}

/// Finds the newest row of each of some keys. For one thread.
class RowLookup {
 public:
  struct Row {
    std::string_view values;  ///< Empty if there is none, or it has been deleted.
    Nanos event_time = -kForever;
  };

  /// `keys` are distinct, and must outlive it.
  RowLookup(const ServedView& view, const EntityKeys& keys) : view_(&view), keys_(&keys) {}

  /// `lookups` is null for a store in Feast's layout, which is read at once.
  Status Ask(Lookups* lookups);

  /// Call these once the lookups have run.
  bool IsUnknown(size_t key) const;
  Row Newest(size_t key) const {
    const std::string_view row =
        layers_ == 1 && view_->row_space == 0 ? found_[key] : NewestOfLayers(key);
    if (row.empty()) return {};
    ByteReader in(row);
    const Nanos time = RowStamp::Read(in).event_time;
    if (!deletions_.empty() && time <= DeletedUpTo(deletions_[key])) return {};
    return {in.rest(), time};
  }

 private:
  std::string_view NewestOfLayers(size_t key) const;

  const ServedView* view_;
  const EntityKeys* keys_;
  size_t layers_ = 0;
  std::vector<std::string_view> found_;  ///< For each layer, for each key.
  std::vector<std::string_view> deletions_;
  std::shared_ptr<const void> memory_;
};

}  // namespace featurewell
