#pragma once

#include <vector>

#include "online/project.h"

namespace featurewell {

/// The revisions of a view in one store that a write goes to: all that are kept, so that a rollback
/// loses nothing.
struct LiveTargets {
  /// It changes nothing. `sample` has the view's columns, for when its source is not on this
  /// machine; it may be null.
  static Result<LiveTargets> Find(const OnlineProject& project, const OnlineStore& store,
                                  const FeatureView& view, const TablePtr& sample,
                                  SourceOpener& opener);

  /// Call before a write. It adds the defined revision to the store if that is new to it, with what
  /// was pushed before. Returns a warning, or nothing.
  Result<std::string> Prepare(const OnlineProject& project, SourceOpener& opener) const;

  const OnlineStore* store = nullptr;
  const FeatureView* view = nullptr;
  SnapshotPtr manifest;  ///< Null in Feast's layout.
  ViewState state;
  LayoutPtr defined;  ///< As the registry has the view.
  std::vector<LayoutPtr> others;
};

/// The view's layout as its source gives it or, if there is none here, as `sample` does.
Result<LayoutPtr> DefinedLayout(const FeatureView& view, const TablePtr& sample,
                                SourceOpener& opener);

}  // namespace featurewell
