#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "clients/connection_pool.h"
#include "clients/redis_settings.h"
#include "clients/resp.h"

namespace featurewell {

/// A Redis server, cluster or Sentinel group. It connects when first used, and refuses a server
/// that may evict keys. Safe from many threads and after fork. An error reply is a failure.
class Redis {
 public:
  /// Commands that are on their way.
  class Exchange {
   public:
    Result<resp::Replies> Finish() &&;

   private:
    friend Redis;
    struct Leg {
      std::string address;
      std::unique_ptr<Socket> socket;
      std::vector<size_t> commands;
    };

    const Redis* redis_ = nullptr;
    const resp::Commands* commands_ = nullptr;
    std::vector<Leg> legs_;
  };

  explicit Redis(RedisSettings settings) : settings_(std::move(settings)) {}

  const RedisSettings& settings() const { return settings_; }

  /// A cluster takes several keys in one command only if they share a slot.
  bool is_cluster() const { return settings_.topology == RedisSettings::Topology::kCluster; }

  /// One round trip. After a broken connection they are sent again, so they must be repeatable.
  Result<resp::Replies> Run(const resp::Commands& commands) const;

  /// The first half of `Run`, with no second try. `commands` must outlive the exchange.
  Result<Exchange> Start(const resp::Commands& commands) const;

  /// Grows whenever a connection breaks, as it does when a server restarts.
  uint64_t breaks() const { return breaks_; }

  /// Calls `visit` with some keys at a time: all that match the glob, some perhaps twice.
  Status Scan(const std::string& pattern,
              const std::function<Status(std::span<const std::string_view>)>& visit) const;

  /// Checks again what each new connection checks.
  Status RequireNoEviction() const;

 private:
  struct Nodes {
    std::vector<std::string> addresses;
    std::vector<uint16_t> of_slots;  ///< Empty if there is one node.
  };
  struct Known {
    std::mutex mutex;
    std::shared_ptr<const Nodes> nodes;
  };

  Result<std::shared_ptr<const Nodes>> FindNodes() const;
  Result<Nodes> AskForNodes(const std::string& address) const;
  void ForgetNodes() const;

  Result<std::unique_ptr<Socket>> Connect(const std::string& address) const;
  Result<resp::Replies> RunOn(const std::string& address, std::string_view bytes,
                              size_t count) const;
  Status Follow(std::string_view command, resp::Reply& reply, resp::Replies& replies) const;
  Status Broken(const Status& status, const std::string& address) const;

  RedisSettings settings_;
  ConnectionPool<Socket> pool_;
  PerProcess<Known> known_;
  mutable std::atomic<uint64_t> breaks_ = 0;
};

}  // namespace featurewell
