#pragma once

#include <chrono>
#include <cstddef>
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
/// of no more use. The failures of the network are `IOError`.
class Socket {
 public:
  /// `address` is "host:port".
  static Result<std::unique_ptr<Socket>> Connect(const std::string& address,
                                                 const SocketSettings& settings);
  virtual ~Socket() = default;

  virtual Status Write(std::string_view bytes) = 0;

  /// Waits for at least one byte, and returns how many it read.
  virtual Result<size_t> Read(std::span<char> into) = 0;
};

}  // namespace featurewell
