#include "online/bucket_cache.h"

#include <atomic>
#include <future>
#include <thread>

#include <gmock/gmock.h>

#include "online/breaker.h"

namespace featurewell {
namespace {

using namespace std::chrono_literals;
using Name = BucketCache::Name;
using Buckets = std::vector<BucketCache::Bytes>;

Buckets Spelled(std::span<const Name> names) {
  Buckets buckets;
  for (const auto& [segment, index] : names) {
    buckets.push_back(std::make_shared<const std::string>(Concat(segment, "/", index)));
  }
  return buckets;
}

/// One thread's fetch of the bucket 1/1 lasts until a second thread has joined it.
class TwoMisses : public testing::Test {
 protected:
  /// Gives what the second thread had to fetch itself.
  std::vector<Name> Race(const Status& first_outcome) {
    std::promise<void> has_begun;
    std::promise<void> has_joined;
    const std::jthread first([&] {
      const auto slow = [&](std::span<const Name> names) -> Result<Buckets> {
        has_begun.set_value();
        has_joined.get_future().wait();
        ARROW_RETURN_NOT_OK(first_outcome);
        return Spelled(names);
      };
      EXPECT_EQ(cache_.Fill(std::vector<Name>{{1, 1}}, slow, 1min).status(), first_outcome);
    });
    has_begun.get_future().wait();
    std::vector<Name> fetched;
    const auto quick = [&](std::span<const Name> names) -> Result<Buckets> {
      if (fetched.empty()) has_joined.set_value();
      fetched.insert(fetched.end(), names.begin(), names.end());
      return Spelled(names);
    };
    const Buckets found = *cache_.Fill(std::vector<Name>{{1, 1}, {1, 2}, {1, 2}}, quick, 1min);
    EXPECT_EQ(*found[0] + *found[1] + *found[2], "1/11/21/2");
    return fetched;
  }

  BucketCache cache_{1 << 20};
};

TEST_F(TwoMisses, AreOneFetch) {
  EXPECT_THAT(Race(Status::OK()), testing::ElementsAre(Name(1, 2)));
  EXPECT_EQ(cache_.counts().collapsed, 2);
  EXPECT_EQ(*cache_.Find({1, 1}), "1/1");
}

TEST_F(TwoMisses, ShareNoFailure) {
  EXPECT_THAT(Race(Status::IOError("down")), testing::ElementsAre(Name(1, 2), Name(1, 1)));
}

TEST(BucketCache, GivesEachThreadItsOwnBucketsWhileItEvicts) {
  constexpr size_t kBytes = 16'000;
  const BucketCache cache(kBytes);
  std::atomic<int> wrong = 0;
  const auto work = [&](uint64_t step) {
    for (uint64_t i = 0; i < 3000; ++i) {
      const std::vector<Name> names{{1, i * step % 200}, {2, i % 7}};
      const Buckets found = *cache.Fill(names, Spelled, 1min);
      wrong += *found[0] != *Spelled(names)[0] || *found[1] != *Spelled(names)[1] ? 1 : 0;
    }
  };
  {
    const std::array threads{std::jthread(work, 1), std::jthread(work, 3), std::jthread(work, 1)};
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_LE(cache.counts().bytes, kBytes);
}

TEST(Breaker, AdmitsOneCallerInEachPauseAfterFailuresInARow) {
  Breaker breaker;
  const Breaker::Clock::time_point now;
  const Status down = Status::IOError("down");
  for (const Status& outcome : {down, down, down, down, Status::Invalid("answered"), down}) {
    breaker.Record(outcome, now);
  }
  EXPECT_TRUE(breaker.Admit(now, 1s).ok());
  for (int i = 1; i < Breaker::kFailuresToOpen; ++i) breaker.Record(down, now);

  const auto later = now + Breaker::kPause;
  EXPECT_EQ(breaker.Admit(later - 1ms, 1s), down);
  EXPECT_TRUE(breaker.Admit(later, 1s).ok());
  EXPECT_EQ(breaker.Admit(later + 1s, 1s), down);
  breaker.Record(Status::OK(), later + 1s);
  EXPECT_TRUE(breaker.Admit(later + 1s, 1s).ok());
}

}  // namespace
}  // namespace featurewell
