#include "online/tiles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "runtime/bytes.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

constexpr size_t kMostGroups = 24;
constexpr size_t kLargestState = 8192;

uint64_t Distance(int64_t from, int64_t to) { return OrderedWord(to) - OrderedWord(from); }

std::vector<size_t> AllAggregations(const BoundWindows& windows) {
  std::vector<size_t> all(windows.aggregations.size());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

/// The finest level at which the tiles fall into few enough spans of time.
int LevelToGroupAt(const std::vector<Tile>& tiles) {
  // How many neighbours come apart below each level.
  std::array<size_t, 65> partings{};
  for (size_t i = 1; i < tiles.size(); ++i) {
    ++partings.at(std::bit_width(OrderedWord(tiles[i - 1].first) ^ OrderedWord(tiles[i].first)));
  }
  const int finest = std::max(std::ranges::max(tiles, {}, &Tile::level).level, 0);
  const size_t most = std::clamp<size_t>(tiles.size() / 16, 4, kMostGroups);
  int level = 63;
  for (size_t groups = 1 + partings[64]; level > finest; --level) {
    groups += partings.at(static_cast<size_t>(level));
    if (groups > most) break;
  }
  return level;
}

}  // namespace

uint64_t Tile::Fingerprint() const {
  return is_event() ? HashBytes(id, static_cast<uint64_t>(first)) : fingerprint;
}

std::string Tile::Address() const {
  std::string address(1, static_cast<char>(level));
  AppendVarint(address, OrderedWord(first) >> static_cast<unsigned>(level));
  return address;
}

void AppendTile(const Tile& tile, std::string& out) {
  AppendFixed(out, static_cast<uint8_t>(tile.level - Tile::kEvent));
  AppendFixed(out, tile.first);
  if (tile.is_event()) {
    AppendVarint(out, tile.created);
    AppendSized(out, tile.id);
  } else {
    AppendFixed(out, tile.last);
    AppendFixed(out, tile.longest_gap);
    AppendFixed(out, tile.fingerprint);
  }
  AppendSized(out, tile.payload);
}

std::string EncodeTiles(std::span<const Tile> tiles) {
  constexpr size_t kUsualBytes = 48;
  std::string bytes;
  bytes.reserve(tiles.size() * kUsualBytes);
  for (const Tile& tile : tiles) AppendTile(tile, bytes);
  return bytes;
}

void ReadTile(ByteReader& in, Tile& tile) {
  tile.level = in.Fixed<uint8_t>() + Tile::kEvent;
  ByteReader::Require(tile.level < 64);
  tile.last = tile.first = in.Fixed<int64_t>();
  if (tile.is_event()) {
    tile.created = in.Varint();
    tile.id = in.Sized();
  } else {
    tile.last = in.Fixed<int64_t>();
    tile.longest_gap = in.Fixed<uint64_t>();
    tile.fingerprint = in.Fixed<uint64_t>();
  }
  tile.payload = in.Sized();
}

void ReadTiles(std::string_view bytes, std::vector<Tile>& tiles) {
  constexpr size_t kUsualBytes = 20;
  tiles.reserve(tiles.size() + std::min(bytes.size() / kUsualBytes, kMostTilesInNode));
  for (ByteReader in(bytes); !in.is_done();) ReadTile(in, tiles.emplace_back());
}

std::vector<size_t> StoredLanes(const BoundWindows& windows) {
  std::vector<size_t> lanes;
  for (const BoundAggregation& aggregation : windows.aggregations) {
    const auto& [value, condition, category] = aggregation.selection;
    for (const std::optional<size_t>& lane : {value, condition, category}) {
      if (lane && std::ranges::count(lanes, *lane) == 0) lanes.push_back(*lane);
    }
  }
  return lanes;
}

// Each lane is a varint that is zero for null, and one more than the length of any bytes. Then
// comes its value.
void AppendLane(const Lane& lane, const arrow::Array& cells, int64_t row, std::string& payload) {
  if (lane.is_condition ? !IsTrue(cells, row) : cells.IsNull(row)) return payload.push_back(0);
  const Cells::Kind kind = lane.cells.kind();
  if (kind == Cells::Kind::kBytes) {
    const std::string_view bytes = static_cast<const arrow::BinaryArray&>(cells).GetView(row);
    AppendVarint(payload, bytes.size() + 1);
    payload += bytes;
    return;
  }
  payload.push_back(1);
  if (kind == Cells::Kind::kNone) return;
  const int64_t word = cells.data()->GetValues<int64_t>(1)[row];
  kind == Cells::Kind::kFloat ? AppendFixed(payload, word) : AppendVarint(payload, ZigZag(word));
}

TileAggregates::TileAggregates(const BoundWindows& windows, std::vector<size_t> wanted, size_t rows)
    : windows_(&windows),
      wanted_(std::move(wanted)),
      stored_lanes_(StoredLanes(windows)),
      lacks_state_(wanted_.size()),
      cells_(windows.lanes.size()),
      states_(windows.aggregations.size()) {
  for (const size_t place : wanted_) {
    const BoundAggregation& aggregation = windows.aggregations[place];
    summaries_.emplace_back(*aggregation.aggregator, aggregation.categories, rows);
  }
}

void TileAggregates::Unpack(const Tile& tile) {
  ByteReader in(tile.payload);
  ++rank_;
  if (!tile.is_event()) {
    for (auto& state : states_) {
      const uint64_t size = in.Varint();
      state = size == 0 ? std::nullopt : std::optional(in.Take(size - 1));
    }
    return;
  }
  for (const size_t lane : stored_lanes_) {
    const uint64_t size = in.Varint();
    cells_[lane].reset();
    if (size == 0) continue;
    Cell& cell = cells_[lane].emplace(Cell{.bytes = in.Take(size - 1)});
    const Cells::Kind kind = windows_->lanes[lane].cells.kind();
    if (kind == Cells::Kind::kFloat) cell.word = in.Fixed<int64_t>();
    if (kind == Cells::Kind::kInteger) cell.word = UnZigZag(in.Varint());
  }
}

bool TileAggregates::HasStates(const Tile& tile) {
  Unpack(tile);
  return std::ranges::all_of(wanted_, [&](size_t place) { return states_[place].has_value(); });
}

void TileAggregates::AddUnpacked(const Tile& tile, size_t i) {
  if (!tile.is_event()) {
    if (const auto& state = states_[wanted_[i]]) return summaries_[i].Merge(*state);
    lacks_state_[i] = true;
    return;
  }
  static constexpr std::optional<Cell> kUnused = Cell();
  const auto cell = [&](const std::optional<size_t>& lane) -> const std::optional<Cell>& {
    return lane ? cells_[*lane] : kUnused;
  };
  const Selection& selection = windows_->aggregations[wanted_[i]].selection;
  const auto& value = cell(selection.value);
  const auto& category = cell(selection.category);
  // The events of one instant are always added together, so a rank is enough to order them.
  if (value && category && cell(selection.condition)) {
    summaries_[i].Add(*value, *category, {tile.first, rank_});
  }
}

std::string TileAggregates::SaveStates(size_t largest) {
  std::string states;
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const std::string state = summaries_[i].Save();
    const bool is_kept = !lacks_state_[i] && state.size() <= largest;
    AppendVarint(states, is_kept ? state.size() + 1 : 0);
    if (is_kept) states += state;
    lacks_state_[i] = false;
  }
  return states;
}

void TileAggregates::EndRow(Nanos now) {
  for (Summary& summary : summaries_) summary.EndRow(now);
}

Result<arrow::ArrayVector> TileAggregates::Finish() {
  arrow::ArrayVector columns;
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const std::string& name = windows_->aggregations[wanted_[i]].definition.name;
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          About("aggregation", name, ErrorKind::kData, summaries_[i].Finish()));
  }
  return columns;
}

TileBuilder::TileBuilder(const BoundWindows& windows)
    : aggregates_(windows, AllAggregations(windows), 0) {}

Tile TileBuilder::Join(std::span<const Tile> tiles, int level) {
  Tile joined{.first = tiles.front().first, .last = tiles.front().first, .level = level};
  for (const Tile& tile : tiles) {
    aggregates_.Add(tile, [](size_t /*i*/) { return true; });
    joined.longest_gap =
        std::max({joined.longest_gap, tile.longest_gap, Distance(joined.last, tile.first)});
    joined.fingerprint += tile.Fingerprint();
    joined.last = tile.last;
  }
  joined.payload = payloads_.emplace_back(aggregates_.SaveStates(
      joined.has_node() ? kLargestState : std::numeric_limits<size_t>::max()));
  return joined;
}

std::vector<Tile> TileBuilder::Arrange(std::vector<Tile> tiles, const NodeSink& add_node) {
  if (tiles.size() <= kMostTilesInNode || tiles.front().first == tiles.back().first) return tiles;
  std::vector<Tile> arranged;
  Group(tiles, LevelToGroupAt(tiles), add_node, arranged);
  return arranged;
}

std::vector<Tile> TileBuilder::ArrangeOpenEnded(std::vector<Tile> tiles, const NodeSink& add_node) {
  constexpr size_t kLongestEnd = 8;
  if (tiles.size() <= kMostTilesInNode) return tiles;
  std::vector<Tile> arranged;
  while (tiles.size() > kLongestEnd) {
    const Tile last_span{.first = tiles.back().first, .level = LevelToGroupAt(tiles)};
    const auto end = std::ranges::partition_point(
        tiles, [&](const Tile& tile) { return !last_span.NodeCovers(tile.first); });
    if (end == tiles.begin()) break;
    Group({tiles.begin(), end}, last_span.level, add_node, arranged);
    tiles.erase(tiles.begin(), end);
  }
  arranged.insert(arranged.end(), tiles.begin(), tiles.end());
  return Arrange(std::move(arranged), add_node);
}

void TileBuilder::Group(std::span<const Tile> tiles, int level, const NodeSink& add_node,
                        std::vector<Tile>& arranged) {
  for (auto start = tiles.begin(); start != tiles.end();) {
    const Tile span{.first = start->first, .level = level};
    const auto end = std::partition_point(
        start, tiles.end(), [&](const Tile& tile) { return span.NodeCovers(tile.first); });
    if (end - start == 1) {
      arranged.push_back(*start);
    } else {
      const std::vector<Tile> below = Arrange({start, end}, add_node);
      add_node(span.Address(), EncodeTiles(below));
      arranged.push_back(Join(below, level));
    }
    start = end;
  }
}

}  // namespace featurewell
