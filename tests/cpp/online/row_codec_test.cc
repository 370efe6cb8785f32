#include "online/row_codec.h"

#include <limits>
#include <stdexcept>
#include <vector>

#include <arrow/json/from_string.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "online/entity_keys.h"

namespace featurewell {
namespace {

ArrayPtr ArrayOf(const TypePtr& type, const std::string& json) {
  return arrow::json::ArrayFromJSONString(type, json).ValueOrDie();
}

arrow::ArrayVector SomeColumns() {
  const TypePtr point =
      arrow::struct_({{"x", arrow::boolean()}, {"y", arrow::large_list(arrow::utf8())}});
  return {ArrayOf(arrow::int64(), "[0, -1, 8191, 134217728, null]"),
          ArrayOf(arrow::null(), "[null, null, null, null, null]"),
          ArrayOf(arrow::utf8(), R"(["skipped", "", null, "é", "b"])"),
          ArrayOf(arrow::boolean(), "[true, null, false, true, false]"),
          ArrayOf(arrow::fixed_size_list(arrow::int16(), 2),
                  "[[0, 0], [1, null], null, [3, 4], [5, 6]]"),
          ArrayOf(point, R"([null, [true, ["a", null]], null, [null, []], [false, null]])"),
          ArrayOf(arrow::int32(), "[0, -2147483648, 63, 64, 2147483647]")};
}

RowCodec CodecFor(const arrow::ArrayVector& columns) {
  std::vector<TypePtr> types(columns.size());
  std::ranges::transform(columns, types.begin(), &arrow::Array::type);
  return RowCodec(types);
}

TEST(RowCodec, AnyColumnsOfSlicedArraysComeBackInTheOrderAskedFor) {
  arrow::ArrayVector columns = SomeColumns();
  for (ArrayPtr& column : columns) column = column->Slice(1);
  const RowCodec codec = CodecFor(columns);
  const EncodedValues rows = codec.Encode(std::vector<RowStamp>(4), columns);

  for (const std::vector<size_t>& wanted : {std::vector<size_t>{6, 0}, {5, 1, 4, 3, 2}}) {
    const auto decoded = codec.Decode(SplitStamps(rows.values).values, wanted).ValueOrDie();

    for (size_t i = 0; i < wanted.size(); ++i) {
      EXPECT_TRUE(decoded[i]->ValidateFull().ok());
      EXPECT_TRUE(decoded[i]->Equals(columns[wanted[i]])) << decoded[i]->ToString();
    }
  }
}

TEST(RowCodec, ARowThatIsCutShortIsRefused) {
  const arrow::ArrayVector columns = SomeColumns();
  const RowCodec codec = CodecFor(columns);
  const EncodedValues rows = codec.Encode(std::vector<RowStamp>(5), columns);
  const std::string_view row = SplitStamps(rows.values).values[1];

  for (size_t size = 1; size < row.size(); ++size) {
    EXPECT_THROW(std::ignore = codec.Decode({{row.substr(0, size)}}, {{6, 5, 4}}),
                 std::invalid_argument);
  }
}

TEST(RowStamp, KeepsEveryTimeOfEveryUnit) {
  const Nanos last_second = ToNanos(std::numeric_limits<int64_t>::max(), TimeUnit::SECOND);
  for (const Nanos event_time : {-kForever, -last_second, Nanos{-1}, Nanos{0}, last_second}) {
    for (const Nanos created_time : {-kForever, Nanos{1}, last_second}) {
      std::array<char, RowStamp::kLongest> bytes{};
      const RowStamp stamp{event_time, created_time};

      EXPECT_TRUE(RowStamp::Of({bytes.data(), stamp.Write(bytes.data())}) == stamp);
    }
  }
}

TEST(EntityKeys, EqualValuesHaveOneFormWhateverTheirType) {
  const auto key = [](const TypePtr& type, const std::string& json) {
    return std::string(EntityKeys::Encode({ArrayOf(type, json)}, 1).ValueOrDie()[0]);
  };

  for (const TypePtr& type : {arrow::int8(), arrow::uint64(), arrow::float64()}) {
    EXPECT_EQ(key(type, "[77]"), key(arrow::int64(), "[77]"));
  }
  EXPECT_EQ(key(arrow::decimal128(20, 0), R"(["-77"])"), key(arrow::int32(), "[-77]"));
  EXPECT_EQ(key(arrow::date32(), "[1]"), key(arrow::timestamp(TimeUnit::SECOND), "[86400]"));
  EXPECT_NE(key(arrow::uint64(), "[18446744073709551615]"), key(arrow::int64(), "[-1]"));
}

TEST(EntityKeys, PartsDoNotRunTogetherAndRepeatsAreKeptOnce) {
  EntityKeys keys = EntityKeys::Encode({ArrayOf(arrow::utf8(), R"(["ab", null, "ab", "a", "a"])"),
                                        ArrayOf(arrow::utf8(), R"(["c", "c", "c", "bc", "bc"])")},
                                       5)
                        .ValueOrDie();
  const std::string last(keys[4]);

  EXPECT_THAT(keys.KeepDistinct(), testing::ElementsAre(0, EntityKeys::kNone, 0, 1, 1));
  EXPECT_EQ(keys[1], last);
}

}  // namespace
}  // namespace featurewell
