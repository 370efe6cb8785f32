#include "runtime/process.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <csignal>
#include <random>
#include <thread>

namespace featurewell {
namespace {

std::atomic<uint64_t> forks = 0;

/// It favours the thread that forks, which busy readers could otherwise keep waiting.
constexpr pthread_rwlock_t kUnlockedGate = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = kUnlockedGate;
thread_local int guards = 0;

[[maybe_unused]] const int kWatchesForks =
    pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                   [] {
                     gate = kUnlockedGate;
                     ++forks;
                   });

std::string HostSuffix() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return Concat("@", name.data());
}

}  // namespace

uint64_t ForkCount() { return forks.load(std::memory_order_relaxed); }

ForkGuard::ForkGuard() {
  if (guards++ == 0) pthread_rwlock_rdlock(&gate);
}

ForkGuard::~ForkGuard() {
  if (--guards == 0) pthread_rwlock_unlock(&gate);
}

std::string ThisProcess() { return Concat(getpid(), HostSuffix()); }

bool HasEnded(std::string_view process) {
  pid_t pid = 0;
  const char* end = process.data() + process.size();
  const char* host = std::from_chars(&*process.begin(), end, pid).ptr;
  return pid > 0 && std::string_view(host, end) == HostSuffix() && kill(pid, 0) != 0 &&
         errno == ESRCH;
}

uint64_t RandomId() {
  const auto seeded = [] {
    std::random_device entropy;
    std::seed_seq seed{entropy(), entropy(), entropy(), entropy()};
    return std::pair(ForkCount(), std::mt19937_64(seed));
  };
  thread_local auto state = seeded();
  if (state.first != ForkCount()) state = seeded();
  return std::max<uint64_t>(state.second(), 1);
}

std::string ToHex(uint64_t id) {
  std::array<char, 16> digits{};
  char* end = std::to_chars(digits.begin(), digits.end(), id, 16).ptr;
  return std::string(static_cast<size_t>(digits.end() - end), '0').append(digits.begin(), end);
}

void BackOff(int attempt) {
  const uint64_t longest_us = uint64_t{50} << static_cast<uint64_t>(std::min(attempt, 9));
  std::this_thread::sleep_for(std::chrono::microseconds(RandomId() % longest_us));
}

}  // namespace featurewell
