#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "online/layout.h"
#include "online/online_store.h"
#include "registry/registry.h"
#include "registry/run_log.h"

namespace featurewell {

/// A store of a type that is known but cannot serve is null.
using OnlineStores = std::map<std::string, std::shared_ptr<const OnlineStore>>;

/// What serving one project takes: its definitions, sources and stores. Safe from many threads.
class OnlineProject {
 public:
  OnlineProject(Registry registry, RunLog runs, SourceLocations locations, OnlineStores stores)
      : registry_(std::move(registry)),
        runs_(std::move(runs)),
        locations_(std::move(locations)),
        stores_(std::move(stores)) {}

  /// The same project, but with each view that takes no pushes in `local`, and runs in `runs`.
  std::shared_ptr<const OnlineProject> WithLocalStore(std::shared_ptr<const OnlineStore> local,
                                                      RunLog runs) const;

  const Registry& registry() const { return registry_; }
  const RunLog& runs() const { return runs_; }
  const OnlineStores& stores() const { return stores_; }
  SourceLocations Locations(CallerObjects objects) const;

  Result<FeatureView> FindView(const std::string& name) const;
  ViewFinder finder() const {
    return [this](const std::string& name) { return FindView(name); };
  }
  Result<const OnlineStore*> FindStore(const std::string& name) const;

  /// Those that hold the view. It is read from the first.
  Result<std::vector<const OnlineStore*>> StoresOf(const FeatureView& view) const;

  Result<LayoutPtr> LayoutOf(const StoredRevision& revision) const;

  /// Fails if the store holds less of the view than it has been seen to. Otherwise it notes what
  /// the store holds now.
  Status RequireIntact(const OnlineStore& store, const Manifest& manifest,
                       const std::string& view) const;
  static Status Lost(const OnlineStore& store, const std::string& view);
  void NoteSeen(const OnlineStore& store, const Manifest& manifest, const std::string& view) const;
  Status ForgetSeen(const OnlineStore& store, const std::string& view) const;

 private:
  struct Layouts {
    std::mutex mutex;
    std::map<uint64_t, LayoutPtr> by_revision;
  };

  Registry registry_;
  RunLog runs_;
  SourceLocations locations_;
  OnlineStores stores_;
  std::shared_ptr<const OnlineStore> local_;
  PerProcess<Layouts> layouts_;
};

using ProjectPtr = std::shared_ptr<const OnlineProject>;

/// The form in which a manifest holds a layout. It has no spaces yet.
Result<StoredRevision> AsStored(const Layout& layout);

/// Equal for revisions of a view whose keys have the same bytes.
std::string KeySignature(const Layout& layout);

/// Gives the manifest of the store with that name.
using SnapshotFinder = std::function<Result<SnapshotPtr>(const std::string& store)>;

/// The view's state, with a pending switch made if its lead has made it.
Result<ViewState> SettledState(const Manifest& manifest, const std::string& view,
                               const SnapshotFinder& find);
Result<ViewState> SettledState(const Manifest& manifest, const std::string& view,
                               const OnlineProject& project);

}  // namespace featurewell
