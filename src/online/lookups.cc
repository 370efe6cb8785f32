#include "online/lookups.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/time.h"

namespace featurewell {
namespace {

/// Each step asks for the memory that a later one needs, so that the cache misses overlap.
void FindInFile(const SegmentFile& file, const Segment& segment, const EntityKeys& keys,
                std::span<std::string_view> values) {
  constexpr size_t kAhead = 16;
  constexpr size_t kLine = 64;
  const size_t count = keys.size();
  for (size_t i = 0; i < count + (2 * kAhead); ++i) {
    if (i < count) __builtin_prefetch(file.StartOf(segment.BucketOf(keys.HashAt(i))));
    if (const size_t j = i - kAhead; j < count) {
      const std::string_view bucket = values[j] = file.Bucket(segment.BucketOf(keys.HashAt(j)));
      __builtin_prefetch(bucket.begin());
      __builtin_prefetch(bucket.begin() + std::min(bucket.size(), kLine));
      __builtin_prefetch(bucket.begin() + std::min(bucket.size(), 2 * kLine));
    }
    if (const size_t j = i - (2 * kAhead); j < count) values[j] = FindEntry(values[j], keys[j]);
  }
}

}  // namespace

bool ServedSegment::HasExpired() const {
  return expires_at != 0 && Now() >= ToNanos(expires_at, TimeUnit::SECOND);
}

std::shared_ptr<const SegmentFile> Lookups::FileOf(const ServedSegment& segment, size_t lookups) {
  if (segment.file || cache_ == nullptr) return segment.file;
  auto file = cache_->FindFile(segment.id, static_cast<int64_t>(lookups));
  if (file) memory_.push_back(file);
  return file;
}

void Lookups::Entries(const ServedSegment& segment, const EntityKeys& keys,
                      std::span<std::string_view> values) {
  if (segment.HasExpired()) return;
  if (const auto file = FileOf(segment, keys.size())) {
    return FindInFile(*file, segment, keys, values);
  }
  for (size_t i = 0; i < keys.size(); ++i) FromBucket(segment, keys[i], keys.HashAt(i), values[i]);
}

void Lookups::Entry(const ServedSegment& segment, std::string_view key, uint64_t hash,
                    std::string_view& value) {
  if (const auto file = FileOf(segment, 1)) {
    value = FindEntry(file->Bucket(segment.BucketOf(hash)), key);
  } else {
    FromBucket(segment, key, hash, value);
  }
}

void Lookups::FromBucket(const Segment& segment, std::string_view key, uint64_t hash,
                         std::string_view& value) {
  const uint64_t index = segment.BucketOf(hash);
  if (auto bucket = cache_ == nullptr ? nullptr : cache_->Find({segment.id, index})) {
    value = FindEntry(*bucket, key);
    memory_.push_back(std::move(bucket));
    return;
  }
  wanted_.buckets.push_back({segment.id, index});
  entries_.push_back({key, &value});
}

void Lookups::Roots(uint64_t space, const EntityKeys& keys, std::span<std::string_view> values) {
  for (size_t i = 0; space != 0 && i < keys.size(); ++i) Cell({space, keys[i]}, values[i]);
}

void Lookups::Cell(const Store::Cell& cell, std::string_view& value) {
  wanted_.cells.push_back(cell);
  cells_.push_back(&value);
}

Result<Store::Found> Lookups::Read(Store::Wanted wanted) {
  ARROW_ASSIGN_OR_RAISE(Store::Found found,
                        state_->store->Read(std::move(wanted), *state_->snapshot));
  for (size_t i = 0; i < cells_.size(); ++i) *cells_[i] = found.cells[i];
  cells_.clear();
  std::ranges::move(found.memory, std::back_inserter(memory_));
  return found;
}

Status Lookups::RunThroughCache() {
  using Buckets = std::vector<BucketCache::Bytes>;
  std::vector<BucketCache::Name> names;
  names.reserve(entries_.size());
  for (const auto [segment, index] : std::exchange(wanted_.buckets, {})) {
    names.emplace_back(segment, index);
  }
  const auto fetch = [&](std::span<const BucketCache::Name> lacking) -> Result<Buckets> {
    for (const auto& [segment, index] : lacking) wanted_.buckets.push_back({segment, index});
    ARROW_ASSIGN_OR_RAISE(const Store::Found found, Read(std::exchange(wanted_, {})));
    Buckets copies;
    copies.reserve(lacking.size());
    for (const auto& bucket : found.buckets) {
      copies.push_back(std::make_shared<const std::string>(bucket.value_or("")));
    }
    return copies;
  };
  constexpr std::chrono::milliseconds kUsualPatience{1000};
  const auto patience = StorePatience::OfThisThread();
  const auto buckets = std::make_shared<Buckets>(names.size());
  if (!state_->is_down) {
    ARROW_ASSIGN_OR_RAISE(
        *buckets, cache_->Fill(names, fetch, patience.count() > 0 ? patience : kUsualPatience));
  } else if (cache_ != nullptr) {
    *buckets = cache_->FindOnDisk(names);
  }
  memory_.push_back(buckets);
  for (size_t i = 0; i < entries_.size(); ++i) {
    const BucketCache::Bytes& bucket = (*buckets)[i];
    *entries_[i].value = bucket ? FindEntry(*bucket, entries_[i].key) : kUnknown;
    has_unknown_ = has_unknown_ || !bucket;
  }
  entries_.clear();
  return Status::OK();
}

Status Lookups::Run() {
  if (state_->is_down && state_->store->LastKnown()->tag != state_->snapshot->tag) return Missing();
  if (state_->is_down || (cache_ != nullptr && !entries_.empty())) return RunThroughCache();
  ARROW_ASSIGN_OR_RAISE(const Store::Found found, Read(std::exchange(wanted_, {})));
  for (size_t i = 0; i < entries_.size(); ++i) {
    *entries_[i].value = FindEntry(found.buckets[i].value_or(""), entries_[i].key);
  }
  entries_.clear();
  return Status::OK();
}

}  // namespace featurewell
