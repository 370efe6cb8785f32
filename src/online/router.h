#pragma once

#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "online/served_view.h"

namespace featurewell {

/// What a read must do without.
struct Outage {
  std::set<std::string, std::less<>> down;  ///< Names of stores, or `kCacheFallback`.
  bool is_total = false;                    ///< No store can be reached.
  bool is_overloaded = false;               ///< Only essential features are read.

  auto operator<=>(const Outage&) const = default;
};

/// Finds where each view of one session is read from. What it is given must outlive it.
class Router {
 public:
  Router(std::span<const std::string> fallback, const OnlineProject& project,
         const Transformer& transformer, const Outage& outage)
      : fallback_(fallback), project_(&project), transformer_(&transformer), outage_(&outage) {}

  /// From its own store or, if that is down, from the first fallback that can stand in. If none
  /// can, that is a failure of the kind `kStore`, with no culprit.
  Result<ServedView> Serve(const FeatureView& defined);

  /// Those whose manifests the views rest on.
  std::vector<StoreState> TakeStores() && { return std::move(stores_); }

 private:
  using Stores = std::vector<const OnlineStore*>;

  bool IsDown(const Status& status) const { return outage_->down.contains(CulpritOf(status)); }
  const OnlineStore* Holder(const std::string& name, const Stores& stores) const;
  Result<SnapshotPtr> Note(const OnlineStore& store, bool is_down);

  Result<ServedView> FromStore(const FeatureView& defined, const OnlineStore& store);
  Result<ServedView> FromCache(const FeatureView& defined, const Stores& stores,
                               std::span<const std::string> after);
  Result<ServedView> Unread(const FeatureView& defined, const OnlineStore* store) const;

  std::span<const std::string> fallback_;
  const OnlineProject* project_;
  const Transformer* transformer_;
  const Outage* outage_;
  std::vector<StoreState> stores_;
};

}  // namespace featurewell
