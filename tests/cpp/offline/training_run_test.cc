// Whole joins at sizes that fill the engine's queues, partitions and hash tables, which the small
// cases of the Python suite do not.

#include "offline/training_run.h"

#include <map>
#include <numeric>
#include <random>

#include <arrow/io/file.h>
#include <arrow/table.h>
#include <arrow/util/io_util.h>
#include <arrow/util/thread_pool.h>
#include <gtest/gtest.h>
#include <parquet/arrow/writer.h>

#include "api/training.h"
#include "model/conform.h"

namespace featurewell {
namespace {

using Numbers = std::vector<int64_t>;

ArrayPtr AsArray(const Numbers& numbers, const TypePtr& type) {
  const auto array =
      std::make_shared<arrow::Int64Array>(numbers.size(), arrow::Buffer::FromVector(numbers));
  return Conform(array, type).ValueOrDie();
}

struct Events {
  Numbers keys;
  Numbers times;
  Numbers created;
};

class Scenario {
 public:
  explicit Scenario(unsigned seed) : random_(seed) {}

  Events Draw(size_t count) {
    Events events;
    for (size_t i = 0; i < count; ++i) {
      events.keys.push_back(Below(2) < has_hot_key_ ? 0 : Below(key_count_) * key_step_);
      events.times.push_back(Below(1'000) == 0 ? 250'000'000'000 : Below(time_span_));
      events.created.push_back(Below(3) * has_created_);
    }
    return events;
  }

  int64_t Below(int64_t bound) {
    return std::uniform_int_distribution<int64_t>(0, bound - 1)(random_);
  }
  int64_t OneOf(const Numbers& choices) {
    return choices[static_cast<size_t>(Below(std::ssize(choices)))];
  }

  const TypePtr& key_type() const { return key_type_; }
  bool has_created() const { return has_created_ != 0; }
  int64_t ttl() const { return ttl_; }

 private:
  std::mt19937_64 random_;
  int64_t key_count_ = OneOf({1, 50, 30'000});
  int64_t key_step_ = OneOf({1, 10'000'000'019});
  int64_t has_hot_key_ = Below(2);
  int64_t time_span_ = OneOf({5, 20'000, 1'000'000'000});
  int64_t has_created_ = Below(2);
  int64_t ttl_ = Below(2) * (time_span_ / 5);
  TypePtr key_type_ = Below(2) == 0 ? arrow::int64() : arrow::utf8();
};

/// Each label's row, or -1.
Numbers Reference(const Events& history, const Events& labels, int64_t ttl) {
  std::map<std::pair<int64_t, int64_t>, std::pair<int64_t, int64_t>> newest;
  for (size_t row = 0; row < history.keys.size(); ++row) {
    auto& best = newest[{history.keys[row], history.times[row]}];
    best = std::max(best, {history.created[row], row});
  }
  Numbers rows;
  for (size_t label = 0; label < labels.keys.size(); ++label) {
    const auto later = newest.upper_bound({labels.keys[label], labels.times[label]});
    rows.push_back(-1);
    if (later == newest.begin()) continue;
    const auto& [key, time] = std::prev(later)->first;
    if (key == labels.keys[label] && (ttl == 0 || time >= labels.times[label] - ttl)) {
      rows.back() = std::prev(later)->second.second;
    }
  }
  return rows;
}

TablePtr AsTable(const Events& events, const TypePtr& key_type,
                 const arrow::FieldVector& features) {
  const TypePtr time = arrow::timestamp(TimeUnit::SECOND);
  arrow::FieldVector fields{arrow::field("k", key_type), arrow::field("event_timestamp", time),
                            arrow::field("made", time)};
  arrow::ArrayVector columns{AsArray(events.keys, key_type), AsArray(events.times, time),
                             AsArray(events.created, time)};
  Numbers rows(events.keys.size());
  std::iota(rows.begin(), rows.end(), 0);
  for (const auto& feature : features) {
    fields.push_back(feature);
    columns.push_back(AsArray(rows, feature->type()));
  }
  return arrow::Table::Make(arrow::schema(fields), columns);
}

Result<TablePtr> Compute(const Scenario& scenario, const TablePtr& history, const TablePtr& labels,
                         Resources resources) {
  ARROW_ASSIGN_OR_RAISE(const auto folder, arrow::internal::TemporaryDir::Make("history-"));
  FeatureView view;
  view.name = "view";
  view.entities = {"k"};
  view.keys = {Field{{.name = "k"}}};
  view.ttl_us = scenario.ttl() * 1'000'000;
  view.source.path = folder->path().ToString() + "history.parquet";
  view.source.created_timestamp_column = scenario.has_created() ? "made" : "";
  ARROW_ASSIGN_OR_RAISE(const auto file, arrow::io::FileOutputStream::Open(view.source.path));
  ARROW_RETURN_NOT_OK(
      parquet::arrow::WriteTable(*history, arrow::default_memory_pool(), file, 25'000));
  ARROW_RETURN_NOT_OK(file->Close());

  Execution execution(resources);
  SourceOpener opener({{.tables = {{"labels", labels}}}}, execution);
  Source label_source;
  label_source.table = "labels";
  const TrainingRequest request{
      .features = {.projections = {{.view = "view", .features = {"number", "text"}}}},
      .labels = label_source};
  ARROW_ASSIGN_OR_RAISE(const JobPtr job, Join(request, {view}, opener));
  TrainingRun run(job, nullptr);
  std::vector<TablePtr> chunks;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(TablePtr chunk, run.Next());
    if (!chunk) return arrow::ConcatenateTables(chunks);
    ARROW_RETURN_NOT_OK(chunk->ValidateFull());
    chunks.push_back(std::move(chunk));
  }
}

Numbers RowsIn(const arrow::ChunkedArray& column) {
  Numbers rows;
  for (const ArrayPtr& chunk : column.chunks()) {
    const ArrayPtr numbers = Conform(chunk, arrow::int64()).ValueOrDie();
    for (const auto row : static_cast<const arrow::Int64Array&>(*numbers)) {
      rows.push_back(row.value_or(-1));
    }
  }
  return rows;
}

class LargeJoin : public testing::TestWithParam<unsigned> {};

TEST_P(LargeJoin, AgreesWithTheReferenceAtAnyThreadCountAndMemoryLimit) {
  ASSERT_TRUE(arrow::SetCpuThreadPoolCapacity(8).ok());
  Scenario scenario(GetParam());
  const Events history = scenario.Draw(150'000);
  const Events labels = scenario.Draw(static_cast<size_t>(scenario.OneOf({300, 40'000})));
  const Numbers expected = Reference(history, labels, scenario.ttl());
  const TablePtr history_table =
      AsTable(history, scenario.key_type(),
              {arrow::field("number", arrow::int32()), arrow::field("text", arrow::utf8())});

  for (const Resources resources : {Resources{1, 0}, Resources{8, 0}, Resources{8, 2'000'000}}) {
    const auto result =
        Compute(scenario, history_table, AsTable(labels, scenario.key_type(), {}), resources);

    ASSERT_TRUE(result.ok()) << result.status();
    EXPECT_EQ(RowsIn(*(*result)->GetColumnByName("number")), expected);
    EXPECT_EQ(RowsIn(*(*result)->GetColumnByName("text")), expected);
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, LargeJoin, testing::Range(0U, 32U));

}  // namespace
}  // namespace featurewell
