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
  if (!events_.empty()) {
    const Nanos expired = events_.back().first - reach;
    drop_before_ = std::max(drop_before_, ClampToInt64(expired));
    std::erase_if(events_, [&](const Tile& event) { return event.first < drop_before_; });
    // Expired events wait until there are a few, since dropping one moves all the others.
    is_done_ =
        !events_.empty() && InsertInRoot(std::max<Nanos>(drop_before, expired - (reach / 8)));
    if (is_done_) return;
  }
  std::vector<Tile> tiles;
  ReadTiles(root_, tiles);
  if (!tiles.empty()) {
    drop_before_ = std::max(drop_before_, ClampToInt64(tiles.back().last - reach));
  }
  std::erase_if(events_, [&](const Tile& event) { return event.first < drop_before_; });
  unexplored_.emplace_back(&root_, events_);
}

bool TileUpdate::InsertInRoot(Nanos kept_from) {
  constexpr size_t kRoomForEvent = 48;
  std::string root = Tagged("");
  root.reserve(root.size() + root_.size() + (events_.size() * kRoomForEvent));
  std::span<const Tile> left = events_;
  size_t count = events_.size();
  size_t copied = 0;
  std::optional<size_t> unchanged;
  const auto insert_before = [&](size_t end, const Tile& event) {
    root += root_.substr(copied, end - copied);
    copied = end;
    unchanged = unchanged.value_or(end);
    AppendTile(event, root);
  };
  Tile tile;
  for (ByteReader in(root_); !in.is_done(); ++count) {
    const size_t start = root_.size() - in.rest().size();
    ReadTile(in, tile);
    if (tile.last < kept_from || (tile.has_node() && !EventsOf(tile, events_).empty())) {
      return false;
    }
    for (; !left.empty() && left[0].first <= tile.first; left = left.subspan(1)) {
      // It may be a repeat.
      if (left[0].first == tile.first) return false;
      insert_before(start, left[0]);
    }
  }
  if (count > kMostTilesInNode) return false;
  for (const Tile& event : left) insert_before(root_.size(), event);
  change_.root = std::move(root.append(root_.substr(copied)));
  change_.unchanged = unchanged.value_or(0);
  return true;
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
                                      TileBuilder& builder, bool is_root) {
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
    const std::vector<Tile> rewritten = Rewrite(below->second, own, builder, /*is_root=*/false);
    change_.nodes.emplace_back(below->first, EncodeTiles(rewritten));
    if (!rewritten.empty()) tiles.push_back(builder.Join(rewritten, tile.level));
  }
  for (size_t i = 0; i < events.size(); ++i) {
    if (is_placed[i] || known.contains({events[i].first, events[i].id})) continue;
    tiles.push_back(events[i]);
    has_changed_ = true;
  }
  std::ranges::sort(tiles, {}, &Tile::Order);
  const auto add_node = [&](std::string address, std::string bytes) {
    // A node that has just been emptied may be made anew.
    std::erase_if(change_.nodes, [&](const auto& each) { return each.first == address; });
    change_.nodes.emplace_back(std::move(address), std::move(bytes));
  };
  return is_root ? builder.ArrangeOpenEnded(std::move(tiles), add_node)
                 : builder.Arrange(std::move(tiles), add_node);
}

std::optional<Store::Change> TileUpdate::Apply(TileBuilder& builder) {
  if (is_done_) return std::move(change_);
  const std::vector<Tile> tiles = Rewrite(root_, events_, builder, /*is_root=*/true);
  if (!tiles.empty()) change_.root = Tagged(EncodeTiles(tiles));
  builder.Forget();
  return has_changed_ ? std::optional(std::move(change_)) : std::nullopt;
}

}  // namespace featurewell
