#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "online/layout.h"
#include "online/manifest.h"
#include "online/tiles.h"
#include "publish/key_sorter.h"

// From a view's source, or from pushed rows, to what stores hold.

namespace featurewell {

class FeastRedis;

/// For each key, the time up to which its rows have been deleted.
using Deletions = absl::flat_hash_map<std::string, Nanos>;

/// Which rows to take. By default, all.
struct RowChoice {
  TimeRange times{-kForever, kForever};  ///< A static source has none, and ignores this.
  Nanos as_of = kForever;                ///< Only those visible by then.
  PartFilter parts;
  const Progress* except = nullptr;  ///< Rows that are loaded already.
  const Deletions* deletions = nullptr;
};

struct ScanTally {
  int64_t read = 0;
  int64_t unplaced = 0;  ///< With a null key or time.
  int64_t taken = 0;
  TimeRange times;  ///< Of those taken.
};

struct ViewScan {
  /// Each record's value is a row in the form of the layout's codec. Those of a static source get
  /// `static_time`. Keys are as `EncodeKeysFor` makes them.
  Result<ScanTally> Rows(const RecordSink& sink, const FeastRedis* feast = nullptr,
                         Nanos static_time = -kForever) const;

  /// Each record's value is for `ReadEvent`.
  Result<ScanTally> Events(const RecordSink& sink) const;

  // The sinks are called from many threads.
  const Layout& layout;
  DatasetPtr dataset;
  RowChoice choice;
  Execution& execution;
};

struct ArrivedEvent {
  Tile tile;
  int64_t arrival = kEarliestNanos;
};

/// It points into `value`.
ArrivedEvent ReadEvent(std::string_view value);

/// Of one key's rows in the order read, the newest; of equals, the last.
const Record& NewestRow(std::span<const Record> rows);

/// One key's events in order, with only the first to arrive of each that is repeated.
std::vector<Tile> OrderedEvents(std::span<const Record> records);

/// Stands for an event's key, time and id.
uint64_t IdentityOf(const Record& event);

/// Stands for a part's file in `Progress::files`.
uint64_t FileHash(const Dataset& dataset, size_t part);

}  // namespace featurewell
