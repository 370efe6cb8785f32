#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "offline/bound_windows.h"
#include "online/row_codec.h"

namespace featurewell {

/// A view bound to some rows, for the passes that it needs of them.
struct BoundView {
  std::optional<BoundLookup> rows;    ///< If it has stored features.
  std::optional<BoundLookup> events;  ///< If it has aggregations. Their times are nanoseconds.

  const BoundLookup& any() const;
};

/// One revision of a view as stores hold it: its definition, and the types of the columns that it
/// reads. With these, no reader or pusher needs the source. Immutable; safe from many threads.
struct Layout {
  /// With the types that the view gives the columns of `dataset`.
  static Result<std::shared_ptr<const Layout>> Of(const FeatureView& view, const Dataset& dataset,
                                                  Execution& execution);

  /// With only the types that the view declares. Those of a stored feature, and no more.
  static Result<std::shared_ptr<const Layout>> Declared(const FeatureView& view);

  /// `revision` is that of a layout that was stored, or zero for a new one.
  static Result<std::shared_ptr<const Layout>> Make(FeatureView view,
                                                    std::shared_ptr<arrow::Schema> inputs,
                                                    uint64_t revision = 0);

  /// `dataset` has the layout's types, or takes its columns from `no_rows`.
  Result<BoundView> Bind(const DatasetPtr& dataset, Execution& execution) const;

  bool has_rows() const { return !features.empty(); }
  bool has_events() const { return windows != nullptr; }

  FeatureView view;
  std::shared_ptr<arrow::Schema> inputs;
  DatasetPtr no_rows;

  /// Equal for layouts whose stored bytes mean the same.
  uint64_t revision = 0;

  std::vector<TypePtr> key_types;
  std::vector<WantedColumn> features;  ///< The stored ones.
  /// The features and, in a view that is searched by vector, then the keys.
  std::vector<WantedColumn> row_columns;
  RowCodec codec;

  std::shared_ptr<const BoundWindows> windows;
  std::vector<WantedColumn> aggregations;
};

using LayoutPtr = std::shared_ptr<const Layout>;

/// A hash of all in a definition that decides what is stored. The rest, such as the ttl and derived
/// features, only matters when reading.
uint64_t ShapeOf(const FeatureView& view);

/// Fails, naming the reason, if the view cannot be served.
Status RequireOnline(const FeatureView& view);

}  // namespace featurewell
