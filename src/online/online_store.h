#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "online/breaker.h"
#include "online/manifest.h"
#include "online/store.h"
#include "runtime/process.h"

namespace featurewell {

class FeastRedis;

/// A manifest as it was at one time.
struct Snapshot : Manifest {
  uint64_t tag = 0;
};
using SnapshotPtr = std::shared_ptr<const Snapshot>;

/// While one exists, each of this thread's round trips to a store has that long, and passes the
/// store's breaker. Zero means neither.
class StorePatience {
 public:
  explicit StorePatience(std::chrono::milliseconds each) : outer_(std::exchange(current, each)) {}
  ~StorePatience() { current = outer_; }
  StorePatience(const StorePatience&) = delete;
  StorePatience& operator=(const StorePatience&) = delete;

  static std::chrono::milliseconds OfThisThread() { return current; }

 private:
  static inline thread_local std::chrono::milliseconds current{0};

  std::chrono::milliseconds outer_;
};

/// One of the stores that the configuration names: its bytes, and the manifest that says what they
/// are. Its failures say which store it is. Safe from many threads and after fork.
class OnlineStore {
 public:
  OnlineStore(std::string name, std::unique_ptr<Store> bytes)
      : name_(std::move(name)), bytes_(std::move(bytes)) {}

  /// A store in Feast's layout has no manifest, and so nothing else here applies to it.
  OnlineStore(std::string name, std::shared_ptr<const FeastRedis> feast)
      : name_(std::move(name)), feast_(std::move(feast)) {}

  const std::string& name() const { return name_; }
  const Store& bytes() const { return *bytes_; }
  const FeastRedis* feast() const { return feast_.get(); }

  Result<SnapshotPtr> Load() const;

  /// The last manifest that it was seen to have, even if it has since lost that.
  SnapshotPtr LastKnown() const;

  /// Makes one round trip with the thread's `StorePatience`, and names the store in a failure.
  Status Trip(const std::function<Status()>& trip) const;

  bool is_breaker_open() const;

  /// Lets `edit` change the manifest, again and again until no other writer gets in between.
  Result<SnapshotPtr> Edit(const std::function<Status(Manifest&)>& edit) const;

  /// Reads what `snapshot` promises. Gives `Missing()` if the manifest has changed since, or a
  /// bucket is not there.
  Result<Store::Found> Read(Store::Wanted wanted, const Snapshot& snapshot) const;

  /// Gives `Missing()` only if a bucket is not there.
  Status ForEachBucket(const Segment& segment,
                       const std::function<Status(std::string_view)>& visit) const;

  /// The buckets of a segment, joined.
  Result<std::string> ReadWhole(const Segment& segment) const;

  template <typename Outcome>
  Outcome Named(Outcome outcome) const {
    if (outcome.ok()) return outcome;
    const Status& failure = arrow::ToStatus(outcome);
    return Blaming(InContext(failure, ErrorKind::kStore, "Online store " + Quote(name_)), name_);
  }

 private:
  struct Latest {
    std::mutex mutex;
    SnapshotPtr snapshot = std::make_shared<Snapshot>();
    /// By patience, so that an impatient service does not cut off the others.
    std::map<std::chrono::milliseconds, Breaker> breakers;
  };

  SnapshotPtr Remember(SnapshotPtr snapshot) const;
  Result<Store::Found> Fetch(const Store::Wanted& wanted) const;

  std::string name_;
  std::unique_ptr<Store> bytes_;
  std::shared_ptr<const FeastRedis> feast_;
  PerProcess<Latest> latest_;
};

/// A root cell with a new tag.
std::string Tagged(std::string_view value);

}  // namespace featurewell
