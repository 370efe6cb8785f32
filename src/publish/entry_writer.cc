#include "publish/entry_writer.h"

#include <algorithm>
#include <utility>

#include "runtime/hash.h"

namespace featurewell {
namespace {

Status ForEachEntry(std::string_view bucket, int64_t sequence,
                    const std::function<Status(const Record&)>& visit) {
  for (ByteReader entries(bucket); !entries.is_done();) {
    const std::string_view key = entries.Sized();
    ARROW_RETURN_NOT_OK(visit({HashBytes(key), sequence, key, entries.Sized()}));
  }
  return Status::OK();
}

}  // namespace

Status EntryWriter::Add(const Record& entry) {
  constexpr int64_t kEnoughEntries = 2048;
  constexpr size_t kEnoughBytes = size_t{16} << 20U;
  ++segment_.entries;
  segment_.bytes += std::ssize(entry.key) + std::ssize(entry.value);
  if (writer_) return Place(entry);
  AppendEntry(first_entries_, entry.key, entry.value);
  const bool has_enough = segment_.entries >= kEnoughEntries ||
                          (first_entries_.size() >= kEnoughBytes && segment_.entries >= 64);
  return has_enough ? Begin(static_cast<double>(entry.hash) / 0x1p64) : Status::OK();
}

Status EntryWriter::Begin(double share_seen) {
  // Keys chosen to crowd together must not make it ask for room without end.
  const double scale = 1 / std::max(share_seen, 0x1p-22);
  const double entries = static_cast<double>(segment_.entries) * scale;
  const double bytes = static_cast<double>(segment_.bytes) * scale;
  const auto bucket_bytes = static_cast<double>(draft_->store().bytes().bucket_bytes());
  Segment planned{.buckets = static_cast<uint64_t>(std::min(entries, bytes / bucket_bytes)) + 1,
                  .bytes = static_cast<int64_t>(bytes)};
  ARROW_ASSIGN_OR_RAISE(writer_, draft_->Write(planned, expiry_));
  segment_ = {planned.id, planned.buckets, segment_.entries, segment_.bytes, planned.expires_at};
  return ForEachEntry(std::exchange(first_entries_, {}), 0,
                      [&](const Record& entry) { return Place(entry); });
}

Status EntryWriter::Place(const Record& entry) {
  ARROW_RETURN_NOT_OK(FlushUpTo(segment_.BucketOf(entry.hash)));
  AppendEntry(bucket_, entry.key, entry.value);
  return Status::OK();
}

Status EntryWriter::FlushUpTo(uint64_t bucket) {
  for (; next_bucket_ < bucket; ++next_bucket_) {
    ARROW_RETURN_NOT_OK(draft_->store().Named(writer_->Append(bucket_)));
    bucket_.clear();
  }
  return Status::OK();
}

Result<Segment> EntryWriter::Finish() {
  if (!writer_) ARROW_RETURN_NOT_OK(Begin(1));
  ARROW_RETURN_NOT_OK(FlushUpTo(segment_.buckets));
  ARROW_RETURN_NOT_OK(draft_->store().Named(writer_->Finish()));
  return segment_;
}

Status ForEachEntry(const OnlineStore& store, const Segment& segment, int64_t sequence,
                    const std::function<Status(const Record&)>& visit) {
  return store.ForEachBucket(
      segment, [&](std::string_view bucket) { return ForEachEntry(bucket, sequence, visit); });
}

}  // namespace featurewell
