#include "online/bucket_cache.h"

#include <algorithm>
#include <future>

namespace featurewell {
namespace {

void FillGaps(std::vector<BucketCache::Bytes>& buckets, std::span<const BucketCache::Bytes> with) {
  auto next = with.begin();
  for (BucketCache::Bytes& bucket : buckets) {
    if (!bucket) bucket = *next++;
  }
}

}  // namespace

/// The buckets that one thread is getting. Others may read them once it has landed.
struct BucketCache::Flight {
  std::vector<Name> names;
  std::vector<Bytes> buckets;  ///< Null for each that it failed to get.
  std::promise<void> landing;
  std::shared_future<void> landed = landing.get_future();
};

BucketCache::Bytes BucketCache::FindIn(Shard& shard, const Name& name) const {
  if (const auto found = shard.recent.find(name); found != shard.recent.end()) return found->second;
  if (shard.pinned) {
    const auto found = shard.pinned->buckets.find(name);
    if (found != shard.pinned->buckets.end()) return found->second;
  }
  const auto found = shard.older.find(name);
  if (found == shard.older.end()) return nullptr;
  Bytes bucket = found->second;
  Keep(shard, name, bucket);
  return bucket;
}

BucketCache::Bytes BucketCache::Find(const Name& name) const {
  Shard& shard = ShardOf(name);
  const std::scoped_lock lock(shard.mutex);
  Bytes bucket = FindIn(shard, name);
  ++(bucket ? shard.counts.hits : shard.counts.misses);
  return bucket;
}

std::shared_ptr<const SegmentFile> BucketCache::FindFile(uint64_t segment, int64_t lookups) const {
  Shard& shard = ShardOf({segment, 0});
  const std::scoped_lock lock(shard.mutex);
  if (!shard.pinned || !shard.pinned->files.contains(segment)) return nullptr;
  shard.counts.hits += lookups;
  return shard.pinned->files.at(segment);
}

std::vector<BucketCache::Bytes> BucketCache::FindOnDisk(std::span<const Name> names) const {
  if (!disk_ || names.empty()) return std::vector<Bytes>(names.size());
  std::vector<Bytes> buckets = disk_->Find(names);
  Shard& shard = ShardOf(names.front());
  const std::scoped_lock lock(shard.mutex);
  shard.counts.disk_hits += std::ssize(buckets) - std::ranges::count(buckets, nullptr);
  return buckets;
}

Status BucketCache::Fly(Flight& flight, const Fetch& fetch) const {
  flight.buckets = FindOnDisk(flight.names);
  std::vector<Name> lacking;
  for (size_t i = 0; i < flight.names.size(); ++i) {
    if (!flight.buckets[i]) lacking.push_back(flight.names[i]);
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<Bytes> fetched, fetch(lacking));
  if (disk_ && !lacking.empty()) disk_->Add(lacking, fetched);
  FillGaps(flight.buckets, fetched);
  return Status::OK();
}

Result<std::vector<BucketCache::Bytes>> BucketCache::Fill(
    std::span<const Name> names, const Fetch& fetch, std::chrono::milliseconds patience) const {
  const auto own = std::make_shared<Flight>();
  own->names.reserve(names.size());
  std::vector<Bytes> buckets(names.size());
  std::vector<Seat> seats(names.size());
  // No thread waits for another before its own flight has landed, so none can wait for ever.
  const Status outcome = Catching([&] {
    for (size_t i = 0; i < names.size(); ++i) {
      Shard& shard = ShardOf(names[i]);
      const std::scoped_lock lock(shard.mutex);
      buckets[i] = FindIn(shard, names[i]);
      if (buckets[i]) continue;
      const auto [seat, is_new] = shard.coming.try_emplace(names[i], Seat{own, own->names.size()});
      if (is_new) own->names.push_back(names[i]);
      seats[i] = seat->second;
      shard.counts.collapsed += is_new ? 0 : 1;
    }
    return Fly(*own, fetch);
  });
  own->buckets.resize(own->names.size());
  own->landing.set_value();
  for (size_t i = 0; i < own->names.size(); ++i) {
    Shard& shard = ShardOf(own->names[i]);
    const std::scoped_lock lock(shard.mutex);
    shard.coming.erase(own->names[i]);
    if (own->buckets[i]) Keep(shard, own->names[i], own->buckets[i]);
  }
  ARROW_RETURN_NOT_OK(outcome);

  const auto end = std::chrono::steady_clock::now() + patience;
  std::vector<Name> abandoned;
  for (size_t i = 0; i < names.size(); ++i) {
    const Flight* flight = seats[i].flight.get();
    if (flight != nullptr && flight->landed.wait_until(end) == std::future_status::ready) {
      buckets[i] = flight->buckets[seats[i].place];
    }
    if (!buckets[i]) abandoned.push_back(names[i]);
  }
  if (abandoned.empty()) return buckets;
  ARROW_ASSIGN_OR_RAISE(const std::vector<Bytes> rest, fetch(abandoned));
  FillGaps(buckets, rest);
  return buckets;
}

void BucketCache::Keep(Shard& shard, const Name& name, const Bytes& bucket) const {
  constexpr size_t kOverheadBytes = 160;
  const size_t bytes = bucket->size() + kOverheadBytes;
  const size_t half = most_bytes_ / kShards / 2;
  if (bytes > half) return;
  if (shard.recent_bytes + bytes > half) {
    shard.older = std::exchange(shard.recent, {});
    shard.older_bytes = std::exchange(shard.recent_bytes, 0);
  }
  if (shard.recent.emplace(name, bucket).second) shard.recent_bytes += bytes;
}

void BucketCache::Pin(Pinned pinned) const {
  const auto shared = std::make_shared<const Pinned>(std::move(pinned));
  for (Shard& shard : *shards_) {
    // What was pinned is freed with this, once readers are no longer kept waiting.
    std::shared_ptr<const Pinned> other = shared;
    const std::scoped_lock lock(shard.mutex);
    shard.pinned.swap(other);
  }
}

BucketCache::Pinned BucketCache::TakeRecent() const {
  Pinned all;
  for (Shard& shard : *shards_) {
    const std::scoped_lock lock(shard.mutex);
    all.buckets.merge(std::exchange(shard.recent, {}));
    shard.recent_bytes = 0;
  }
  return all;
}

BucketCache::Counts BucketCache::counts() const {
  Counts sum;
  for (Shard& shard : *shards_) {
    const std::scoped_lock lock(shard.mutex);
    sum.hits += shard.counts.hits;
    sum.misses += shard.counts.misses;
    sum.disk_hits += shard.counts.disk_hits;
    sum.collapsed += shard.counts.collapsed;
    sum.bytes += static_cast<int64_t>(shard.recent_bytes + shard.older_bytes);
  }
  return sum;
}

}  // namespace featurewell
