#include "publish/key_sorter.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <tuple>
#include <utility>

#include "runtime/bytes.h"
#include "runtime/counting_sort.h"

namespace featurewell {
namespace {

struct Header {
  uint64_t hash;
  int64_t sequence;
  uint32_t key_size;
  uint32_t value_size;
};

size_t BitsOf(uint64_t hash, unsigned skipped, unsigned count) {
  return (hash << skipped) >> (64 - count);
}

}  // namespace

Status ForEachKey(std::vector<Record>& records, const RecordSink& visit, unsigned shared_bits) {
  const auto bits =
      static_cast<unsigned>(std::clamp<size_t>(std::bit_width(records.size()), 1, 20));
  std::vector<uint32_t> ends(size_t{1} << bits);
  std::vector<Record> sorted(records.size());
  SortByKey(
      records.size(), ends, [&](size_t i) { return BitsOf(records[i].hash, shared_bits, bits); },
      [&](size_t i, uint32_t at) { sorted[at] = records[i]; });
  auto start = sorted.begin();
  for (const uint32_t end : ends) {
    const auto stop = sorted.begin() + end;
    if (stop - start > 1) {
      std::sort(start, stop, [](const Record& one, const Record& other) {
        return std::tie(one.hash, one.key, one.sequence) <
               std::tie(other.hash, other.key, other.sequence);
      });
    }
    start = stop;
  }
  records.swap(sorted);
  for (auto first = records.begin(); first != records.end();) {
    const auto end = std::find_if(first + 1, records.end(), [&](const Record& record) {
      return record.hash != first->hash || record.key != first->key;
    });
    ARROW_RETURN_NOT_OK(visit({first, end}));
    first = end;
  }
  return Status::OK();
}

Status KeySorter::Add(std::span<const Record> records) {
  if (records.empty()) return Status::OK();
  const auto partition_of = [&](const Record& record) {
    return BitsOf(record.hash, shared_bits_, kPartitionBits);
  };
  Block block;
  for (const Record& record : records) {
    block.starts[partition_of(record) + 1] +=
        sizeof(Header) + record.key.size() + record.value.size();
  }
  std::partial_sum(block.starts.begin(), block.starts.end(), block.starts.begin());
  block.bytes = FlatArray<char>(block.starts.back());
  auto cursors = block.starts;
  for (const Record& record : records) {
    const Header header{record.hash, record.sequence, static_cast<uint32_t>(record.key.size()),
                        static_cast<uint32_t>(record.value.size())};
    size_t& cursor = cursors[partition_of(record)];
    char* out =
        std::copy_n(reinterpret_cast<const char*>(&header), sizeof(header), &block.bytes[cursor]);
    out = std::ranges::copy(record.value, std::ranges::copy(record.key, out).out).out;
    cursor = static_cast<size_t>(out - block.bytes.data());
  }
  std::unique_lock lock(mutex_);
  if (bytes_in_memory_ + std::ssize(block.bytes) <= budget_) {
    bytes_in_memory_ += std::ssize(block.bytes);
  } else {
    lock.unlock();
    ARROW_ASSIGN_OR_RAISE(block.spilled_at,
                          spill_.Append({block.bytes.buffer()->data(), block.bytes.size()}));
    block.bytes = {};
    lock.lock();
  }
  size_ += std::ssize(records);
  blocks_.push_back(std::move(block));
  return Status::OK();
}

Status KeySorter::Gather(const Block& block, size_t partition, char*& room,
                         std::vector<Record>& records) const {
  const size_t start = block.starts[partition];
  const size_t size = block.starts[partition + 1] - start;
  if (size == 0) return Status::OK();
  if (block.bytes.empty()) {
    ARROW_RETURN_NOT_OK(spill_.Read(block.spilled_at + static_cast<int64_t>(start),
                                    {reinterpret_cast<uint8_t*>(room), size}));
  } else {
    // One pass in order brings it into the cache, ready for the reads at random that follow.
    std::memcpy(room, &block.bytes[start], size);
  }
  for (ByteReader in({std::exchange(room, room + size), size}); !in.is_done();) {
    const auto header = in.Fixed<Header>();
    const std::string_view key = in.Take(header.key_size);
    records.push_back({header.hash, header.sequence, key, in.Take(header.value_size)});
  }
  return Status::OK();
}

Status KeySorter::DrainLarge(size_t partition, const RecordSink& visit,
                             Execution& execution) const {
  KeySorter finer(budget_ / 4, shared_bits_ + kPartitionBits);
  RecordBatcher batches([&](std::span<const Record> records) { return finer.Add(records); });
  for (const Block& block : blocks_) {
    std::string bytes(block.starts[partition + 1] - block.starts[partition], 0);
    std::vector<Record> records;
    char* room = bytes.data();
    ARROW_RETURN_NOT_OK(Gather(block, partition, room, records));
    for (const Record& record : records) ARROW_RETURN_NOT_OK(batches.Add(record));
  }
  ARROW_RETURN_NOT_OK(batches.Flush());
  return finer.Drain(visit, execution);
}

Status KeySorter::Drain(const RecordSink& visit, Execution& execution) {
  // Past this, what makes a partition large is one key, which no more bits would split.
  constexpr unsigned kMostSharedBits = 16;
  std::string bytes;
  std::vector<Record> records;
  for (size_t partition = 0; partition < kPartitions; ++partition) {
    size_t size = 0;
    for (const Block& block : blocks_) {
      size += block.starts[partition + 1] - block.starts[partition];
    }
    if (std::cmp_greater(size, budget_ / 2) && shared_bits_ < kMostSharedBits) {
      ARROW_RETURN_NOT_OK(DrainLarge(partition, visit, execution));
      continue;
    }
    if (size == 0) continue;
    bytes.resize(std::max(size, bytes.size()));
    records.clear();
    char* room = bytes.data();
    for (const Block& block : blocks_) ARROW_RETURN_NOT_OK(Gather(block, partition, room, records));
    ARROW_RETURN_NOT_OK(ForEachKey(records, visit, shared_bits_ + kPartitionBits));
    ARROW_RETURN_NOT_OK(execution.Advance(std::ssize(records)));
  }
  blocks_.clear();
  return Status::OK();
}

Status RecordBatcher::Add(const Record& record) {
  constexpr size_t kBatchBytes = size_t{1} << 20U;
  const size_t size = record.key.size() + record.value.size();
  // The bytes never move, since the records point into them.
  if (bytes_.size() + size > bytes_.capacity()) {
    ARROW_RETURN_NOT_OK(Flush());
    bytes_.reserve(std::max(kBatchBytes, size));
  }
  const std::string_view both =
      std::string_view(bytes_.append(record.key).append(record.value)).substr(bytes_.size() - size);
  records_.push_back({record.hash, record.sequence, both.substr(0, record.key.size()),
                      both.substr(record.key.size())});
  return Status::OK();
}

Status RecordBatcher::Flush() {
  if (!records_.empty()) ARROW_RETURN_NOT_OK(sink_(records_));
  records_.clear();
  bytes_.clear();
  return Status::OK();
}

}  // namespace featurewell
