#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numbers>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

#include <absl/container/btree_map.h>
#include <absl/container/btree_set.h>
#include <absl/container/flat_hash_map.h>

#include "aggregate/result_writer.h"
#include "aggregate/state_codec.h"
#include "model/float_order.h"
#include "runtime/hash.h"

// The states that hold a collection, which is too costly to merge for each label. Besides what
// small_states.h describes, each can exactly `Remove` an event that was added to it. In place of
// `Fields` and `Merge` it has `Save`, and `Load`, which adds to what is there. Some save only what
// can still matter if nothing is removed.

namespace featurewell::states {

/// Stored sketches depend on these, so they may never change.
struct StableHash {
  uint64_t operator()(std::string_view bytes) const { return HashBytes(bytes); }
  uint64_t operator()(int64_t word) const {
    return HashBytes({reinterpret_cast<const char*>(&word), sizeof(word)});
  }
};

/// For a state that is a count for each key, and changes only through `Change(key, by)`.
template <typename State, typename Key, typename V = Key>
struct Counting {
  using Value = V;

  void Add(const Event<Value>& event) { self().Change(self().KeyOf(event.value), 1); }
  void Remove(const Event<Value>& event) { self().Change(self().KeyOf(event.value), -1); }
  void Save(StateEncoder& io) { self().ForEach(std::ref(io)); }
  void Load(StateDecoder& io) {
    while (!io.is_done()) {
      const auto key = io.Read<Key>();
      const auto count = io.Read<int64_t>();
      ByteReader::Require(count > 0 && self().IsKey(key));
      self().Change(key, count);
    }
  }

  static Key KeyOf(const Key& value) { return value; }
  static bool IsKey(const Key& /*key*/) { return true; }

 private:
  friend State;
  Counting() = default;
  State& self() { return static_cast<State&>(*this); }
};

template <typename Counts>
void ChangeCount(Counts& counts, const typename Counts::key_type& key, int64_t by) {
  const auto entry = counts.try_emplace(key, 0).first;
  entry->second += by;
  if (entry->second == 0) counts.erase(entry);
}

template <typename V>
class CountDistinct : public Counting<CountDistinct<V>, V> {
 public:
  CountDistinct() = default;

  void Change(const V& value, int64_t by) { ChangeCount(counts_, value, by); }
  void ForEach(const auto& visit) const {
    for (const auto& [value, count] : counts_) visit(value, count);
  }
  void Finish(ResultWriter& out) const { out.Scalar(static_cast<int64_t>(counts_.size())); }

 private:
  absl::flat_hash_map<V, int64_t, StableHash> counts_;
};

/// HyperLogLog with 2^14 registers, so its standard error is 0.81%, and Ertl's estimator, which
/// needs no correction for small counts. A register is the greatest rank that has a count.
template <typename V>
class ApproxCountDistinct : public Counting<ApproxCountDistinct<V>, uint32_t, V> {
 public:
  ApproxCountDistinct() = default;

  /// A register's number above a rank.
  static uint32_t KeyOf(const V& value) {
    const uint64_t hash = StableHash()(value);
    const auto rank = std::min(static_cast<uint32_t>(std::countr_zero(hash)) + 1, kTopRank);
    return (static_cast<uint32_t>(hash >> (64U - kRegisterBits)) << kRankBits) | rank;
  }
  static bool IsKey(uint32_t key) {
    return RegisterOf(key) < kRegisters && RankIn(key) >= 1 && RankIn(key) <= kTopRank;
  }

  void Change(uint32_t key, int64_t by) {
    const auto [entry, is_new] = counts_.try_emplace(key, 0);
    const bool is_gone = (entry->second += by) == 0;
    if (!is_new && !is_gone) return;
    uint64_t& ranks = ranks_[RegisterOf(key)];
    weight_ -= WeightOf(ranks);
    ranks ^= uint64_t{1} << RankIn(key);
    weight_ += WeightOf(ranks);
    if (ranks == 0) ranks_.erase(RegisterOf(key));
    if (is_gone) counts_.erase(entry);
  }
  void ForEach(const auto& visit) const {
    for (const auto& [number, ranks] : ranks_) {
      visit((number << kRankBits) | TopOf(ranks), int64_t{1});
    }
  }
  void Finish(ResultWriter& out) const {
    if (ranks_.empty()) return out.Scalar(int64_t{0});
    double empty_share = 1 - (static_cast<double>(ranks_.size()) / kRegisters);
    double sigma = empty_share;
    for (double factor = 1; empty_share > 0x1p-30; factor *= 2) {
      empty_share *= empty_share;
      sigma += empty_share * factor;
    }
    const double sum =
        (kRegisters * sigma) + std::ldexp(static_cast<double>(weight_), -int{kTopRank});
    out.Scalar(int64_t{std::llround(kRegisters / (2 * std::numbers::ln2) * kRegisters / sum)});
  }

 private:
  static constexpr uint32_t kRegisterBits = 14;
  static constexpr uint32_t kRegisters = 1U << kRegisterBits;
  static constexpr uint32_t kRankBits = 6;
  static constexpr uint32_t kTopRank = 48;

  static uint32_t RegisterOf(uint32_t key) { return key >> kRankBits; }
  static uint32_t RankIn(uint32_t key) { return key % (1U << kRankBits); }
  static uint32_t TopOf(uint64_t ranks) { return static_cast<uint32_t>(std::bit_width(ranks)) - 1; }
  static uint64_t WeightOf(uint64_t ranks) {
    return ranks == 0 ? 0 : uint64_t{1} << (kTopRank - TopOf(ranks));
  }

  absl::flat_hash_map<uint32_t, int64_t> counts_;
  absl::flat_hash_map<uint32_t, uint64_t> ranks_;  ///< For each register in use, a bit per rank.
  uint64_t weight_ = 0;  ///< The sum of 2^-rank over those registers, times 2^`kTopRank`.
};

/// Interpolates linearly between the two nearest values. A cursor for each percentile stays where
/// it was last needed, so it moves no further than there have been changes.
class Percentiles : public Counting<Percentiles, int64_t, double> {
 public:
  /// With `is_approximate`, values keep 8 significant bits: each is within 0.4%, and the state has
  /// at most 128 counts for each power of two.
  Percentiles(std::span<const double> shares, bool is_list, bool is_approximate)
      : is_list_(is_list), dropped_(is_approximate ? (uint64_t{1} << 45U) - 1 : 0) {
    for (const double share : shares) cursors_.push_back({.share = share});
  }

  int64_t KeyOf(double value) const {
    const auto bits = std::bit_cast<uint64_t>(value);
    const auto rounded = std::bit_cast<double>((bits + (dropped_ / 2)) & ~dropped_);
    return RankOf(std::isfinite(value) && std::isfinite(rounded) ? rounded : value);
  }
  static bool IsKey(int64_t rank) { return rank >= RankOf(-HUGE_VAL) && rank <= RankOf(NAN); }

  void Change(int64_t rank, int64_t by) {
    ChangeCount(counts_, rank, by);
    total_ += by;
    for (Cursor& cursor : cursors_) cursor.below += rank < cursor.rank ? by : 0;
  }
  void ForEach(const auto& visit) const {
    for (const auto& [rank, count] : counts_) visit(rank, count);
  }
  void Finish(ResultWriter& out) {
    if (!is_list_) return out.Scalar(total_ > 0 ? Seek(cursors_[0]) : 0, total_ > 0);
    for (size_t i = 0; total_ > 0 && i < cursors_.size(); ++i) out.Element(Seek(cursors_[i]));
    out.EndList();
  }

 private:
  struct Cursor {
    double share = 0;
    int64_t rank = 0;
    int64_t below = 0;  ///< How many values are less than `rank`.
  };

  double Seek(Cursor& cursor) const {
    if (counts_.rbegin()->first == RankOf(NAN)) return NAN;
    const double place = cursor.share * static_cast<double>(total_ - 1);
    const auto index = static_cast<int64_t>(place);
    auto entry = counts_.lower_bound(cursor.rank);
    while (cursor.below > index) cursor.below -= (--entry)->second;
    while (cursor.below + entry->second <= index) cursor.below += (entry++)->second;
    cursor.rank = entry->first;
    const double low = FloatOfRank(entry->first);
    const double fraction = place - static_cast<double>(index);
    if (fraction == 0 || index + 1 < cursor.below + entry->second) return low;
    return (low * (1 - fraction)) + (FloatOfRank(std::next(entry)->first) * fraction);
  }

  bool is_list_;
  uint64_t dropped_;  ///< The bits of a value that are rounded away.
  absl::btree_map<int64_t, int64_t> counts_;
  int64_t total_ = 0;
  std::vector<Cursor> cursors_;
};

/// One count below the first edge, and one from each edge up to the next. NaN is in none.
class Histogram : public Counting<Histogram, uint64_t, double> {
 public:
  /// `edges` must outlive the state.
  explicit Histogram(std::span<const double> edges) : edges_(edges), counts_(edges.size() + 2) {}

  uint64_t KeyOf(double value) const {
    if (std::isnan(value)) return edges_.size() + 1;
    // Counting has no branch to mispredict.
    constexpr size_t kFew = 16;
    return static_cast<uint64_t>(
        edges_.size() <= kFew ? std::ranges::count_if(edges_, [=](double e) { return e <= value; })
                              : std::ranges::upper_bound(edges_, value) - edges_.begin());
  }
  bool IsKey(uint64_t bin) const { return bin <= edges_.size(); }

  void Change(uint64_t bin, int64_t by) { counts_[bin] += by; }
  void ForEach(const auto& visit) const {
    for (uint64_t bin = 0; bin <= edges_.size(); ++bin) {
      if (counts_[bin] > 0) visit(bin, counts_[bin]);
    }
  }
  void Finish(ResultWriter& out) const {
    for (size_t bin = 0; bin <= edges_.size(); ++bin) out.Element(counts_[bin]);
    out.EndList();
  }

 private:
  std::span<const double> edges_;
  std::vector<int64_t> counts_;
};

template <typename V>
class TopK : public Counting<TopK<V>, V> {
 public:
  explicit TopK(int64_t k) : k_(k) {}

  void Change(const V& value, int64_t by) { ChangeCount(counts_, value, by); }
  void ForEach(const auto& visit) const {
    int64_t left = k_;
    for (auto entry = counts_.begin(); left > 0 && entry != counts_.end(); ++entry) {
      visit(entry->first, std::min(left, entry->second));
      left -= entry->second;
    }
  }
  void Finish(ResultWriter& out) const {
    ForEach([&](const V& value, int64_t count) {
      for (; count > 0; --count) out.Element(value);
    });
    out.EndList();
  }

 private:
  int64_t k_;
  absl::btree_map<V, int64_t, std::greater<>> counts_;
};

/// Of equally frequent values, the least comes first. They are ranked only when a result is needed.
template <typename V>
class MostFrequentK : public Counting<MostFrequentK<V>, V> {
 public:
  explicit MostFrequentK(int64_t k) : k_(k) {}

  void Change(const V& value, int64_t by) {
    Tally& tally = tallies_[value];
    tally.count += by;
    if (!std::exchange(tally.has_changed, true)) changed_.push_back(value);
  }
  void ForEach(const auto& visit) const {
    for (const auto& [value, tally] : tallies_) {
      if (tally.count > 0) visit(value, tally.count);
    }
  }
  void Finish(ResultWriter& out) {
    for (const V& value : changed_) Rank(value);
    changed_.clear();
    for (const auto& entry : ranking_ | std::views::take(k_)) out.Element(entry.second);
    out.EndList();
  }

 private:
  struct Tally {
    int64_t count = 0;
    int64_t ranked_count = 0;
    bool has_changed = false;
  };

  void Rank(const V& value) {
    const auto entry = tallies_.find(value);
    Tally& tally = entry->second;
    if (tally.count != tally.ranked_count) {
      if (tally.ranked_count > 0) ranking_.erase({-tally.ranked_count, value});
      if (tally.count > 0) ranking_.emplace(-tally.count, value);
    }
    tally = {tally.count, tally.count, false};
    if (tally.count == 0) tallies_.erase(entry);
  }

  int64_t k_;
  absl::flat_hash_map<V, Tally, StableHash> tallies_;
  std::vector<V> changed_;
  absl::btree_set<std::pair<int64_t, V>> ranking_;
};

/// The first k values, oldest first, or the last k, newest first.
template <typename V>
class EndmostK {
 public:
  using Value = V;

  EndmostK(int64_t k, bool is_last) : k_(k), is_last_(is_last) {}

  void Add(const Event<V>& event) { values_.emplace_hint(values_.end(), event.order, event.value); }
  void Remove(const Event<V>& event) {
    // Usually it is the oldest, which takes no search.
    const bool is_oldest = values_.begin()->first == event.order;
    values_.erase(is_oldest ? values_.begin() : values_.find(event.order));
  }
  void Finish(ResultWriter& out) const {
    ForEach([&](const EventOrder& /*order*/, const V& value) { out.Element(value); });
    out.EndList();
  }
  void Save(StateEncoder& io) const { ForEach(std::ref(io)); }
  void Load(StateDecoder& io) {
    for (Event<V> event{}; !io.is_done(); Add(event)) io(event.order, event.value);
  }

 private:
  void ForEach(const auto& visit) const {
    auto entry = is_last_ ? values_.end() : values_.begin();
    for (int64_t left = std::min(k_, static_cast<int64_t>(values_.size())); left > 0; --left) {
      const auto& [order, value] = is_last_ ? *--entry : *entry++;
      visit(order, value);
    }
  }

  int64_t k_;
  bool is_last_;
  absl::btree_map<EventOrder, V> values_;
};

}  // namespace featurewell::states
