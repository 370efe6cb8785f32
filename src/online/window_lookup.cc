#include "online/window_lookup.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "runtime/hash.h"

namespace featurewell {
namespace {

/// The tiles that have anything from `first` to `last`.
std::span<const Tile> Within(std::span<const Tile> tiles, int64_t first, int64_t last) {
  const auto start = std::ranges::lower_bound(tiles, first, {}, &Tile::last);
  return {start, std::ranges::upper_bound(start, tiles.end(), last, {}, &Tile::first)};
}

uint64_t FingerprintOf(std::span<const Tile> tiles) {
  uint64_t sum = 0;
  for (const Tile& tile : tiles) sum += tile.Fingerprint();
  return sum;
}

std::vector<Tile> Merged(const std::vector<Tile>& batch, const std::vector<Tile>& live) {
  std::vector<Tile> merged(batch.size() + live.size());
  std::ranges::merge(batch, live, merged.begin(), {}, &Tile::Order, &Tile::Order);
  return merged;
}

}  // namespace

WindowLookup::WindowLookup(const ServedView& view, const EntityKeys& keys,
                           const std::vector<size_t>& wanted, Nanos now)
    : view_(&view),
      names_(&keys),
      now_(now),
      aggregates_(*view.layout->windows, wanted, keys.size() + 1),
      keys_(keys.size()) {
  const BoundWindows& windows = *view.layout->windows;
  for (const size_t place : wanted) {
    const Window& window = windows.windows[windows.aggregations[place].window];
    const Span span{ClampToInt64(window.Start(now)), ClampToInt64(window.End(now)),
                    static_cast<uint64_t>(ClampToInt64(window.session_gap))};
    spans_.push_back(span);
    edges_.insert(edges_.end(), {span.from, span.before});
    reach_ = {std::min(reach_.from, span.from), std::max(reach_.before, span.before), 0};
  }
  std::ranges::sort(edges_);
}

void WindowLookup::AskForRoots(Lookups& lookups) {
  const size_t count = keys_.size();
  roots_.resize(3 * count);
  const std::span roots(roots_);
  for (const ServedSegment& segment : view_->events) {
    lookups.Entries(segment, *names_, roots.first(count));
  }
  lookups.Roots(view_->event_space, *names_, roots.subspan(count, count));
  lookups.Roots(view_->deletion_space, *names_, roots.last(count));
}

void WindowLookup::TakeRoots(size_t index, Key& key) const {
  ReadTiles(roots_[index], key.batch);
  ReadTiles(WithoutTag(roots_[keys_.size() + index]), key.live);
  key.floor = ClampToInt64(DeletedUpTo(roots_[(2 * keys_.size()) + index]) + 1);
}

void WindowLookup::TakeNodes(Key& key) const {
  std::vector<Tile> below;
  for (size_t i = key.first_opening; i < key.end_opening; ++i) {
    const Opening& opening = openings_[i];
    // A live node is gone once all its events have expired.
    ByteReader::Require(opening.is_live || !opening.node.empty());
    below.clear();
    ReadTiles(opening.node, below);
    Frontier& tiles = opening.is_live ? key.live : key.batch;
    const auto place =
        tiles.erase(std::ranges::lower_bound(tiles, opening.first, {}, &Tile::first));
    tiles.insert(place, below.begin(), below.end());
  }
}

void WindowLookup::Open(const Tile& tile, bool is_live) {
  if (!tile.has_node()) {
    has_cut_sealed_tile_ = true;
    return;
  }
  openings_.push_back({is_live, tile.first, tile.Address()});
}

void WindowLookup::OpenAtEdges(Key& key) {
  const int64_t cut = view_->version.cut;
  for (const bool is_live : {false, true}) {
    Frontier& tiles = is_live ? key.live : key.batch;
    const int64_t from =
        std::max({reach_.from, key.floor, is_live ? view_->version.live_from : kEarliestNanos});
    std::erase_if(tiles, [&](const Tile& tile) {
      const bool may_be_in_batch = is_live && tile.is_event() && tile.first < cut;
      return tile.last < from || tile.first >= reach_.before ||
             (may_be_in_batch && !tile.has_event_id());
    });
    for (const Tile& tile : tiles) {
      if (tile.is_event()) continue;
      const auto edge = std::ranges::upper_bound(edges_, tile.first);
      if ((edge != edges_.end() && tile.IsCutBy(*edge)) || tile.IsCutBy(from) ||
          (is_live && tile.IsCutBy(cut)) || !aggregates_.HasStates(tile)) {
        Open(tile, is_live);
      }
    }
  }
}

bool WindowLookup::OpenAround(const Frontier& batch, int64_t first, int64_t last) {
  const size_t before = openings_.size();
  for (const Tile& tile : Within(batch, first, last)) {
    if (tile.first < first || tile.last > last || (first == last && !tile.is_event())) {
      Open(tile, /*is_live=*/false);
    }
  }
  return openings_.size() > before;
}

// A live event before the cut counts only if the batch lacks it. Usually the batch has them all,
// which fingerprints show without a look at any one of them.
void WindowLookup::OpenRepeats(Key& key) {
  const auto late = std::span(
      key.live.begin(), std::ranges::lower_bound(key.live, view_->version.cut, {}, &Tile::first));
  const auto is_all_in_batch = [&](std::span<const Tile> tiles) {
    return FingerprintOf(tiles) ==
           FingerprintOf(Within(key.batch, tiles.front().first, tiles.back().last));
  };
  if (late.empty()) return;
  if (!key.has_compared_all) {
    if (OpenAround(key.batch, late.front().first, late.back().last)) return;
    key.has_compared_all = true;
    if (is_all_in_batch(late)) {
      key.live.erase(key.live.begin(), key.live.begin() + std::ssize(late));
      return;
    }
  }
  std::erase_if(key.live, [&](const Tile& tile) {
    if (tile.first >= view_->version.cut || OpenAround(key.batch, tile.first, tile.last)) {
      return false;
    }
    if (tile.is_event()) {
      return std::ranges::any_of(Within(key.batch, tile.first, tile.first),
                                 [&](const Tile& event) { return tile.IsRepeatOf(event); });
    }
    if (is_all_in_batch({&tile, 1})) return true;
    Open(tile, /*is_live=*/true);
    return false;
  });
}

int64_t WindowLookup::SessionStart(const Frontier& tiles, const Span& span, const Tile** unsure) {
  int64_t start = span.before;
  for (const Tile& tile : std::views::reverse(tiles)) {
    if (tile.first >= span.before) continue;
    // The gap up to now may equal the limit; one between events must be less.
    const uint64_t gap = OrderedWord(start) - OrderedWord(tile.last);
    if (start == span.before ? gap > span.session_gap : gap >= span.session_gap) break;
    if (tile.longest_gap >= span.session_gap) {
      *unsure = &tile;
      break;
    }
    start = tile.first;
  }
  return start;
}

void WindowLookup::OpenSessions(Key& key) {
  for (const Span& span : spans_) {
    if (span.session_gap == 0) continue;
    const Frontier tiles = Merged(key.batch, key.live);
    const Tile* unsure = nullptr;
    SessionStart(tiles, span, &unsure);
    if (unsure != nullptr) Open(*unsure, /*is_live=*/unsure->first >= view_->version.cut);
  }
}

Status WindowLookup::AskForNodes(size_t index, Key& key, Lookups& lookups) {
  if (has_cut_sealed_tile_) {
    return Error(ErrorKind::kArgument, "now (", FormatInstant(now_),
                 ") is before the newest event ",
                 "that was published. Read at a later time, or publish with an earlier as_of.");
  }
  // A tile may have been opened for several reasons.
  const auto start = openings_.begin() + static_cast<std::ptrdiff_t>(key.first_opening);
  const auto place = [](const Opening& opening) {
    return std::pair(opening.is_live, opening.first);
  };
  std::ranges::sort(start, openings_.end(), {}, place);
  openings_.resize(static_cast<size_t>(
      std::ranges::unique(start, openings_.end(), {}, place).begin() - openings_.begin()));
  key.end_opening = openings_.size();
  const std::string_view name = (*names_)[index];
  for (size_t i = key.first_opening; i < key.end_opening; ++i) {
    Opening& opening = openings_[i];
    if (opening.is_live) {
      lookups.Cell({view_->event_space, name, opening.name}, opening.node);
    } else {
      opening.name.insert(0, name);
      lookups.Entry(view_->events.front(), opening.name, HashBytes(opening.name), opening.node);
    }
  }
  return Status::OK();
}

Result<bool> WindowLookup::Advance(Lookups& lookups) {
  if (round_++ == 0) {
    AskForRoots(lookups);
    return true;
  }
  const size_t before = openings_.size();
  for (size_t index = 0; index < keys_.size(); ++index) {
    Key& key = keys_[index];
    if (round_ == 2) {
      TakeRoots(index, key);
    } else if (key.first_opening < key.end_opening) {
      TakeNodes(key);
    } else {
      continue;
    }
    key.first_opening = key.end_opening = openings_.size();
    const auto is_settled = [&] { return openings_.size() == key.first_opening; };
    OpenAtEdges(key);
    if (is_settled()) OpenRepeats(key);
    if (is_settled()) OpenSessions(key);
    if (!is_settled() || has_cut_sealed_tile_) {
      ARROW_RETURN_NOT_OK(AskForNodes(index, key, lookups));
    }
  }
  return openings_.size() > before;
}

Result<arrow::ArrayVector> WindowLookup::Finish() {
  keys_.emplace_back();
  for (Key& key : keys_) {
    const Frontier tiles = key.live.empty() ? std::move(key.batch) : Merged(key.batch, key.live);
    if (!tiles.empty()) newest_ = std::max(newest_, tiles.back().last);
    for (Span& span : spans_) {
      const Tile* unsure = nullptr;
      if (span.session_gap > 0) span.from = SessionStart(tiles, span, &unsure);
    }
    for (const Tile& tile : tiles) {
      aggregates_.Add(tile, [&](size_t i) {
        return spans_[i].from <= tile.first && tile.last < spans_[i].before;
      });
    }
    aggregates_.EndRow(now_);
  }
  return aggregates_.Finish();
}

}  // namespace featurewell
