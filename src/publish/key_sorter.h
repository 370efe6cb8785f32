#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/execution.h"
#include "runtime/flat_array.h"
#include "sources/spill_file.h"

namespace featurewell {

/// A key's row or event, as bytes.
struct Record {
  uint64_t hash = 0;
  int64_t sequence = 0;  ///< The order of reading.
  std::string_view key;
  std::string_view value;
};

/// The keys or the values.
inline std::vector<std::string_view> Each(std::span<const Record> records,
                                          std::string_view Record::* part) {
  std::vector<std::string_view> parts(records.size());
  std::ranges::transform(records, parts.begin(), part);
  return parts;
}

/// What it is given lasts only until it returns.
using RecordSink = std::function<Status(std::span<const Record>)>;

/// Orders `records` by hash, key and sequence, and gives `visit` those of each key in turn.
/// All their hashes have the same `shared_bits` leading bits.
Status ForEachKey(std::vector<Record>& records, const RecordSink& visit, unsigned shared_bits = 0);

/// The same for any number of records, which wait in a temporary file once they pass a budget.
/// Only the records of one key must fit in memory.
class KeySorter {
 public:
  explicit KeySorter(int64_t memory_budget, unsigned shared_bits = 0)
      : budget_(memory_budget), shared_bits_(shared_bits) {}

  /// Safe from many threads.
  Status Add(std::span<const Record> records);

  int64_t size() const { return size_; }

  /// Call once, after the last `Add`.
  Status Drain(const RecordSink& visit, Execution& execution);

 private:
  static constexpr unsigned kPartitionBits = 8;
  static constexpr size_t kPartitions = 256;

  /// The records of one `Add`, by partition.
  struct Block {
    FlatArray<char> bytes;  ///< Empty once they are spilled.
    int64_t spilled_at = 0;
    std::array<size_t, kPartitions + 1> starts{};
  };

  Status Gather(const Block& block, size_t partition, char*& room,
                std::vector<Record>& records) const;
  Status DrainLarge(size_t partition, const RecordSink& visit, Execution& execution) const;

  int64_t budget_;
  unsigned shared_bits_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  int64_t bytes_in_memory_ = 0;
  int64_t size_ = 0;
  SpillFile spill_;
};

/// Gathers records that come one at a time into batches. For one thread.
class RecordBatcher {
 public:
  explicit RecordBatcher(RecordSink sink) : sink_(std::move(sink)) {}

  Status Add(const Record& record);
  Status Flush();

 private:
  RecordSink sink_;
  std::vector<Record> records_;
  std::string bytes_;
};

}  // namespace featurewell
