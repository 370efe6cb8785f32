#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <thread>

#include "online/project.h"

namespace featurewell {

/// Work on one store that no reader sees yet. While it lasts, what it writes is not collected. If
/// it ends without a switch, or its process dies, that is garbage. Safe from many threads.
class StoreDraft {
 public:
  /// Drafts that switch together share an `id`.
  StoreDraft(const OnlineProject& project, const OnlineStore& store, uint64_t id)
      : project_(&project), store_(&store), id_(id) {}
  StoreDraft(const StoreDraft&) = delete;
  StoreDraft& operator=(const StoreDraft&) = delete;

  /// Ends it, and collects garbage as far as the store allows.
  ~StoreDraft();

  const OnlineStore& store() const { return *store_; }
  uint64_t id() const { return id_; }

  /// `prepare` may be null. First it collects what earlier drafts left, which may free the room
  /// that this one needs.
  Result<SnapshotPtr> Begin(const std::function<Status(Manifest&, Draft&)>& prepare);

  /// Fails if it has been taken for abandoned.
  Result<SnapshotPtr> Edit(const std::function<Status(Manifest&, Draft&)>& edit) const;

  /// The same, for the edit that makes readers see the work.
  Result<SnapshotPtr> Switch(const std::function<Status(Manifest&, Draft&)>& edit) {
    may_have_switched_ = true;
    return Edit(edit);
  }

  /// Gives `segment` its id.
  Result<std::unique_ptr<SegmentWriter>> Write(Segment& segment, Store::Expiry expiry) const;
  Result<Segment> WriteWhole(std::string_view bytes) const;

 private:
  const OnlineProject* project_;
  const OnlineStore* store_;
  uint64_t id_;
  bool may_have_switched_ = false;
  std::jthread renewer_;  ///< Running once it has begun.
};

/// Keeps the layout's revision for as long as the draft lasts, and with its newest definition.
Status AddRevision(const Layout& layout, Manifest& manifest, Draft& draft);

/// Ends abandoned drafts, settles pending switches, and drops all that nothing refers to.
Status CollectGarbage(const OnlineProject& project, const OnlineStore& store);

}  // namespace featurewell
