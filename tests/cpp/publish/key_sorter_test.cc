#include "publish/key_sorter.h"

#include <map>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/hash.h"

namespace featurewell {
namespace {

using Groups = std::map<std::string, std::vector<std::string>>;

TEST(KeySorter, GivesEachKeyOnceInOrderOfHashUnderAnyBudget) {
  for (const int64_t budget : {1'000'000'000, 20'000, 0}) {
    KeySorter sorter(budget);
    RecordBatcher batches([&](std::span<const Record> records) { return sorter.Add(records); });
    Groups expected;
    for (int64_t i = 0; i < 1'500; ++i) {
      const std::string key = std::to_string(i % 3 == 0 ? 0 : i % 211);
      const std::string& value = expected[key].emplace_back(static_cast<size_t>(i), 'x');
      ASSERT_TRUE(batches.Add({HashBytes(key), i, key, value}).ok());
    }
    ASSERT_TRUE(batches.Flush().ok());

    Groups found;
    uint64_t last_hash = 0;
    Execution execution;
    const auto note = [&](std::span<const Record> records) {
      EXPECT_LT(std::exchange(last_hash, records[0].hash), records[0].hash);
      for (const Record& record : records) {
        found[std::string(record.key)].emplace_back(record.value);
      }
      return Status::OK();
    };
    ASSERT_TRUE(sorter.Drain(note, execution).ok());

    EXPECT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace featurewell
