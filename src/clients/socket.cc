#include "clients/socket.h"

#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <utility>

#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>

#include "runtime/deadline.h"
#include "runtime/process.h"

namespace featurewell {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using std::chrono::milliseconds;

Status TimedOut(milliseconds timeout) {
  return Status::IOError("no answer in ", Deadline::Allowed(timeout).count(), " ms");
}

Status StatusOf(const ErrorCode& error) {
  if (error == asio::error::eof) return Status::IOError("the server closed the connection");
  return error ? Status::IOError(error.message()) : Status::OK();
}

bool Await(int descriptor, short event, milliseconds timeout) {
  pollfd wanted{.fd = descriptor, .events = event};
  return poll(&wanted, 1, static_cast<int>(Deadline::Left(timeout).count())) != 0;
}

/// The socket does not block, and this waits for it: Asio's own blocking calls have no timeout.
class TimedStream {
 public:
  // NOLINTBEGIN(readability-identifier-naming): Asio's stream concept.
  using lowest_layer_type = tcp::socket::lowest_layer_type;
  using executor_type = tcp::socket::executor_type;

  TimedStream(tcp::socket socket, milliseconds timeout)
      : socket_(std::move(socket)), timeout_(timeout) {
    socket_.set_option(tcp::no_delay(true));
    socket_.set_option(tcp::socket::keep_alive(true));
    socket_.non_blocking(true);
  }

  lowest_layer_type& lowest_layer() { return socket_.lowest_layer(); }
  executor_type get_executor() { return socket_.get_executor(); }

  size_t read_some(const auto& buffers, ErrorCode& error) {
    // An answer is hardly ever there as soon as the question has gone.
    const bool waits_first = std::exchange(has_written_, false);
    return Patiently(POLLIN, waits_first, error, [&] { return socket_.read_some(buffers, error); });
  }
  size_t write_some(const auto& buffers, ErrorCode& error) {
    has_written_ = true;
    return Patiently(POLLOUT, false, error, [&] { return socket_.write_some(buffers, error); });
  }
  // NOLINTEND(readability-identifier-naming)

  Status Outcome(const ErrorCode& error) const {
    return error == asio::error::timed_out ? TimedOut(timeout_) : StatusOf(error);
  }

 private:
  size_t Patiently(short event, bool must_wait, ErrorCode& error, const auto& transfer) {
    for (; !must_wait || Await(socket_.native_handle(), event, timeout_); must_wait = true) {
      const size_t count = transfer();
      if (error != asio::error::would_block) return count;
    }
    error = asio::error::timed_out;
    return 0;
  }

  tcp::socket socket_;
  milliseconds timeout_;
  bool has_written_ = false;
};

void UseCertificate(asio::ssl::context& tls, const TlsSettings& settings) {
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  if (settings.certificate_file.empty()) return;
  tls.use_certificate_chain_file(settings.certificate_file);
  tls.use_private_key_file(
      settings.key_file.empty() ? settings.certificate_file : settings.key_file,
      asio::ssl::context::pem);
}

class AsioSocket final : public Socket {
 public:
  AsioSocket(std::shared_ptr<asio::io_context> context, tcp::socket socket, milliseconds timeout)
      : context_(std::move(context)), plain_(std::move(socket), timeout) {}

  Status SecureAsClient(const std::string& host, const TlsSettings& settings) {
    asio::ssl::context tls(asio::ssl::context::tls_client);
    if (settings.ca_file.empty()) {
      tls.set_default_verify_paths();
    } else {
      tls.load_verify_file(settings.ca_file);
    }
    UseCertificate(tls, settings);
    tls.set_verify_mode(settings.checks_certificate ? asio::ssl::verify_peer
                                                    : asio::ssl::verify_none);
    secure_ = std::make_unique<asio::ssl::stream<TimedStream&>>(plain_, tls);
    SSL_set_tlsext_host_name(secure_->native_handle(), host.c_str());
    if (settings.checks_host_name) SSL_set1_host(secure_->native_handle(), host.c_str());
    return ShakeHands(asio::ssl::stream_base::client);
  }

  void SecureAsServer(asio::ssl::context& tls) {
    secure_ = std::make_unique<asio::ssl::stream<TimedStream&>>(plain_, tls);
    owes_handshake_ = true;
  }

  Status Write(std::string_view bytes) override {
    ErrorCode error;
    while (!bytes.empty() && !error) {
      const auto buffer = asio::buffer(bytes.data(), bytes.size());
      bytes.remove_prefix(secure_ ? secure_->write_some(buffer, error)
                                  : plain_.write_some(buffer, error));
    }
    return plain_.Outcome(error);
  }

  Result<size_t> Read(std::span<char> into) override {
    if (std::exchange(owes_handshake_, false)) {
      ARROW_RETURN_NOT_OK(ShakeHands(asio::ssl::stream_base::server));
    }
    ErrorCode error;
    const auto buffer = asio::buffer(into.data(), into.size());
    const size_t count =
        secure_ ? secure_->read_some(buffer, error) : plain_.read_some(buffer, error);
    ARROW_RETURN_NOT_OK(plain_.Outcome(error));
    return count;
  }

  milliseconds SinceLastArrival() override {
    tcp_info info{};
    socklen_t size = sizeof(info);
    getsockopt(plain_.lowest_layer().native_handle(), IPPROTO_TCP, TCP_INFO, &info, &size);
    return milliseconds(info.tcpi_last_data_recv);
  }

  void Shut(Direction direction) override {
    constexpr std::array kHow{SHUT_RD, SHUT_WR, SHUT_RDWR};
    shutdown(plain_.lowest_layer().native_handle(), kHow.at(static_cast<size_t>(direction)));
  }

 private:
  Status ShakeHands(asio::ssl::stream_base::handshake_type side) {
    ErrorCode error;
    std::ignore = secure_->handshake(side, error);
    return plain_.Outcome(error);
  }

  std::shared_ptr<asio::io_context> context_;
  TimedStream plain_;
  std::unique_ptr<asio::ssl::stream<TimedStream&>> secure_;
  bool owes_handshake_ = false;
};

class AsioListener final : public Listener {
 public:
  AsioListener(const std::string& host, uint16_t port, const SocketSettings& settings)
      : acceptor_(*context_, *tcp::resolver(*context_).resolve(host, std::to_string(port)).begin()),
        port_(acceptor_.local_endpoint().port()),
        timeout_(settings.timeout) {
    acceptor_.non_blocking(true);
    if (settings.tls) UseCertificate(tls_.emplace(asio::ssl::context::tls_server), *settings.tls);
  }

  uint16_t port() const override { return port_; }

  Result<std::unique_ptr<Socket>> Accept(milliseconds patience) override {
    if (!Await(acceptor_.native_handle(), POLLIN, patience)) return nullptr;
    ErrorCode error;
    tcp::socket accepted = acceptor_.accept(error);
    if (error == asio::error::would_block) return nullptr;
    ARROW_RETURN_NOT_OK(StatusOf(error));
    return Catching([&]() -> Result<std::unique_ptr<Socket>> {
      auto socket = std::make_unique<AsioSocket>(context_, std::move(accepted), timeout_);
      if (tls_) socket->SecureAsServer(*tls_);
      return socket;
    });
  }

  void Close() override { acceptor_.close(); }

 private:
  std::shared_ptr<asio::io_context> context_ = std::make_shared<asio::io_context>();
  tcp::acceptor acceptor_;
  uint16_t port_;
  milliseconds timeout_;
  std::optional<asio::ssl::context> tls_;
};

Result<tcp::socket> Dial(asio::io_context& context, const std::string& host,
                         const std::string& port, milliseconds patience) {
  ErrorCode error;
  const auto endpoints = tcp::resolver(context).resolve(host, port, error);
  ARROW_RETURN_NOT_OK(StatusOf(error));
  tcp::socket socket(context);
  asio::async_connect(socket, endpoints,
                      [&](ErrorCode outcome, const tcp::endpoint&) { error = outcome; });
  context.run_for(Deadline::Left(patience));
  if (!context.stopped()) return TimedOut(patience);
  ARROW_RETURN_NOT_OK(StatusOf(error));
  return socket;
}

}  // namespace

Result<std::unique_ptr<Socket>> Socket::Connect(const std::string& address,
                                                const SocketSettings& settings) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const ForkGuard guard;
  return Catching([&]() -> Result<std::unique_ptr<Socket>> {
    const auto context = std::make_shared<asio::io_context>();
    ARROW_ASSIGN_OR_RAISE(tcp::socket plain, Dial(*context, host, address.substr(colon + 1),
                                                  settings.connect_timeout));
    auto socket = std::make_unique<AsioSocket>(context, std::move(plain), settings.timeout);
    if (settings.tls) ARROW_RETURN_NOT_OK(socket->SecureAsClient(host, *settings.tls));
    return socket;
  });
}

Result<std::unique_ptr<Listener>> Listener::Open(const std::string& host, uint16_t port,
                                                 const SocketSettings& settings) {
  return Catching([&]() -> Result<std::unique_ptr<Listener>> {
    return std::make_unique<AsioListener>(host, port, settings);
  });
}

bool IsLoopback(const std::string& host) {
  asio::io_context context;
  ErrorCode error;
  const auto endpoints = tcp::resolver(context).resolve(host, "0", error);
  return !error && !host.empty() &&
         std::all_of(endpoints.begin(), endpoints.end(),
                     [](const auto& each) { return each.endpoint().address().is_loopback(); });
}

std::string JoinAddress(const std::string& host, int port) {
  return host.find(':') == std::string::npos ? Concat(host, ":", port)
                                             : Concat("[", host, "]:", port);
}

}  // namespace featurewell
