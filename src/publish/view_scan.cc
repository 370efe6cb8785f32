#include "publish/view_scan.h"

#include <algorithm>
#include <bit>
#include <mutex>
#include <tuple>
#include <utility>

#include "model/conform.h"
#include "offline/part_columns.h"
#include "online/feast_redis.h"
#include "online/vector_index.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

/// Times as they are read, with `-kForever` for a null or a column that is not there.
class Instants {
 public:
  Instants() = default;
  Instants(ArrayPtr ticks, TimeUnit unit)
      : array_(std::move(ticks)),
        ticks_(array_->data()->GetValues<int64_t>(1)),
        has_nulls_(array_->null_count() > 0),
        nanos_per_tick_(NanosPerTick(unit)) {}

  Nanos operator[](size_t row) const {
    if (!array_ || (has_nulls_ && array_->IsNull(static_cast<int64_t>(row)))) return -kForever;
    return Nanos{ticks_[row]} * nanos_per_tick_;
  }

 private:
  ArrayPtr array_;
  const int64_t* ticks_ = nullptr;
  bool has_nulls_ = false;
  int64_t nanos_per_tick_ = 1;
};

/// One run of a part's rows, and which of them are taken.
struct PlacedRun {
  arrow::ArrayVector columns;
  size_t rows = 0;
  EntityKeys keys;
  Instants times;
  Instants created;
  Instants arrivals;
  std::vector<size_t> taken;
};

/// Leaves one row of each key among those taken, so that a key's long history takes no memory.
void KeepNewest(PlacedRun& run) {
  constexpr uint32_t kEmpty = ~uint32_t{0};
  std::vector<uint32_t> places(std::bit_ceil(4 * run.taken.size()), kEmpty);
  const auto stamp = [&](size_t row) { return RowStamp{run.times[row], run.created[row]}; };
  uint32_t kept = 0;
  for (const size_t row : run.taken) {
    // Keys that meet in one place are only not thinned out as much.
    uint32_t& place = places[run.keys.HashAt(row) & (places.size() - 1)];
    if (place == kEmpty || run.keys[run.taken[place]] != run.keys[row]) {
      run.taken[place = kept++] = row;
    } else if (stamp(row) >= stamp(run.taken[place])) {
      run.taken[place] = row;
    }
  }
  run.taken.resize(kept);
}

class PartScanner {
 public:
  /// Gives a value for each row that is taken. It may take fewer.
  using Encoder = std::function<Result<EncodedValues>(PlacedRun&)>;

  PartScanner(const ViewScan& scan, const BoundLookup& lookup, size_t part, const FeastRedis* feast)
      : scan_(&scan),
        lookup_(&lookup),
        part_(part),
        feast_(feast),
        columns_(lookup, part),
        delay_(DelayOf(scan.layout.view.source, *scan.dataset, part)),
        latest_(std::min(scan.choice.times.last, scan.choice.as_of - delay_)) {
    for (const TimeColumn& arrival : lookup.arrivals) {
      if (arrival.batch_delay == 0) arrival_ = arrival;
    }
    for (const auto& time : {lookup.event_time, lookup.created_time, arrival_}) {
      if (time) columns_.AddTime(*time);
    }
    for (const Field& key : scan.layout.view.keys) keys_.push_back(columns_.Add(key.name));
    const Progress* except = scan.choice.except;
    if (except != nullptr &&
        std::ranges::binary_search(except->files, FileHash(*scan.dataset, part))) {
      loaded_ = except;
    }
  }

  PartColumns& columns() { return columns_; }

  Result<ScanTally> Scan(const Encoder& encode, const RecordSink& sink) {
    const Dataset& dataset = *scan_->dataset;
    if (CanSkip()) return tally_;
    const auto visit = [&](const arrow::ArrayVector& stored, int64_t rows) -> Status {
      PlacedRun run{stored};
      ARROW_RETURN_NOT_OK(Place(run, rows));
      if (!run.taken.empty()) {
        ARROW_ASSIGN_OR_RAISE(const EncodedValues encoded, encode(run));
        std::vector<Record> records;
        records.reserve(run.taken.size());
        for (const size_t row : run.taken) {
          const int64_t sequence =
              dataset.FirstRow(part_) + tally_.read + static_cast<int64_t>(row);
          records.push_back({run.keys.HashAt(row), sequence, run.keys[row], encoded.values[row]});
        }
        ARROW_RETURN_NOT_OK(sink(records));
      }
      tally_.read += rows;
      return scan_->execution.Advance(rows);
    };
    ARROW_RETURN_NOT_OK(ScanPart(dataset, part_, columns_.wanted(), visit));
    return tally_;
  }

 private:
  bool IsLoaded(Nanos time, Nanos arrival) const {
    return loaded_ != nullptr && time <= loaded_->latest &&
           std::max(time + delay_, arrival) <= loaded_->as_of;
  }

  bool CanSkip() const {
    const RowChoice& choice = scan_->choice;
    if (choice.parts && !choice.parts(part_)) return true;
    const auto known = lookup_->event_time
                           ? KnownTimes(*scan_->dataset, part_, *lookup_->event_time)
                           : std::nullopt;
    return known && (known->last < choice.times.first || known->first > latest_ ||
                     (!arrival_ && IsLoaded(known->last, -kForever)));
  }

  Result<Instants> Read(const std::optional<TimeColumn>& column, const PlacedRun& run) const {
    if (!column) return Instants();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr ticks, columns_.Times(*column, run.columns));
    return Instants(std::move(ticks), column->unit);
  }

  bool IsChosen(const PlacedRun& run, size_t row) const {
    const RowChoice& choice = scan_->choice;
    const Nanos time = run.times[row];
    const Nanos arrival = run.arrivals[row];
    if (lookup_->event_time && (time < choice.times.first || time > latest_)) return false;
    if (arrival > choice.as_of || IsLoaded(time, arrival)) return false;
    if (choice.deletions == nullptr || choice.deletions->empty()) return true;
    const auto deleted = choice.deletions->find(std::string(run.keys[row]));
    return deleted == choice.deletions->end() || time > deleted->second;
  }

  Status Place(PlacedRun& run, int64_t rows) {
    ARROW_ASSIGN_OR_RAISE(const int64_t kept, KeepRows(lookup_->filter, run.columns, rows));
    run.rows = static_cast<size_t>(kept);
    arrow::ArrayVector keys;
    keys.reserve(keys_.size());
    for (const size_t place : keys_) keys.push_back(run.columns[place]);
    ARROW_ASSIGN_OR_RAISE(run.keys,
                          EncodeKeysFor(feast_, scan_->layout, std::move(keys), run.rows));
    ARROW_ASSIGN_OR_RAISE(run.times, Read(lookup_->event_time, run));
    ARROW_ASSIGN_OR_RAISE(run.created, Read(lookup_->created_time, run));
    ARROW_ASSIGN_OR_RAISE(run.arrivals, Read(arrival_, run));
    run.taken.reserve(run.rows);
    for (size_t row = 0; row < run.rows; ++row) {
      const Nanos time = run.times[row];
      if (run.keys.IsNull(row) || (lookup_->event_time && time == -kForever)) {
        ++tally_.unplaced;
      } else if (IsChosen(run, row)) {
        run.taken.push_back(row);
        tally_.times.Add({time, time});
      }
    }
    tally_.taken += std::ssize(run.taken);
    return Status::OK();
  }

  const ViewScan* scan_;
  const BoundLookup* lookup_;
  size_t part_;
  const FeastRedis* feast_;
  PartColumns columns_;
  Nanos delay_;
  Nanos latest_;
  std::optional<TimeColumn> arrival_;
  const Progress* loaded_ = nullptr;
  std::vector<size_t> keys_;
  ScanTally tally_;
};

Result<ScanTally> ScanParts(const ViewScan& scan,
                            const std::function<Result<ScanTally>(size_t part)>& scan_part) {
  std::mutex mutex;
  ScanTally all;
  ARROW_RETURN_NOT_OK(scan.execution.ParallelFor(scan.dataset->part_count(), [&](size_t part) {
    ARROW_ASSIGN_OR_RAISE(const ScanTally own, scan_part(part));
    const std::scoped_lock lock(mutex);
    all.read += own.read;
    all.unplaced += own.unplaced;
    all.taken += own.taken;
    all.times.Add(own.times);
    return Status::OK();
  }));
  return all;
}

Result<ArrayPtr> AsStored(const Layout& layout, const WantedColumn& column,
                          const ArrayPtr& stored) {
  if (column.type->id() == arrow::Type::NA && stored->null_count() < stored->length()) {
    return Error(ErrorKind::kSchema,
                 "the source gives it no type. Declare one in the view's schema.");
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Conform(stored, column.type));
  const Field* feature = FindNamed(layout.view.features, column.name);
  if (feature != nullptr && feature->vector_index) {
    ARROW_RETURN_NOT_OK(Vectors::Of(values, *feature));
  }
  return values;
}

/// The event's own id or, failing that, the one that it was given when it was pushed.
void AppendId(const ArrayPtr& own, const ArrayPtr& of_push, int64_t row, std::string& id) {
  const bool has_own = own && own->IsValid(row);
  if (!has_own && !(of_push && of_push->IsValid(row))) return;
  const arrow::Array& ids = has_own ? *own : *of_push;
  id += has_own ? Tile::kEventIdMark : Tile::kPushIdMark;
  if (ids.type_id() == arrow::Type::INT64) {
    AppendBigEndian(id, OrderedWord(ids.data()->GetValues<int64_t>(1)[row]));
  } else {
    id += static_cast<const arrow::BinaryArray&>(ids).GetView(row);
  }
}

Result<EncodedValues> EncodeEvents(const BoundWindows& windows, const PartColumns& columns,
                                   const PlacedRun& run, const ArrayPtr& push_ids) {
  arrow::ArrayVector cells;
  for (const Lane& lane : windows.lanes) {
    const ArrayPtr needed = lane.guard ? cells[*lane.guard] : nullptr;
    ARROW_ASSIGN_OR_RAISE(cells.emplace_back(),
                          columns.Cells(lane, run.columns, static_cast<int64_t>(run.rows), needed));
  }
  const std::vector<size_t> stored_lanes = StoredLanes(windows);
  const ArrayPtr own_ids = windows.event_id ? cells[*windows.event_id] : nullptr;
  const auto bytes = std::make_shared<std::string>();
  std::vector<size_t> ends;
  ends.reserve(run.taken.size());
  std::string id;
  std::string payload;
  for (const size_t row : run.taken) {
    id.clear();
    payload.clear();
    AppendId(own_ids, push_ids, static_cast<int64_t>(row), id);
    for (const size_t lane : stored_lanes) {
      AppendLane(windows.lanes[lane], *cells[lane], static_cast<int64_t>(row), payload);
    }
    AppendTile({.first = static_cast<int64_t>(run.times[row]),
                .payload = payload,
                .created = OrderedWord(ClampToInt64(run.created[row])),
                .id = id},
               *bytes);
    AppendVarint(*bytes, OrderedWord(ClampToInt64(run.arrivals[row])));
    ends.push_back(bytes->size());
  }
  EncodedValues encoded{std::vector<std::string_view>(run.rows), bytes};
  for (size_t i = 0, start = 0; i < ends.size(); start = ends[i++]) {
    encoded.values[run.taken[i]] = std::string_view(*bytes).substr(start, ends[i] - start);
  }
  return encoded;
}

}  // namespace

Result<ScanTally> ViewScan::Rows(const RecordSink& sink, const FeastRedis* feast,
                                 Nanos static_time) const {
  ARROW_ASSIGN_OR_RAISE(const BoundView bound, layout.Bind(dataset, execution));
  const BoundLookup& lookup = bound.any();
  return ScanParts(*this, [&](size_t part) {
    PartScanner scanner(*this, lookup, part, feast);
    std::vector<size_t> places;
    places.reserve(layout.row_columns.size());
    for (const WantedColumn& column : layout.row_columns) {
      places.push_back(scanner.columns().Add(column.name));
    }
    const auto encode = [&](PlacedRun& run) -> Result<EncodedValues> {
      KeepNewest(run);
      arrow::ArrayVector values(places.size());
      for (size_t c = 0; c < places.size(); ++c) {
        const WantedColumn& column = layout.row_columns[c];
        const auto stored = AsStored(layout, column, run.columns[places[c]]);
        if (!stored.ok()) {
          return InContext(stored.status(), ErrorKind::kData, dataset->Locate(part, column.name));
        }
        values[c] = *stored;
      }
      std::vector<RowStamp> stamps(run.rows);
      for (size_t row = 0; row < run.rows; ++row) {
        stamps[row] = {lookup.event_time ? run.times[row] : static_time, run.created[row]};
      }
      return layout.codec.Encode(stamps, values);
    };
    return scanner.Scan(encode, sink);
  });
}

Result<ScanTally> ViewScan::Events(const RecordSink& sink) const {
  ARROW_ASSIGN_OR_RAISE(const BoundView bound, layout.Bind(dataset, execution));
  const BoundLookup& lookup = bound.events ? *bound.events : bound.any();
  return ScanParts(*this, [&](size_t part) {
    PartScanner scanner(*this, lookup, part, nullptr);
    const bool is_live = dataset->FileOf(part).origin == RowOrigin::kLive;
    const size_t push_ids = is_live ? scanner.columns().Add(kPushId) : 0;
    const auto encode = [&](const PlacedRun& run) -> Result<EncodedValues> {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr ids,
                            is_live ? Conform(run.columns[push_ids], arrow::binary()) : ArrayPtr());
      return EncodeEvents(*lookup.windows, scanner.columns(), run, ids);
    };
    return scanner.Scan(encode, sink);
  });
}

ArrivedEvent ReadEvent(std::string_view value) {
  ByteReader in(value);
  ArrivedEvent event;
  ReadTile(in, event.tile);
  event.arrival = TickOf(in.Varint());
  return event;
}

const Record& NewestRow(std::span<const Record> rows) {
  if (rows.size() == 1) return rows[0];
  return *std::ranges::max_element(
      rows, {}, [](const Record& row) { return std::pair(RowStamp::Of(row.value), row.sequence); });
}

std::vector<Tile> OrderedEvents(std::span<const Record> records) {
  if (records.size() == 1) return {ReadEvent(records[0].value).tile};
  std::vector<std::pair<ArrivedEvent, int64_t>> events;
  events.reserve(records.size());
  for (const Record& record : records) {
    events.emplace_back(ReadEvent(record.value), record.sequence);
  }
  std::ranges::sort(events, {}, [](const auto& each) {
    const auto& [event, sequence] = each;
    return std::tie(event.tile.first, event.tile.id, event.arrival, event.tile.created, sequence);
  });
  const auto is_repeat = [](const auto& one, const auto& other) {
    return one.first.tile.IsRepeatOf(other.first.tile);
  };
  events.erase(std::ranges::unique(events, is_repeat).begin(), events.end());
  const auto order = [](const auto& each) {
    return std::pair(each.first.tile.Order(), each.second);
  };
  if (!std::ranges::is_sorted(events, {}, order)) std::ranges::sort(events, {}, order);
  std::vector<Tile> tiles;
  tiles.reserve(events.size());
  for (const auto& each : events) tiles.push_back(each.first.tile);
  return tiles;
}

uint64_t IdentityOf(const Record& event) {
  const Tile tile = ReadEvent(event.value).tile;
  // An event with no id is like no other.
  return HashBytes(event.key,
                   tile.id.empty() ? static_cast<uint64_t>(event.sequence) : tile.Fingerprint());
}

uint64_t FileHash(const Dataset& dataset, size_t part) {
  const Dataset::File& file = dataset.FileOf(part);
  return HashBytes(file.name, HashBytes(file.version));
}

}  // namespace featurewell
