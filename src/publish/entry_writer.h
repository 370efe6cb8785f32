#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "publish/draft.h"
#include "publish/key_sorter.h"

namespace featurewell {

/// Writes a segment from entries that come in order of hash. For one thread.
///
/// It must choose the number of buckets before it has seen them all. Hashes are spread evenly, so
/// how far the first few thousand have got tells how many there are.
class EntryWriter {
 public:
  EntryWriter(const StoreDraft& draft, Store::Expiry expiry) : draft_(&draft), expiry_(expiry) {}

  Status Add(const Record& entry);
  Result<Segment> Finish();

 private:
  Status Begin(double share_seen);
  Status Place(const Record& entry);
  Status FlushUpTo(uint64_t bucket);

  const StoreDraft* draft_;
  Store::Expiry expiry_;
  Segment segment_;
  std::unique_ptr<SegmentWriter> writer_;
  std::string first_entries_;
  std::string bucket_;
  uint64_t next_bucket_ = 0;
};

/// Calls `visit` with each entry of a segment, all with that `sequence`.
Status ForEachEntry(const OnlineStore& store, const Segment& segment, int64_t sequence,
                    const std::function<Status(const Record&)>& visit);

}  // namespace featurewell
