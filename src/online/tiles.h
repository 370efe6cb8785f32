#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "aggregate/summary.h"
#include "model/stamp.h"
#include "offline/bound_windows.h"
#include "runtime/bytes.h"

// A key's events are a tree over time. Each node is a short list of tiles, in order. A tile is an
// event, or the states of all aggregations over the events in the node below it. So a window takes
// whole tiles, and opens only those that its edges cut.
//
// A node's address is the span of time that it covers, which never changes. A reader may therefore
// meet newer nodes on its way down, and still count each event once.

namespace featurewell {

/// The furthest that a pushed event may be ahead of the clock.
inline constexpr Nanos kClockSlack = Nanos{5} * 60 * kNanosPerSecond;

/// Unless they are all of one instant.
inline constexpr size_t kMostTilesInNode = 48;

/// It points into the bytes that it was read or made from.
struct Tile {
  static constexpr int kEvent = -2;
  static constexpr int kSealed = -1;  ///< No edge can ever cut it, so its events were not kept.

  /// An id starts with one of these. A batch event that has none has an empty one.
  static constexpr char kPushIdMark = 0;
  static constexpr char kEventIdMark = 1;

  int64_t first = 0;  ///< Nanoseconds, both inclusive.
  int64_t last = 0;
  int level = kEvent;        ///< The node below covers 2^level nanoseconds.
  std::string_view payload;  ///< An event's values, or the states.

  uint64_t created = 0;  ///< Of an event: an `OrderedWord`, or zero.
  std::string_view id;

  uint64_t longest_gap = 0;  ///< Of others: between two of their events in a row.
  uint64_t fingerprint = 0;  ///< The sum of their `Fingerprint`s.

  bool is_event() const { return level == kEvent; }
  bool has_node() const { return level >= 0; }
  bool has_event_id() const { return id.starts_with(kEventIdMark); }
  bool IsCutBy(int64_t edge) const { return first < edge && edge <= last; }
  bool IsRepeatOf(const Tile& event) const {
    return first == event.first && !id.empty() && id == event.id;
  }

  /// Equal for the same events, and all but never for others.
  uint64_t Fingerprint() const;

  /// These two are for a tile that has a node.
  std::string Address() const;
  bool NodeCovers(int64_t time) const {
    return (OrderedWord(time) ^ OrderedWord(first)) >> static_cast<unsigned>(level) == 0;
  }

  auto Order() const { return std::tie(first, created, id); }
};

void AppendTile(const Tile& tile, std::string& out);
std::string EncodeTiles(std::span<const Tile> tiles);

/// Both throw std::invalid_argument for damaged bytes. The second appends to `tiles`.
void ReadTile(ByteReader& in, Tile& tile);
void ReadTiles(std::string_view bytes, std::vector<Tile>& tiles);

/// The lanes that an event's payload holds, in its order.
std::vector<size_t> StoredLanes(const BoundWindows& windows);

/// Appends one lane's part of a payload.
void AppendLane(const Lane& lane, const arrow::Array& cells, int64_t row, std::string& payload);

/// Some of a view's aggregations over tiles. For one thread.
class TileAggregates {
 public:
  /// `wanted` are places in `windows.aggregations`. It is going to give `rows` results.
  TileAggregates(const BoundWindows& windows, std::vector<size_t> wanted, size_t rows);

  /// A large state is left out of a tile, so that a push does not rewrite it all.
  bool HasStates(const Tile& tile);

  /// Tiles come in order. The `i`th wanted aggregation takes this one if `is_covered(i)`.
  void Add(const Tile& tile, const auto& is_covered) {
    Unpack(tile);
    for (size_t i = 0; i < wanted_.size(); ++i) {
      if (is_covered(i)) AddUnpacked(tile, i);
    }
  }

  /// Each of these two starts afresh.
  std::string SaveStates(size_t largest);
  void EndRow(Nanos now);

  Result<arrow::ArrayVector> Finish();

 private:
  void Unpack(const Tile& tile);
  void AddUnpacked(const Tile& tile, size_t i);

  const BoundWindows* windows_;
  std::vector<size_t> wanted_;
  std::vector<size_t> stored_lanes_;
  std::deque<Summary> summaries_;
  std::vector<bool> lacks_state_;
  uint64_t rank_ = 0;

  std::vector<std::optional<Cell>> cells_;               ///< Of one event, by lane.
  std::vector<std::optional<std::string_view>> states_;  ///< Of one tile, by aggregation.
};

/// Makes the tiles and nodes of one key at a time. For one thread.
class TileBuilder {
 public:
  using NodeSink = std::function<void(std::string address, std::string node)>;

  explicit TileBuilder(const BoundWindows& windows);

  /// One tile for all of `tiles`, which are in order. It lasts until `Forget`.
  Tile Join(std::span<const Tile> tiles, int level);

  /// The tiles of one node for `tiles`. If they are too many, some go into new nodes below it.
  std::vector<Tile> Arrange(std::vector<Tile> tiles, const NodeSink& add_node);

  /// The same for a root that is going to grow. No node covers the time of its last tile, so the
  /// next events change only the root.
  std::vector<Tile> ArrangeOpenEnded(std::vector<Tile> tiles, const NodeSink& add_node);

  void Forget() { payloads_.clear(); }

 private:
  /// Appends to `arranged` one tile for each span of that level.
  void Group(std::span<const Tile> tiles, int level, const NodeSink& add_node,
             std::vector<Tile>& arranged);

  TileAggregates aggregates_;
  std::deque<std::string> payloads_;
};

}  // namespace featurewell
