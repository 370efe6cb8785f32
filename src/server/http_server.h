#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <list>
#include <memory>
#include <thread>

#include "server/dispatch.h"

namespace featurewell::server {

/// Gives each connection a thread. Reading a store blocks, so a request is answered where it
/// arrives, and no thread hands it to another.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> Start(Service& service, uint16_t port);
  ~HttpServer();

  uint16_t port() const { return listener_->port(); }

  /// Takes no more connections, and ends each after its next answer or a moment's silence. It
  /// returns once they are gone, or at `end`.
  void Drain(std::chrono::steady_clock::time_point end);

 private:
  struct Peer {
    std::unique_ptr<Socket> socket;
    bool is_one_too_many = false;
    std::atomic<bool> is_idle = true;
    std::atomic<bool> has_ended = false;
    std::jthread thread;
  };

  HttpServer(Service& service, std::unique_ptr<Listener> listener)
      : service_(&service), listener_(std::move(listener)) {}

  /// Returns whether there was a connection to take.
  bool Accept(std::chrono::milliseconds patience);
  void Reap();
  void Converse(Peer& peer);

  /// Returns whether the connection stays open.
  bool AnswerOne(Peer& peer, http::Connection& connection);
  Refusal ReadBody(http::Connection& connection, http::Message& request, int64_t& reserved);
  Refusal Unreceived(const Status& failure, int if_too_large) const;

  Service* service_;
  std::unique_ptr<Listener> listener_;
  std::atomic<bool> is_draining_ = false;
  std::atomic<int64_t> body_bytes_ = 0;
  std::atomic<size_t> ended_ = 0;
  std::list<Peer> peers_;  ///< The acceptor's, until that has ended.
  std::jthread acceptor_;
};

}  // namespace featurewell::server
