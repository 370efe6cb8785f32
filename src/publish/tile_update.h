#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "online/store.h"
#include "online/tiles.h"

namespace featurewell {

/// Adds events to one key's live tree, and drops those before a time. It needs the nodes on the way
/// to each new event, and those that it drops whole; an old event elsewhere waits until its node is
/// needed.
class TileUpdate {
 public:
  /// `events` are in order, with no repeats. All must outlive it.
  TileUpdate(std::string_view key, std::string_view root, std::vector<Tile> events,
             int64_t drop_before, Nanos reach);

  /// Looks into the nodes that have been read. It adds any that are needed next to `wanted`, and
  /// where their bytes are to go to `targets`.
  void AskForNodes(uint64_t space, Store::Wanted& wanted, std::vector<std::string_view*>& targets);

  /// Call once no node is asked for. None if nothing changes.
  std::optional<Store::Change> Apply(TileBuilder& builder);

 private:
  /// Those of `events` that belong in the node of `tile`.
  static std::span<const Tile> EventsOf(const Tile& tile, std::span<const Tile> events);

  /// The usual case, in one pass: no event belongs in a node below, and the root has room for them
  /// all. It keeps the tiles from `kept_from` on, and otherwise returns false and does nothing.
  bool InsertInRoot(Nanos kept_from);

  std::vector<Tile> Rewrite(std::string_view node, std::span<const Tile> events,
                            TileBuilder& builder, bool is_root);

  Store::Change change_;
  std::string_view root_;
  std::vector<Tile> events_;
  int64_t drop_before_;
  std::map<std::string, std::string_view> nodes_;
  std::vector<std::pair<const std::string_view*, std::span<const Tile>>> unexplored_;
  bool has_changed_ = false;
  bool is_done_ = false;
};

}  // namespace featurewell
