#include <fstream>
#include <numeric>
#include <thread>
#include <vector>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <arrow/util/io_util.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "api/feature_store.h"
#include "featurewell/featurewell.h"

namespace featurewell {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kKeys = 50;
constexpr int64_t kGenerations = 30;

constexpr std::string_view kDefinitions = R"({
  "entities": [{"name": "item", "join_key": "k"}],
  "feature_views": [
    {"name": "a", "entities": ["item"], "keys": [{"name": "k"}],
     "source": {"name": "rows", "table": "rows", "timestamp_field": "ts"}},
    {"name": "b", "entities": ["item"], "keys": [{"name": "k"}],
     "source": {"name": "rows", "table": "rows", "timestamp_field": "ts"},
     "aggregations": [{"name": "newest", "function": "max", "column": "v"}]}],
  "feature_services": [{"name": "both", "projections": [{"view": "a"}, {"view": "b"}]}]})";

/// Each key has the value g at the second g.
TablePtr Generations() {
  std::string json;
  for (int64_t row = 0; row < kKeys * kGenerations; ++row) {
    json += Concat(row == 0 ? "[[" : ",[", row % kKeys, ",", row / kKeys, ",", row / kKeys, "]");
  }
  const TypePtr type = arrow::struct_(
      {{"k", arrow::int64()}, {"ts", arrow::timestamp(TimeUnit::SECOND)}, {"v", arrow::int64()}});
  const auto rows = arrow::json::ChunkedArrayFromJSONString(type, {json + "]"}).ValueOrDie();
  return arrow::Table::FromChunkedStructArray(rows).ValueOrDie();
}

std::shared_ptr<arrow::RecordBatch> Imported(const Answer& answer) {
  ArrowArray batch;
  ArrowSchema schema;
  answer.Export(&batch, &schema);
  return arrow::ImportRecordBatch(&batch, &schema).ValueOrDie();
}

class SdkTest : public testing::Test {
 protected:
  SdkTest() {
    std::ofstream(path_ / "feature_store.yaml") << "project: shop\n";
    const ApplyRequest request{
        .definitions = FromJson<Definitions>(Json::parse(kDefinitions)).ValueOrDie(),
        .objects = {{{"rows", Generations()}}}};
    Execution execution;
    EXPECT_EQ(store_.Apply(request, execution).status(), Status::OK());
    Publish(0);
  }

  void Publish(int64_t generation) const {
    Execution execution;
    const PublishRequest request{.as_of = ToNanos(generation, TimeUnit::SECOND)};
    EXPECT_EQ(store_.serving().Publish({{"both"}}, request, {{}, execution}).status(),
              Status::OK());
  }

  std::unique_ptr<arrow::internal::TemporaryDir> folder_ =
      arrow::internal::TemporaryDir::Make("sdk-").ValueOrDie();
  std::filesystem::path path_ = folder_->path().ToString();
  FeatureStore store_{Config::FromSettings({{"project", "shop"}}, path_).ValueOrDie()};
};

TEST_F(SdkTest, ThreadsSeeOneVersionOfAllViewsWhilePublishesGoOn) {
  const Reader reader = Repository(path_).MakeReader(
      "both", {.preload = Preload::kPublished, .refresh_interval = std::chrono::milliseconds(1)});
  std::vector<int64_t> keys(kKeys);
  std::iota(keys.begin(), keys.end(), 0);
  const Request request = Request().Add("k", keys);
  const auto read_until_the_last = [&] {
    for (int64_t seen = 0; seen < kGenerations - 1;) {
      const auto batch = Imported(reader.Read(request));
      const int64_t generation = batch->column_data(1)->GetValues<int64_t>(1)[0];
      ASSERT_GE(generation, std::exchange(seen, generation));
      const ArrayPtr same =
          arrow::MakeArrayFromScalar(arrow::Int64Scalar(generation), kKeys).ValueOrDie();
      ASSERT_TRUE(batch->column(1)->Equals(same) && batch->column(2)->Equals(same))
          << batch->ToString();
    }
  };
  const std::array threads{std::jthread(read_until_the_last), std::jthread(read_until_the_last)};

  for (int64_t generation = 1; generation < kGenerations; ++generation) Publish(generation);
}

TEST_F(SdkTest, KeysMayBeTextOrARecordBatch) {
  const Reader reader = Repository(path_).MakeReader("both", {.full_feature_names = true});
  const auto keys =
      arrow::json::ArrayFromJSONString(arrow::struct_({{"k", arrow::int32()}}), "[[1], [99]]");
  ArrowArray batch;
  ArrowSchema schema;
  ASSERT_TRUE(arrow::ExportArray(**keys, &batch, &schema).ok());

  for (const Request& request : {Request().Add(&batch, &schema),
                                 Request().Add("item", std::vector<std::string>{"1", "99"})}) {
    const Answer answer = reader.Read(request);

    EXPECT_THAT(answer.names(), ElementsAre("k", "a__v", "b__newest"));
    EXPECT_THAT(answer.Statuses(1), ElementsAre(FieldStatus::kPresent, FieldStatus::kNotFound));
  }
}

TEST_F(SdkTest, AFailureNamesItsCause) {
  const Repository repository(path_);

  EXPECT_THAT([&] { repository.MakeReader("bth"); },
              testing::ThrowsMessage<Failure>(HasSubstr("Did you mean 'both'")));
  EXPECT_THAT([&] { repository.MakeReader("both").Read(Request()); },
              testing::ThrowsMessage<Failure>(HasSubstr("no 'k', a key of the view 'a'")));
}

}  // namespace
}  // namespace featurewell
