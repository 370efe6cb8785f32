#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "model/error.h"

namespace featurewell {

struct TlsSettings {
  std::string ca_file;  ///< Empty for the system's authorities.
  std::string certificate_file;
  std::string key_file;
  bool checks_certificate = true;
  bool checks_host_name = true;
};

struct SocketSettings {
  std::optional<TlsSettings> tls;
  std::chrono::milliseconds connect_timeout{5'000};
  std::chrono::milliseconds timeout{10'000};  ///< For each read or write to get anywhere.
};

/// A blocking TCP connection, with or without TLS. For one thread at a time. After a failure it is
/// of no more use. The failures of the network are `IOError`. It heeds the thread's `Deadline`.
class Socket {
 public:
  /// `address` is "host:port".
  static Result<std::unique_ptr<Socket>> Connect(const std::string& address,
                                                 const SocketSettings& settings);
  virtual ~Socket() = default;

  virtual Status Write(std::string_view bytes) = 0;

  /// Waits for at least one byte, and returns how many it read.
  virtual Result<size_t> Read(std::span<char> into) = 0;

  /// How long ago the kernel last received bytes for it, to within a few milliseconds.
  virtual std::chrono::milliseconds SinceLastArrival() = 0;

  enum class Direction : uint8_t { kReading, kWriting, kBoth };

  /// The only call that another thread may make. It ends a wait in that direction.
  virtual void Shut(Direction direction) = 0;
};

/// A port that takes connections. For one thread; it must outlive them.
class Listener {
 public:
  /// The port zero takes any that is free. Connections shake hands, if at all, in their first read.
  static Result<std::unique_ptr<Listener>> Open(const std::string& host, uint16_t port,
                                                const SocketSettings& settings);
  virtual ~Listener() = default;

  virtual uint16_t port() const = 0;

  /// Null if none comes in that time.
  virtual Result<std::unique_ptr<Socket>> Accept(std::chrono::milliseconds patience) = 0;
  virtual void Close() = 0;
};

/// Whether every address of `host` is one that only this machine can reach.
bool IsLoopback(const std::string& host);

/// "host:port", with an IPv6 address in brackets.
std::string JoinAddress(const std::string& host, int port);

}  // namespace featurewell
