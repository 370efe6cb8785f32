#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "model/error.h"

namespace featurewell {

/// Grows by one in the child of each fork.
uint64_t ForkCount();

/// A `T` that the child of a fork gets afresh. The parent's is abandoned there, not destroyed: its
/// locks may be held by threads that are gone, and its connections are still the parent's.
template <typename T>
class PerProcess {
 public:
  PerProcess() = default;
  PerProcess(const PerProcess&) = delete;
  PerProcess& operator=(const PerProcess&) = delete;
  ~PerProcess() {
    if (const Owned* owned = owned_.load(); owned->forks == ForkCount()) delete owned;
  }

  T& operator*() const {
    Owned* owned = owned_.load(std::memory_order_acquire);
    if (owned->forks != ForkCount()) [[unlikely]] {
      auto fresh = std::make_unique<Owned>();
      if (owned_.compare_exchange_strong(owned, fresh.get())) owned = fresh.release();
    }
    return owned->value;
  }
  T* operator->() const { return &**this; }

 private:
  struct Owned {
    uint64_t forks = ForkCount();
    T value{};
  };

  mutable std::atomic<Owned*> owned_ = new Owned;
};

/// While one of these exists, another thread's fork waits. It guards calls into libraries whose own
/// locks a child would find held for ever. Nothing under it may call Python, which forks with the
/// GIL.
class ForkGuard {
 public:
  ForkGuard();
  ~ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
};

/// "pid@host".
std::string ThisProcess();

/// Whether what `ThisProcess` gave is known to have ended, which only its own host can tell.
bool HasEnded(std::string_view process);

/// Not zero, and not repeated by any process, forked or not.
uint64_t RandomId();

/// Sixteen hexadecimal digits.
std::string ToHex(uint64_t id);

/// Waits a random time that grows with `attempt`, so that rivals stop colliding.
void BackOff(int attempt);

}  // namespace featurewell
