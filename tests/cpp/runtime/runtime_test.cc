#include <filesystem>
#include <fstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include <arrow/util/io_util.h>
#include <gmock/gmock.h>

#include "runtime/execution.h"
#include "runtime/limits.h"

namespace featurewell {
namespace {

TEST(Execution, NestedLoopsRunEveryTaskOnce) {
  constexpr size_t kSide = 40;
  Execution execution({.threads = 8});
  std::vector<int> runs(kSide * kSide);

  const Status status = execution.ParallelFor(kSide, [&](size_t outer) {
    return execution.ParallelFor(kSide, [&](size_t inner) {
      ++runs[(outer * kSide) + inner];
      return Status::OK();
    });
  });

  ASSERT_TRUE(status.ok()) << status;
  EXPECT_THAT(runs, testing::Each(1));
}

TEST(Execution, TheFailureOfTheLowestIndexWinsAlsoIfThrown) {
  Execution execution({.threads = 8});

  const Status status = execution.ParallelFor(1'000, [](size_t index) {
    if (index == 17) throw std::runtime_error("thrown");
    return index < 17 ? Status::OK() : Status::Invalid("later");
  });

  EXPECT_EQ(status.message(), "thrown");
}

TEST(Execution, TheObserverHearsOnTheCallingThreadAndCanStopTheWork) {
  std::thread::id heard_on;
  Execution execution({.threads = 4}, [&](std::string_view /*stage*/, double /*share*/) {
    heard_on = std::this_thread::get_id();
    return false;
  });

  const Status status = execution.ParallelFor(4, [&](size_t) -> Status {
    while (true) ARROW_RETURN_NOT_OK(execution.Advance(1));
  });

  EXPECT_TRUE(status.IsCancelled());
  EXPECT_EQ(heard_on, std::this_thread::get_id());
}

class CgroupTest : public testing::Test {
 protected:
  void Write(const std::string& name, std::string_view content) const {
    std::filesystem::create_directories((Root() / name).parent_path());
    std::ofstream(Root() / name) << content;
  }
  CgroupLimits Read() const { return ReadCgroupLimits(Root() / "membership", Root()); }

 private:
  std::filesystem::path Root() const { return folder_->path().ToString(); }

  std::unique_ptr<arrow::internal::TemporaryDir> folder_ =
      arrow::internal::TemporaryDir::Make("cgroup-").ValueOrDie();
};

TEST_F(CgroupTest, TheTightestAncestorCountsInVersionTwo) {
  Write("membership", "0::/pod/job\n");
  Write("pod/memory.max", "1000\n");
  Write("pod/cpu.max", "max 100000\n");
  Write("pod/job/memory.max", "max\n");
  Write("pod/job/cpu.max", "150000 100000\n");

  EXPECT_EQ(Read().memory_bytes, 1000);
  EXPECT_EQ(Read().cores, 2);
}

TEST_F(CgroupTest, EachControllerHasItsOwnTreeInVersionOne) {
  Write("membership", "4:memory:/job\n3:cpu,cpuacct:/job\n");
  Write("memory/job/memory.limit_in_bytes", "2000\n");
  Write("cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  Write("cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");

  EXPECT_EQ(Read().memory_bytes, 2000);
  EXPECT_EQ(Read().cores, std::nullopt);
}

TEST(ParseByteSize, ReadsDecimalAndBinaryUnits) {
  EXPECT_EQ(ParseByteSize("2GB").ValueOr(0), 2'000'000'000);
  EXPECT_EQ(ParseByteSize(" 1.5 MiB").ValueOr(0), 1'572'864);
  EXPECT_EQ(ParseByteSize("4096").ValueOr(0), 4096);
  for (const char* text : {"", "GB", "-1GB", "2 gigs", "nan"}) {
    EXPECT_FALSE(ParseByteSize(text).ok()) << text;
  }
}

}  // namespace
}  // namespace featurewell
