#include "offline/key_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstring>
#include <limits>
#include <string_view>
#include <utility>

#define XXH_INLINE_ALL
#include <arrow/util/bit_util.h>
#include <arrow/vendored/xxhash.h>

#include "runtime/counting_sort.h"
#include "runtime/flat_array.h"

namespace featurewell {
namespace {

template <typename Body>
auto WithWords(const arrow::ArrayData& keys, const Body& body) {
  if (keys.type->id() == arrow::Type::INT32) return body(keys.GetValues<int32_t>(1));
  return body(keys.GetValues<int64_t>(1));
}

int64_t WordAt(const arrow::ArrayData& keys, std::integral auto row) {
  return WithWords(keys, [row](const auto* words) -> int64_t { return words[row]; });
}

class BytesOf {
 public:
  explicit BytesOf(const arrow::ArrayData& keys)
      : offsets_(keys.GetValues<int32_t>(1)), data_(keys.GetValues<char>(2, 0)) {}

  std::string_view operator[](size_t row) const {
    return {data_ + offsets_[row], data_ + offsets_[row + 1]};
  }

 private:
  const int32_t* offsets_;
  const char* data_;
};

/// As `==`, without a call: most keys are a few words long.
bool SameBytes(std::string_view one, std::string_view other) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (one.size() != other.size() || one.size() < kWord) return one == other;
  const auto differ_at = [&](size_t at) { return std::memcmp(&one[at], &other[at], kWord) != 0; };
  bool differ = differ_at(one.size() - kWord);
  for (size_t at = 0; at + kWord < one.size(); at += kWord) differ |= differ_at(at);
  return !differ;
}

/// For integers that lie close together, as most ids do: an array indexed by the key.
class DenseWordTable final : public KeyTable {
 public:
  DenseWordTable(int64_t least, uint64_t width)
      : least_(least), width_(width), ids_(width + 1, Fill::kZeros) {}

  void Rename(std::span<const uint32_t> names) override {
    for (uint32_t& id : ids_) id = names[id];
  }

  bool HasKeyWithin(const arrow::ArrayData& bounds) const override {
    const int64_t low = std::max(WordAt(bounds, 0), least_);
    const int64_t high = WordAt(bounds, bounds.length - 1);
    if (high < low) return false;
    return std::any_of(&ids_[PlaceOf(low)], &ids_[PlaceOf(high)] + 1,
                       [](uint32_t id) { return id != kNoKey; });
  }

 protected:
  void FindValues(const arrow::ArrayData& keys, size_t first,
                  std::span<uint32_t> ids) const override {
    WithWords(keys, [&](const auto* words) {
      ReadAhead(
          ids.size(), [&](size_t i) { return ids_[PlaceOf(words[first + i])]; },
          [ids](size_t i, uint32_t id) { ids[i] = id; });
    });
  }

  uint32_t Insert(const arrow::ArrayData& keys, size_t row) override {
    uint32_t& id = ids_[PlaceOf(WordAt(keys, row))];
    if (id == kNoKey) id = ++size_;
    return id;
  }

 private:
  /// Keys out of range, on either side, share the last place, which stays empty.
  size_t PlaceOf(int64_t word) const {
    return std::min(static_cast<uint64_t>(word) - static_cast<uint64_t>(least_), width_);
  }

  int64_t least_;
  uint64_t width_;
  FlatArray<uint32_t> ids_;
};

/// Linear probing over entries that know their own `hash()`; an all-zero entry is free.
template <typename Entry>
class OpenAddressing {
 public:
  void Prefetch(uint64_t hash) const { __builtin_prefetch(&entries_[hash >> shift_]); }
  std::span<Entry> entries() const { return entries_; }

  /// The first entry from the hash's home that is free or that `matches`.
  template <typename Matches>
  Entry& Probe(uint64_t hash, const Matches& matches) const {
    size_t place = hash >> shift_;
    while (!matches(entries_[place]) && !entries_[place].is_free()) {
      place = (place + 1) & (entries_.size() - 1);
    }
    return entries_[place];
  }

  void Reserve(size_t count) {
    // While it is small enough to stay in cache the table is kept nearly empty, so that a miss,
    // the usual case with few labels, ends at its first entry.
    constexpr size_t kCachedEntries = (size_t{128} << 10U) / sizeof(Entry);
    if (count * (entries_.size() < kCachedEntries ? 16 : 2) <= entries_.size()) return;
    const FlatArray<Entry> old =
        std::exchange(entries_, FlatArray<Entry>(2 * entries_.size(), Fill::kZeros));
    --shift_;
    for (const Entry& entry : old) {
      if (!entry.is_free()) Probe(entry.hash(), [](const Entry&) { return false; }) = entry;
    }
  }

 private:
  static constexpr unsigned kFirstBits = 8;
  FlatArray<Entry> entries_{size_t{1} << kFirstBits, Fill::kZeros};
  unsigned shift_ = 64 - kFirstBits;
};

class HashedWordTable final : public KeyTable {
 public:
  void Rename(std::span<const uint32_t> names) override {
    for (Entry& entry : table_.entries()) entry.id = names[entry.id];
  }

  bool HasKeyWithin(const arrow::ArrayData& bounds) const override {
    return std::ranges::any_of(table_.entries(), [&](const Entry& entry) {
      return !entry.is_free() && entry.word >= WordAt(bounds, 0) &&
             entry.word <= WordAt(bounds, bounds.length - 1);
    });
  }

 protected:
  void FindValues(const arrow::ArrayData& keys, size_t first,
                  std::span<uint32_t> ids) const override {
    std::array<uint64_t, kBatchSize> hashes;
    WithWords(keys, [&](const auto* words) {
      for (size_t i = 0; i < ids.size(); ++i) {
        hashes[i] = Hash(words[first + i]);
        table_.Prefetch(hashes[i]);
      }
      for (size_t i = 0; i < ids.size(); ++i) ids[i] = EntryOf(words[first + i], hashes[i]).id;
    });
  }

  uint32_t Insert(const arrow::ArrayData& keys, size_t row) override {
    table_.Reserve(size_ + 1);
    const int64_t word = WordAt(keys, row);
    Entry& entry = EntryOf(word, Hash(word));
    if (entry.is_free()) entry = {word, ++size_};
    return entry.id;
  }

 private:
  struct Entry {
    int64_t word;
    uint32_t id;

    bool is_free() const { return id == kNoKey; }
    uint64_t hash() const { return Hash(word); }
  };

  /// Two rounds, since one multiplication leaves ids that share a stride in clusters.
  static uint64_t Hash(int64_t word) {
    constexpr uint64_t kOdd = 0x9E37'79B9'7F4A'7C15;
    const uint64_t once = static_cast<uint64_t>(word) * kOdd;
    return (once ^ (once >> 32U)) * kOdd;
  }

  Entry& EntryOf(int64_t word, uint64_t hash) const {
    return table_.Probe(hash, [word](const Entry& entry) { return entry.word == word; });
  }

  OpenAddressing<Entry> table_;
};

/// Entries hold half of the hash and point into an arena of records: id, length, then the bytes.
/// Finding a key then waits for memory twice, and every match is verified byte for byte.
class BytesTable final : public KeyTable {
 public:
  /// `most_bytes` bounds the keys' total size. Only the part of the arena in use takes memory.
  BytesTable(size_t most_keys, size_t most_bytes)
      : arena_(kHeaderWords + (most_keys * (kHeaderWords + 1)) + (most_bytes / sizeof(uint32_t))) {
    if (arena_.size() > std::numeric_limits<uint32_t>::max()) throw std::bad_alloc();
    // The record that free entries point to.
    arena_[0] = kNoKey;
    arena_[1] = 0;
  }

  void Rename(std::span<const uint32_t> names) override {
    for (uint32_t record = 0; record < used_; record += RecordWords(arena_[record + 1])) {
      arena_[record] = names[arena_[record]];
    }
  }

  bool HasKeyWithin(const arrow::ArrayData& bounds) const override {
    const std::string_view low = BytesOf(bounds)[0];
    const std::string_view high = BytesOf(bounds)[static_cast<size_t>(bounds.length - 1)];
    return std::ranges::any_of(table_.entries(), [&](const Entry& entry) {
      return !entry.is_free() && KeyAt(entry.record) >= low && KeyAt(entry.record) <= high;
    });
  }

 protected:
  void FindValues(const arrow::ArrayData& keys, size_t first,
                  std::span<uint32_t> ids) const override {
    const BytesOf bytes(keys);
    std::array<uint64_t, kBatchSize> hashes;
    for (size_t i = 0; i < ids.size(); ++i) {
      hashes[i] = Hash(bytes[first + i]);
      table_.Prefetch(hashes[i]);
    }
    std::array<uint32_t, kBatchSize> records;
    for (size_t i = 0; i < ids.size(); ++i) {
      const uint32_t tag = TagOf(hashes[i]);
      records[i] =
          table_.Probe(hashes[i], [tag](const Entry& entry) { return entry.tag == tag; }).record;
      __builtin_prefetch(&arena_[records[i]]);
      __builtin_prefetch(&arena_[records[i]] + kHeaderWords +
                         (bytes[first + i].size() / sizeof(uint32_t)));
    }
    for (size_t i = 0; i < ids.size(); ++i) {
      const std::string_view key = bytes[first + i];
      const bool is_settled = records[i] == 0 || SameBytes(KeyAt(records[i]), key);
      ids[i] = arena_[is_settled ? records[i] : EntryOf(key, hashes[i]).record];
    }
  }

  uint32_t Insert(const arrow::ArrayData& keys, size_t row) override {
    table_.Reserve(size_ + 1);
    const std::string_view key = BytesOf(keys)[row];
    const uint64_t hash = Hash(key);
    Entry& entry = EntryOf(key, hash);
    if (entry.is_free()) {
      entry = {TagOf(hash), used_};
      arena_[used_] = ++size_;
      arena_[used_ + 1] = static_cast<uint32_t>(key.size());
      std::ranges::copy(key, reinterpret_cast<char*>(&arena_[used_] + kHeaderWords));
      used_ += RecordWords(key.size());
    }
    return arena_[entry.record];
  }

 private:
  static constexpr size_t kHeaderWords = 2;

  struct Entry {
    uint32_t tag;
    uint32_t record;

    bool is_free() const { return record == 0; }
    uint64_t hash() const { return uint64_t{tag} << 32U; }
  };

  static uint64_t Hash(std::string_view key) { return XXH3_64bits(key.data(), key.size()); }
  static uint32_t RecordWords(size_t key_bytes) {
    return static_cast<uint32_t>(kHeaderWords + ((key_bytes + 3) / sizeof(uint32_t)));
  }
  static uint32_t TagOf(uint64_t hash) { return static_cast<uint32_t>(hash >> 32U); }

  std::string_view KeyAt(uint32_t record) const {
    return {reinterpret_cast<const char*>(&arena_[record] + kHeaderWords), arena_[record + 1]};
  }

  Entry& EntryOf(std::string_view key, uint64_t hash) const {
    return table_.Probe(hash, [&](const Entry& entry) {
      return entry.tag == TagOf(hash) && KeyAt(entry.record) == key;
    });
  }

  OpenAddressing<Entry> table_;
  FlatArray<uint32_t> arena_;
  uint32_t used_ = kHeaderWords;
};

std::unique_ptr<KeyTable> MakeWordTable(const arrow::ArrayVector& pieces, size_t rows) {
  constexpr uint64_t kMostPlacesPerRow = 8;
  int64_t least = std::numeric_limits<int64_t>::max();
  int64_t greatest = std::numeric_limits<int64_t>::min();
  for (const ArrayPtr& piece : pieces) {
    const bool has_nulls = piece->null_count() > 0;
    WithWords(*piece->data(), [&, length = piece->length()](const auto* words) {
      for (int64_t row = 0; row < length; ++row) {
        if (has_nulls && piece->IsNull(row)) continue;
        least = std::min<int64_t>(least, words[row]);
        greatest = std::max<int64_t>(greatest, words[row]);
      }
    });
  }
  const uint64_t spread = static_cast<uint64_t>(greatest) - static_cast<uint64_t>(least);
  if (least > greatest || spread >= kMostPlacesPerRow * rows) {
    return std::make_unique<HashedWordTable>();
  }
  return std::make_unique<DenseWordTable>(least, spread + 1);
}

std::unique_ptr<KeyTable> MakeBytesTable(const arrow::ArrayVector& pieces, size_t rows) {
  int64_t bytes = 0;
  for (const ArrayPtr& piece : pieces) {
    bytes += static_cast<const arrow::BinaryArray&>(*piece).total_values_length();
  }
  return std::make_unique<BytesTable>(rows, static_cast<size_t>(bytes));
}

}  // namespace

std::unique_ptr<KeyTable> KeyTable::Build(const arrow::ArrayVector& pieces, KeyEncoding encoding,
                                          std::span<uint32_t> ids) {
  auto table = encoding == KeyEncoding::kWord ? MakeWordTable(pieces, ids.size())
                                              : MakeBytesTable(pieces, ids.size());
  for (const ArrayPtr& piece : pieces) {
    const auto rows = static_cast<size_t>(piece->length());
    for (size_t first = 0; first < rows; first += kBatchSize) {
      // Finding first settles the repeats in bulk, and brings the rest's entries into the cache.
      const std::span<uint32_t> batch = ids.subspan(first, std::min(kBatchSize, rows - first));
      table->Find(*piece->data(), first, batch);
      for (size_t i = 0; i < batch.size(); ++i) {
        if (batch[i] == kNoKey && piece->IsValid(static_cast<int64_t>(first + i))) {
          batch[i] = table->Insert(*piece->data(), first + i);
        }
      }
    }
    ids = ids.subspan(rows);
  }
  return table;
}

void KeyTable::Find(const arrow::ArrayData& keys, size_t first, std::span<uint32_t> ids) const {
  FindValues(keys, first, ids);
  if (keys.GetNullCount() == 0) return;
  const uint8_t* validity = keys.buffers[0]->data();
  const size_t offset = static_cast<size_t>(keys.offset) + first;
  for (size_t i = 0; i < ids.size(); ++i) {
    ids[i] = arrow::bit_util::GetBit(validity, offset + i) ? ids[i] : kNoKey;
  }
}

}  // namespace featurewell
