#include "server/http_server.h"

#include <array>
#include <utility>

#include <arrow/util/string.h>

#include "runtime/deadline.h"

namespace featurewell::server {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using Clock = std::chrono::steady_clock;

/// Closing with bytes unread resets a connection, and its client may then lose our answer.
void Linger(Socket& socket) {
  socket.Shut(Socket::Direction::kWriting);
  const Deadline deadline(seconds(2));
  std::array<char, size_t{16} * 1024> ignored{};
  while (!Deadline::HasPassed() && socket.Read(ignored).ok()) continue;
}

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::Start(Service& service, uint16_t port) {
  const Options& options = service.options();
  SocketSettings settings{.timeout = std::chrono::days(1)};
  if (!options.key_file.empty()) {
    settings.tls = {.certificate_file = options.certificate_file, .key_file = options.key_file};
  }
  auto listener = Listener::Open(options.host, port, settings);
  if (!listener.ok()) {
    return Error(ErrorKind::kServer, "Cannot listen on ", JoinAddress(options.host, port), ": ",
                 listener.status().message(), ". Check --host and --port",
                 settings.tls ? ", and the files of --cert and --key." : ".");
  }
  std::unique_ptr<HttpServer> server(new HttpServer(service, *std::move(listener)));
  server->acceptor_ = std::jthread([self = server.get()](const std::stop_token& stop) {
    while (!stop.stop_requested()) self->Accept(milliseconds(50));
  });
  return server;
}

HttpServer::~HttpServer() {
  acceptor_ = {};
  for (Peer& peer : peers_) peer.socket->Shut(Socket::Direction::kBoth);
}

void HttpServer::Reap() {
  if (ended_.exchange(0) > 0) {
    peers_.remove_if([](const Peer& peer) { return peer.has_ended.load(); });
  }
  service_->metrics().connections.Set(static_cast<double>(peers_.size()));
}

bool HttpServer::Accept(milliseconds patience) {
  // This many beyond the limit are told why they are refused.
  constexpr size_t kMostRefused = 64;
  const size_t most = service_->options().most_connections;
  Result<std::unique_ptr<Socket>> socket = listener_->Accept(patience);
  Reap();
  if (socket.ok() && (*socket == nullptr || peers_.size() >= most + kMostRefused)) {
    return *socket != nullptr;
  }
  const Status started = Catching([&]() -> Status {
    ARROW_RETURN_NOT_OK(socket);
    std::list<Peer> one(1);
    Peer& peer = one.front();
    peer.socket = *std::move(socket);
    peer.is_one_too_many = peers_.size() >= most;
    peer.thread = std::jthread([this, &peer] { Converse(peer); });
    peers_.splice(peers_.end(), one);
    return Status::OK();
  });
  if (started.ok()) return true;
  service_->log().Tally(Log::Level::kError, "accept_failed", {{"error", started.message()}});
  std::this_thread::sleep_for(patience);
  return false;
}

void HttpServer::Converse(Peer& peer) {
  std::ignore = Catching([&] {
    http::Connection connection(*peer.socket, http::Connection::Side::kServer);
    do {
      peer.is_idle = true;
      const Deadline idle(seconds(peer.is_one_too_many ? 1 : service_->options().idle_seconds));
      ARROW_RETURN_NOT_OK(connection.Await());
      peer.is_idle = false;
    } while (AnswerOne(peer, connection));
    return Status::OK();
  });
  peer.socket->Shut(Socket::Direction::kBoth);
  peer.has_ended = true;
  ++ended_;
}

Refusal HttpServer::Unreceived(const Status& failure, int if_too_large) const {
  if (KindOf(failure) == ErrorKind::kTooLarge) return {failure, if_too_large};
  if (!failure.IsIOError()) return failure;
  return {Error(ErrorKind::kArgument, "The request did not arrive whole within ",
                service_->options().request_seconds, " s. Send it again."),
          408};
}

Refusal HttpServer::ReadBody(http::Connection& connection, http::Message& request,
                             int64_t& reserved) {
  constexpr int64_t kSmall = int64_t{1024} * 1024;
  const Options& options = service_->options();
  if (const auto bytes = static_cast<int64_t>(connection.body_bytes()); bytes > kSmall) {
    reserved = bytes;
    if (body_bytes_.fetch_add(bytes) + bytes > 32 * static_cast<int64_t>(options.most_body_bytes)) {
      return Error(ErrorKind::kOverloaded,
                   "Too many large requests are arriving. Try again shortly.");
    }
  }
  const Deadline arrival(seconds(options.request_seconds));
  if (arrow::internal::AsciiEqualsCaseInsensitive(request.Header("expect"), "100-continue")) {
    std::ignore = connection.Write({.status = 100});
  }
  return Unreceived(connection.ReadBody(request), 413);
}

bool HttpServer::AnswerOne(Peer& peer, http::Connection& connection) {
  const Options& options = service_->options();
  const seconds patience(peer.is_one_too_many ? 1 : options.request_seconds);
  Call call;
  Result<http::Message> request = [&] {
    const Deadline arrival(patience);
    return connection.ReadHead(options.most_body_bytes);
  }();
  bool is_all_read = false;
  int64_t reserved = 0;
  http::Message response;
  if (!request.ok()) {
    const int if_too_large = connection.body_bytes() > 0 ? 413 : 431;
    response = Refuse(*service_, call, Unreceived(request.status(), if_too_large));
  } else if (peer.is_one_too_many) {
    response = Refuse(*service_, call,
                      {Error(ErrorKind::kOverloaded, "The server has ", options.most_connections,
                             " connections. Keep and reuse fewer, or raise --max-connections."),
                       429});
  } else {
    is_all_read = connection.body_bytes() == 0;
    const auto read_body = [&] {
      Refusal refusal = ReadBody(connection, *request, reserved);
      is_all_read = refusal.failure.ok();
      call.waited = peer.socket->SinceLastArrival();
      return refusal;
    };
    response = Dispatch(*service_, call, *request, std::cref(read_body));
  }
  body_bytes_ -= reserved;
  response.keeps_alive = is_all_read && request->keeps_alive && !is_draining_;
  const Deadline departure(patience);
  if (!connection.Write(response).ok()) return false;
  if (!is_all_read) Linger(*peer.socket);
  return response.keeps_alive;
}

void HttpServer::Drain(Clock::time_point end) {
  // A busy client is told to close with its next answer, and so has no request cut off.
  constexpr milliseconds kSilence{500};
  is_draining_ = true;
  acceptor_ = {};
  while (Clock::now() < end && Accept(milliseconds(0))) continue;
  listener_->Close();
  const auto idle_end = Clock::now() + kSilence;
  for (; !peers_.empty() && Clock::now() < end; Reap()) {
    std::this_thread::sleep_for(milliseconds(10));
    for (Peer& peer : peers_) {
      if (peer.is_idle && Clock::now() > idle_end) peer.socket->Shut(Socket::Direction::kReading);
    }
  }
}

}  // namespace featurewell::server
