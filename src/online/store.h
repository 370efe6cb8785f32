#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/error.h"
#include "online/segment.h"

namespace featurewell {

class SegmentFile;

class SegmentWriter {
 public:
  virtual ~SegmentWriter() = default;

  /// Call once for each bucket, in order.
  virtual Status Append(std::string_view bucket) = 0;

  /// Once it succeeds, all of the segment is as durable as the store makes anything.
  virtual Status Finish() = 0;
};

/// Where one project's bytes are kept. It knows nothing of features. Safe from many threads and
/// processes, and after fork.
///
/// Besides segments it has cells, which change. A *space* holds a root cell for each key, and any
/// number of named nodes under that. A root starts with a tag, which differs after each change.
class Store {
 public:
  struct Cell {
    uint64_t space = 0;
    std::string_view key;
    std::string_view node;  ///< Empty for the root.
  };
  struct Bucket {
    uint64_t segment = 0;
    uint64_t index = 0;
  };
  struct Wanted {
    std::vector<Bucket> buckets;
    std::vector<Cell> cells;
  };
  struct Found {
    std::vector<std::optional<std::string_view>> buckets;
    std::vector<std::string_view> cells;  ///< Empty for a missing one.
    std::vector<std::shared_ptr<const void>> memory;
  };

  /// New contents for some cells of one key. An empty value removes a cell.
  struct Change {
    std::string key;
    uint64_t expected_tag = 0;  ///< Zero if there must be no root.
    std::string root;
    std::vector<std::pair<std::string, std::string>> nodes;
    /// If not zero, the root does not shrink, and this many bytes after its tag stay as they are.
    size_t unchanged = 0;
  };
  enum class Expiry : uint8_t { kNever, kWithKeyTtl };

  using RootVisitor = std::function<Status(std::string_view key, std::string_view root)>;

  virtual ~Store() = default;

  /// The same for every client of this store, and free of secrets.
  virtual std::string Describe() const = 0;

  /// About how many bytes a bucket should hold: more where each costs much to keep.
  virtual size_t bucket_bytes() const = 0;
  virtual int64_t key_ttl_seconds() const { return 0; }

  /// Whether its segments come over the network, and so are worth caching.
  virtual bool is_remote() const { return true; }

  /// Grows whenever it may have restarted, and so have lost its latest writes.
  virtual uint64_t interruptions() const { return 0; }

  /// In one round trip. A store that maps its segments is asked only for cells.
  virtual Result<Found> Read(const Wanted& wanted) const = 0;

  /// Makes each change, as one step, if its root has the expected tag, and says which it made.
  /// They are durable once it returns. No two may have one key.
  virtual Result<std::vector<bool>> Swap(uint64_t space, std::span<const Change> changes,
                                         Expiry expiry) const = 0;

  /// Visits each root that is there throughout, perhaps more than once.
  virtual Status Scan(uint64_t space, const RootVisitor& visit) const = 0;

  virtual Result<std::unique_ptr<SegmentWriter>> Write(const Segment& segment) const = 0;

  /// The segment as a file in memory; null if the store has none such.
  virtual Result<std::shared_ptr<const SegmentFile>> Map(const Segment& /*segment*/) const {
    return nullptr;
  }

  /// These two take what is there, whether that is all, part or nothing.
  virtual Status Drop(const Segment& segment) const = 0;
  virtual Status DropSpace(uint64_t space) const = 0;
};

inline constexpr size_t kTagBytes = sizeof(uint64_t);

inline uint64_t TagOf(std::string_view root) {
  return root.empty() ? 0 : ByteReader(root).Fixed<uint64_t>();
}
inline std::string_view WithoutTag(std::string_view root) {
  return root.substr(std::min(root.size(), kTagBytes));
}

/// Something that the manifest promised is not there. Either the manifest has changed since, and
/// the work can start again, or data has been lost.
inline Status Missing() {
  return WithKind(Status::KeyError("part of a published version is missing, so the store has lost ",
                                   "data. Publish the views again."),
                  ErrorKind::kStore);
}
inline bool IsMissing(const Status& status) {
  return status.IsKeyError() && KindOf(status) == ErrorKind::kStore;
}

}  // namespace featurewell
