#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "online/served_view.h"
#include "online/tiles.h"

namespace featurewell {

/// Computes aggregations for some keys at one time, from the tiles of the view's version and its
/// live ones. It takes a round trip for each level of the trees that it has to open. For one
/// thread.
class WindowLookup {
 public:
  /// `keys` are distinct, and must outlive it. `wanted` are places among the view's aggregations.
  WindowLookup(const ServedView& view, const EntityKeys& keys, const std::vector<size_t>& wanted,
               Nanos now);

  /// Uses what has been read, and asks for what is still needed. Returns whether that is anything.
  Result<bool> Advance(Lookups& lookups);

  /// A row for each key, and then one for a null key.
  Result<arrow::ArrayVector> Finish();

  /// After that, the time of the newest event that it came across.
  int64_t newest() const { return newest_; }

 private:
  /// The tiles of one tree that still matter, in order and side by side.
  using Frontier = std::vector<Tile>;

  struct Span {
    int64_t from;
    int64_t before;
    uint64_t session_gap;  ///< Zero if it is no session.
  };

  /// A node that is being read in place of a tile.
  struct Opening {
    bool is_live;
    int64_t first;
    std::string name;
    std::string_view node;
  };

  struct Key {
    Frontier batch;
    Frontier live;
    int64_t floor = kEarliestNanos;  ///< Earlier events have been deleted.
    bool has_compared_all = false;
    size_t first_opening = 0;
    size_t end_opening = 0;
  };

  void AskForRoots(Lookups& lookups);
  void TakeRoots(size_t index, Key& key) const;
  void TakeNodes(Key& key) const;

  /// Each opens tiles that cannot be used whole.
  void OpenAtEdges(Key& key);
  void OpenRepeats(Key& key);
  void OpenSessions(Key& key);
  bool OpenAround(const Frontier& batch, int64_t first, int64_t last);
  void Open(const Tile& tile, bool is_live);
  Status AskForNodes(size_t index, Key& key, Lookups& lookups);

  /// Where the run of events that is still open at the span's end starts, or else that end. It may
  /// be inside `*unsure`, which is set in that case.
  static int64_t SessionStart(const Frontier& tiles, const Span& span, const Tile** unsure);

  const ServedView* view_;
  const EntityKeys* names_;
  Nanos now_;
  TileAggregates aggregates_;
  std::vector<Span> spans_;  ///< For each wanted aggregation.
  std::vector<int64_t> edges_;
  Span reach_{kLatestNanos, kEarliestNanos, 0};

  int round_ = 0;
  std::vector<std::string_view> roots_;
  std::vector<Key> keys_;
  std::deque<Opening> openings_;
  bool has_cut_sealed_tile_ = false;
  int64_t newest_ = kEarliestNanos;
};

}  // namespace featurewell
