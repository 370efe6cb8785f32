#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <arrow/compare.h>
#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "aggregate/aggregator.h"

namespace featurewell {
namespace {

constexpr int64_t kEvents = 300;
constexpr int64_t kNowSeconds = 1'000;

struct Case {
  Aggregation aggregation;
  TypePtr type;
};

std::vector<Case> EveryFunction() {
  std::vector<Case> cases;
  const auto add = [&](const std::vector<std::string>& functions, const std::vector<TypePtr>& types,
                       Aggregation settings = {}) {
    settings.column = "x";
    for (const std::string& function : functions) {
      settings.function = function;
      for (const TypePtr& type : types) cases.push_back({settings, type});
    }
  };
  const std::vector numbers{arrow::int32(), arrow::float64()};
  const std::vector scalars{arrow::int32(), arrow::float64(), arrow::utf8()};
  add({"sum", "avg", "variance", "stddev"}, numbers);
  add({"count", "min", "max", "first", "last", "count_distinct", "approx_count_distinct",
       "time_since_last"},
      scalars);
  add({"first_k", "last_k", "top_k", "most_frequent_k"}, scalars, {.k = 5});
  add({"percentile", "approx_percentile"}, numbers, {.q = {0.9, 0.25}, .q_is_list = true});
  add({"histogram"}, numbers, {.edges = {0, 10, 30}});
  add({"decayed_sum"}, numbers, {.half_life_us = 50'000'000});
  add({"vector_avg"}, {arrow::list(arrow::float32())});
  return cases;
}

ArrayPtr RandomValues(const TypePtr& type, int64_t count, std::mt19937& random) {
  std::string json;
  for (int64_t i = 0; i < count; ++i) {
    const std::string number = std::to_string(static_cast<int>(random() % 60) - 10);
    json += i == 0 ? "[" : ",";
    if (type->num_fields() > 0) {
      json += Concat("[1,", number, "]");
    } else {
      json += IsText(type) ? Concat('"', number, '"') : number;
    }
  }
  return arrow::json::ArrayFromJSONString(type, json + "]").ValueOrDie();
}

class AccumulatorTest : public testing::TestWithParam<Case> {
 protected:
  AccumulatorTest()
      : aggregator_(Aggregator::Make(GetParam().aggregation, GetParam().type, TimeUnit::SECOND)
                        .ValueOrDie()),
        values_(RandomValues(GetParam().type, kEvents, random_)) {}

  static EventOrder OrderOf(int64_t position) {
    return {position / 3, static_cast<uint64_t>(position)};
  }

  /// What a training set gives for one label that covers every event.
  ArrayPtr Slid() const {
    const ArrayPtr cells = aggregator_->input().Encode(values_).ValueOrDie();
    std::vector<int64_t> times;
    std::vector<std::string_view> bytes;
    for (int64_t i = 0; i < kEvents; ++i) {
      times.push_back(OrderOf(i).time);
      if (cells->type_id() == arrow::Type::BINARY) {
        bytes.push_back(static_cast<const arrow::BinaryArray&>(*cells).GetView(i));
      }
    }
    Events events{.times = times, .bytes = bytes};
    if (cells->type_id() == arrow::Type::INT64)
      events.words = cells->data()->GetSpan<int64_t>(1, kEvents);
    const Frame all{0, kEvents};
    return aggregator_->Slide(events, {{&all, 1}, {}, {&kNowSeconds, 1}, TimeUnit::SECOND})
        .ValueOrDie();
  }

  std::string SavedStateOf(std::span<const int64_t> positions) const {
    const ArrayPtr cells = aggregator_->input().Encode(values_).ValueOrDie();
    const auto state = aggregator_->Start();
    for (const int64_t position : positions) {
      Cell cell;
      if (cells->type_id() == arrow::Type::BINARY) {
        cell.bytes = static_cast<const arrow::BinaryArray&>(*cells).GetView(position);
      } else if (cells->type_id() == arrow::Type::INT64) {
        cell.word = static_cast<const arrow::Int64Array&>(*cells).Value(position);
      }
      state->Add(cell, OrderOf(position));
    }
    return state->Save();
  }

  std::mt19937 random_{7};  // NOLINT(bugprone-random-generator-seed): the test must repeat.
  AggregatorPtr aggregator_;
  ArrayPtr values_;
};

TEST_P(AccumulatorTest, StatesOfShuffledPartsSavedAndMergedGiveWhatTrainingDoes) {
  std::vector<int64_t> positions(kEvents);
  std::iota(positions.begin(), positions.end(), 0);
  std::ranges::shuffle(positions, random_);
  std::vector<std::string> parts;
  std::span<const int64_t> rest = positions;
  for (const size_t size : {0U, 1U, 120U, 0U, 179U}) {
    parts.push_back(SavedStateOf(rest.first(size)));
    rest = rest.subspan(size);
  }
  const auto state = aggregator_->Start();
  for (const std::string& part : parts) state->Merge(part);
  const std::string whole = state->Save();

  state->Merge(whole);
  ResultWriter out = aggregator_->Results(1);
  state->Finish(ToNanos(kNowSeconds, TimeUnit::SECOND), out);
  const ArrayPtr result = aggregator_->Finish(std::move(out)).ValueOrDie();

  EXPECT_TRUE(result->type()->Equals(aggregator_->type()));
  EXPECT_TRUE(result->ApproxEquals(Slid(), arrow::EqualOptions::Defaults().atol(1e-9)))
      << result->ToString() << Slid()->ToString();
}

TEST_P(AccumulatorTest, CutBytesAreRefused) {
  const std::string saved = SavedStateOf(std::vector<int64_t>{1, 2, 3});

  EXPECT_THROW(aggregator_->Start()->Merge(std::string_view(saved).substr(0, saved.size() - 1)),
               std::invalid_argument);
}

INSTANTIATE_TEST_SUITE_P(EveryFunction, AccumulatorTest, testing::ValuesIn(EveryFunction()),
                         [](const auto& each) {
                           return each.param.aggregation.function + "_" + each.param.type->name();
                         });

TEST(Accumulator, SketchesAndListsOfKSaveABoundedState) {
  constexpr int64_t kMany = 400'000;
  for (const auto& [aggregation, most_bytes] : std::vector<std::pair<Aggregation, size_t>>{
           {{.function = "approx_count_distinct", .column = "x"}, 200'000},
           {{.function = "approx_percentile", .column = "x", .q = {0.5}}, 30'000},
           {{.function = "top_k", .column = "x", .k = 10}, 200},
           {{.function = "last_k", .column = "x", .k = 10}, 300}}) {
    const auto aggregator =
        Aggregator::Make(aggregation, arrow::int64(), TimeUnit::SECOND).ValueOrDie();
    const auto state = aggregator->Start();
    for (int64_t number = 1; number <= kMany; ++number) state->Add({number}, {number, 0});

    EXPECT_LT(state->Save().size(), most_bytes) << aggregation.function;
  }
}

}  // namespace
}  // namespace featurewell
