#include "online/bucket_cache.h"

namespace featurewell {

BucketCache::Bytes BucketCache::Find(const Name& name) const {
  State& state = *state_;
  const std::scoped_lock lock(state.mutex);
  for (const auto* buckets : {&state.pinned.buckets, &state.recent, &state.older}) {
    const auto found = buckets->find(name);
    if (found == buckets->end()) continue;
    ++state.counts.hits;
    Bytes bucket = found->second;
    if (buckets == &state.older) Keep(state, name, bucket);
    return bucket;
  }
  ++state.counts.misses;
  return nullptr;
}

std::shared_ptr<const SegmentFile> BucketCache::FindFile(uint64_t segment, int64_t lookups) const {
  const std::scoped_lock lock(state_->mutex);
  const auto found = state_->pinned.files.find(segment);
  if (found == state_->pinned.files.end()) return nullptr;
  state_->counts.hits += lookups;
  return found->second;
}

void BucketCache::Add(const Name& name, std::string_view bucket) const {
  const Bytes copy = std::make_shared<const std::string>(bucket);
  const std::scoped_lock lock(state_->mutex);
  Keep(*state_, name, copy);
}

void BucketCache::Keep(State& state, const Name& name, const Bytes& bucket) const {
  constexpr size_t kOverheadBytes = 128;
  const size_t bytes = bucket->size() + kOverheadBytes;
  if (bytes > most_bytes_ / 2) return;
  if (state.recent_bytes + bytes > most_bytes_ / 2) {
    state.older = std::exchange(state.recent, {});
    state.recent_bytes = 0;
  }
  if (state.recent.emplace(name, bucket).second) state.recent_bytes += bytes;
}

void BucketCache::Pin(Pinned pinned) const {
  // What was pinned is freed with the argument, once readers are no longer kept waiting.
  const std::scoped_lock lock(state_->mutex);
  std::swap(state_->pinned, pinned);
}

BucketCache::Pinned BucketCache::TakeRecent() const {
  const std::scoped_lock lock(state_->mutex);
  state_->recent_bytes = 0;
  return {std::exchange(state_->recent, {})};
}

BucketCache::Counts BucketCache::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->counts;
}

}  // namespace featurewell
