#include "publish/tile_update.h"

#include <algorithm>
#include <set>

#include "online/online_store.h"

namespace featurewell {

TileUpdate::TileUpdate(std::string_view key, std::string_view root, std::vector<Tile> events,
                       int64_t drop_before, Nanos reach)
    : change_{std::string(key), TagOf(root)},
      root_(WithoutTag(root)),
      events_(std::move(events)),
      drop_before_(drop_before) {
  std::vector<Tile> tiles;
  ReadTiles(root_, tiles);
  for (const std::vector<Tile>* some : {&tiles, &events_}) {
    if (!some->empty()) {
      drop_before_ = std::max(drop_before_, ClampToInt64(some->back().last - reach));
    }
  }
  std::erase_if(events_, [&](const Tile& event) { return event.first < drop_before_; });
  unexplored_.emplace_back(&root_, events_);
}

std::span<const Tile> TileUpdate::EventsOf(const Tile& tile, std::span<const Tile> events) {
  const auto start = std::ranges::partition_point(events, [&](const Tile& event) {
    return event.first < tile.first && !tile.NodeCovers(event.first);
  });
  return {start, std::partition_point(start, events.end(), [&](const Tile& event) {
            return tile.NodeCovers(event.first);
          })};
}

void TileUpdate::AskForNodes(uint64_t space, Store::Wanted& wanted,
                             std::vector<std::string_view*>& targets) {
  for (const auto& [node, events] : std::exchange(unexplored_, {})) {
    std::vector<Tile> tiles;
    ReadTiles(*node, tiles);
    for (const Tile& tile : tiles) {
      if (!tile.has_node()) continue;
      const auto own = EventsOf(tile, events);
      if (own.empty() && tile.last >= drop_before_) continue;
      auto& [address, bytes] = *nodes_.try_emplace(tile.Address()).first;
      wanted.cells.push_back({space, change_.key, address});
      targets.push_back(&bytes);
      unexplored_.emplace_back(&bytes, own);
    }
  }
}

std::vector<Tile> TileUpdate::Rewrite(std::string_view node, std::span<const Tile> events,
                                      TileBuilder& builder) {
  std::vector<Tile> old;
  ReadTiles(node, old);
  std::vector<Tile> tiles;
  std::set<std::pair<int64_t, std::string_view>> known;
  std::vector<bool> is_placed(events.size());
  for (const Tile& tile : old) {
    const auto below = tile.has_node() ? nodes_.find(tile.Address()) : nodes_.end();
    if (below == nodes_.end()) {
      if (tile.is_event()) known.emplace(tile.first, tile.id);
      if (tile.last >= drop_before_) tiles.push_back(tile);
      has_changed_ = has_changed_ || tile.last < drop_before_;
      continue;
    }
    const auto own = EventsOf(tile, events);
    std::fill_n(is_placed.begin() + (own.begin() - events.begin()), own.size(), true);
    const std::vector<Tile> rewritten = Rewrite(below->second, own, builder);
    change_.nodes.emplace_back(below->first, EncodeTiles(rewritten));
    if (!rewritten.empty()) tiles.push_back(builder.Join(rewritten, tile.level));
  }
  for (size_t i = 0; i < events.size(); ++i) {
    if (is_placed[i] || known.contains({events[i].first, events[i].id})) continue;
    tiles.push_back(events[i]);
    has_changed_ = true;
  }
  std::ranges::sort(tiles, {}, &Tile::Order);
  return builder.Arrange(std::move(tiles), [&](std::string address, std::string bytes) {
    // A node that has just been emptied may be made anew.
    std::erase_if(change_.nodes, [&](const auto& each) { return each.first == address; });
    change_.nodes.emplace_back(std::move(address), std::move(bytes));
  });
}

std::optional<Store::Change> TileUpdate::Apply(TileBuilder& builder) {
  const std::vector<Tile> tiles = Rewrite(root_, events_, builder);
  if (!tiles.empty()) change_.root = Tagged(EncodeTiles(tiles));
  builder.Forget();
  return has_changed_ ? std::optional(std::move(change_)) : std::nullopt;
}

}  // namespace featurewell
