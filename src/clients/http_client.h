#pragma once

#include <memory>
#include <string>

#include "clients/connection_pool.h"
#include "clients/http.h"
#include "model/json.h"

namespace featurewell::http {

/// Sends requests over connections that it keeps. Safe from many threads and after fork.
class Client {
 public:
  /// `settings.tls` is used for https, whether it is set or not.
  explicit Client(SocketSettings settings) : settings_(std::move(settings)) {}

  /// The request's target is a URL, of which no failure repeats more than the address. One that
  /// `keeps_alive` goes a second time if a kept connection turns out to have been closed.
  Result<Message> Send(Message request) const;

  /// The JSON object that a request is answered with. Any status but 200 is a failure.
  Result<Json> FetchJson(Message request) const;

 private:
  struct Link {
    explicit Link(std::unique_ptr<Socket> own)
        : socket(std::move(own)), connection(*socket, Connection::Side::kClient) {}

    std::unique_ptr<Socket> socket;
    Connection connection;
  };

  SocketSettings settings_;
  ConnectionPool<Link> pool_;
};

struct Url {
  static Result<Url> Parse(const std::string& text);

  /// Whether nobody on the network can read or change what goes there.
  bool IsPrivate() const { return is_secure || IsLoopback(host); }

  bool is_secure = false;
  std::string host;
  std::string address;  ///< With the port.
  std::string target;
};

}  // namespace featurewell::http
