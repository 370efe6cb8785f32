#include "publish/row_version.h"

#include <algorithm>
#include <array>
#include <deque>
#include <utility>
#include <vector>

#include "online/feast_redis.h"
#include "online/vector_search.h"
#include "publish/entry_writer.h"

namespace featurewell {
namespace {

constexpr int64_t kSegmentGrowth = 8;

RecordSink SinkOf(KeySorter& sorter) {
  return [&](std::span<const Record> records) { return sorter.Add(records); };
}

Result<ScanTally> Sort(const RowLoad& load, const FeastRedis* feast, KeySorter& sorter) {
  if (!load.restamp) return load.scan.Rows(SinkOf(sorter), feast);
  KeySorter with_own_times(load.memory_budget);
  ARROW_ASSIGN_OR_RAISE(const ScanTally tally, load.scan.Rows(SinkOf(with_own_times), feast));
  std::array<char, RowStamp::kLongest> bytes{};
  const std::string stamp(bytes.data(), RowStamp{*load.restamp}.Write(bytes.data()));
  RecordBatcher batches(SinkOf(sorter));
  const auto restamp = [&](std::span<const Record> rows) {
    const Record& newest = NewestRow(rows);
    ByteReader in(newest.value);
    RowStamp::Read(in);
    return batches.Add({newest.hash, 0, newest.key, stamp + std::string(in.rest())});
  };
  ARROW_RETURN_NOT_OK(with_own_times.Drain(restamp, load.scan.execution));
  ARROW_RETURN_NOT_OK(batches.Flush());
  return tally;
}

/// Moves the rows of the version's smaller segments into `sorter`, as if read before all others.
Status Absorb(Version& version, const OnlineStore& store, KeySorter& sorter) {
  std::erase_if(version.rows,
                [](const RowSegment& part) { return ServedSegment{part.rows}.HasExpired(); });
  RecordBatcher batches(SinkOf(sorter));
  for (int64_t sequence = -1; !version.rows.empty(); --sequence) {
    const Segment& newest = version.rows.back().rows;
    if (newest.entries > kSegmentGrowth * sorter.size()) break;
    ARROW_RETURN_NOT_OK(ForEachEntry(store, newest, sequence,
                                     [&](const Record& entry) { return batches.Add(entry); }));
    ARROW_RETURN_NOT_OK(batches.Flush());
    version.rows.pop_back();
  }
  return Status::OK();
}

/// Builds an index for each vector feature of the rows that it is given.
class Indexer {
 public:
  explicit Indexer(const Layout& layout)
      : layout_(&layout), batches_([this](std::span<const Record> rows) { return AddAll(rows); }) {}

  Status Begin(const Version& version) {
    for (const Field& feature : layout_->view.features) {
      if (!feature.vector_index) continue;
      ARROW_ASSIGN_OR_RAISE(const Metric metric, ParseMetric(feature.vector_search_metric));
      features_.push_back(&feature);
      const auto known = version.vector_lengths.find(feature.name);
      indexes_.emplace_back(
          metric, known == version.vector_lengths.end() ? feature.vector_length : known->second);
    }
    return Status::OK();
  }

  Status Add(const Record& row) { return features_.empty() ? Status::OK() : batches_.Add(row); }

  Status Finish(const StoreDraft& draft, Version& version, Execution& execution) {
    ARROW_RETURN_NOT_OK(batches_.Flush());
    for (size_t i = 0; i < features_.size(); ++i) {
      ARROW_RETURN_NOT_OK(indexes_[i].Build(execution));
      ARROW_ASSIGN_OR_RAISE(const std::string saved, indexes_[i].Save());
      const std::string& name = features_[i]->name;
      ARROW_ASSIGN_OR_RAISE(version.rows.back().vector_indexes[name], draft.WriteWhole(saved));
      version.vector_lengths[name] = static_cast<int64_t>(indexes_[i].dimensions());
    }
    return Status::OK();
  }

 private:
  Status AddAll(std::span<const Record> rows) {
    for (size_t i = 0; i < features_.size(); ++i) {
      const Field& feature = *features_[i];
      ARROW_ASSIGN_OR_RAISE(const Vectors vectors,
                            VectorsOfRows(*layout_, feature, Each(rows, &Record::value)));
      for (size_t row = 0; row < rows.size(); ++row) {
        ARROW_RETURN_NOT_OK(About("feature", feature.name, ErrorKind::kData,
                                  indexes_[i].Add(rows[row].key, vectors[row])));
      }
    }
    return Status::OK();
  }

  const Layout* layout_;
  RecordBatcher batches_;
  std::vector<const Field*> features_;
  std::deque<VectorIndex> indexes_;
};

}  // namespace

Result<ScanTally> RowLoad::Into(Version& version, const StoreDraft& draft) const {
  KeySorter sorter(memory_budget);
  ARROW_ASSIGN_OR_RAISE(const ScanTally tally, Sort(*this, nullptr, sorter));
  if (sorter.size() == 0) return tally;
  ARROW_RETURN_NOT_OK(Absorb(version, draft.store(), sorter));
  EntryWriter writer(draft, Store::Expiry::kWithKeyTtl);
  Indexer indexer(scan.layout);
  ARROW_RETURN_NOT_OK(indexer.Begin(version));
  const auto write = [&](std::span<const Record> rows) {
    const Record& newest = NewestRow(rows);
    ARROW_RETURN_NOT_OK(writer.Add(newest));
    return indexer.Add(newest);
  };
  ARROW_RETURN_NOT_OK(sorter.Drain(write, scan.execution));
  ARROW_ASSIGN_OR_RAISE(version.rows.emplace_back().rows, writer.Finish());
  ARROW_RETURN_NOT_OK(indexer.Finish(draft, version, scan.execution));
  version.count = 0;
  for (const RowSegment& each : version.rows) version.count += each.rows.entries;
  return tally;
}

Result<ScanTally> RowLoad::IntoFeastLayout(const OnlineStore& store) const {
  const FeastRedis& feast = *store.feast();
  KeySorter sorter(memory_budget);
  ARROW_ASSIGN_OR_RAISE(const ScanTally tally, Sort(*this, &feast, sorter));
  RecordBatcher batches([&](std::span<const Record> rows) -> Status {
    ARROW_ASSIGN_OR_RAISE(
        const resp::Commands commands,
        feast.Writing(scan.layout, Each(rows, &Record::key), Each(rows, &Record::value)));
    return store.Named(feast.Run(commands));
  });
  ARROW_RETURN_NOT_OK(sorter.Drain(
      [&](std::span<const Record> rows) { return batches.Add(NewestRow(rows)); }, scan.execution));
  ARROW_RETURN_NOT_OK(batches.Flush());
  return tally;
}

Result<resp::Commands> FeastWrites(const FeastRedis& feast, const Layout& layout,
                                   std::vector<Record> rows) {
  std::vector<Record> newest;
  ARROW_RETURN_NOT_OK(ForEachKey(rows, [&](std::span<const Record> own) {
    newest.push_back(NewestRow(own));
    return Status::OK();
  }));
  return feast.Writing(layout, Each(newest, &Record::key), Each(newest, &Record::value));
}

}  // namespace featurewell
