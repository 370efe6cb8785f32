#include "clients/socket.h"

#include <poll.h>

#include <utility>

#include <asio/connect.hpp>
#include <asio/io_context.hpp>
#include <asio/ip/tcp.hpp>
#include <asio/ssl.hpp>

#include "runtime/process.h"

namespace featurewell {
namespace {

using asio::ip::tcp;
using std::chrono::milliseconds;

Status TimedOut(milliseconds waited) {
  return Status::IOError("no answer in ", waited.count(), " ms");
}

Status StatusOf(const asio::error_code& error) {
  if (error == asio::error::eof) return Status::IOError("the server closed the connection");
  return error ? Status::IOError(error.message()) : Status::OK();
}

/// The socket does not block, and this waits for it: Asio's own blocking calls have no timeout.
class TimedStream {
 public:
  // NOLINTBEGIN(readability-identifier-naming): Asio's stream concept.
  using lowest_layer_type = tcp::socket::lowest_layer_type;
  using executor_type = tcp::socket::executor_type;

  TimedStream(tcp::socket socket, milliseconds timeout)
      : socket_(std::move(socket)), timeout_(timeout) {}

  lowest_layer_type& lowest_layer() { return socket_.lowest_layer(); }
  executor_type get_executor() { return socket_.get_executor(); }

  size_t read_some(const auto& buffers, asio::error_code& error) {
    return Patiently(POLLIN, error, [&] { return socket_.read_some(buffers, error); });
  }
  size_t write_some(const auto& buffers, asio::error_code& error) {
    return Patiently(POLLOUT, error, [&] { return socket_.write_some(buffers, error); });
  }
  // NOLINTEND(readability-identifier-naming)

 private:
  size_t Patiently(short event, asio::error_code& error, const auto& transfer) {
    while (true) {
      const size_t count = transfer();
      if (error != asio::error::would_block) return count;
      pollfd wanted{.fd = socket_.native_handle(), .events = event};
      if (poll(&wanted, 1, static_cast<int>(timeout_.count())) == 0) {
        error = asio::error::timed_out;
        return 0;
      }
    }
  }

  tcp::socket socket_;
  milliseconds timeout_;
};

class AsioSocket final : public Socket {
 public:
  explicit AsioSocket(milliseconds timeout) : timeout_(timeout) {}

  Status Connect(const std::string& host, const std::string& port, milliseconds patience) {
    asio::error_code error;
    const auto endpoints = tcp::resolver(context_).resolve(host, port, error);
    ARROW_RETURN_NOT_OK(StatusOf(error));
    tcp::socket socket(context_);
    asio::async_connect(socket, endpoints,
                        [&](asio::error_code outcome, const tcp::endpoint&) { error = outcome; });
    context_.run_for(patience);
    if (!context_.stopped()) return TimedOut(patience);
    ARROW_RETURN_NOT_OK(StatusOf(error));
    socket.set_option(tcp::no_delay(true));
    socket.set_option(tcp::socket::keep_alive(true));
    socket.non_blocking(true);
    plain_ = std::make_unique<TimedStream>(std::move(socket), timeout_);
    return Status::OK();
  }

  Status Secure(const std::string& host, const TlsSettings& settings) {
    asio::ssl::context tls(asio::ssl::context::tls_client);
    if (settings.ca_file.empty()) {
      tls.set_default_verify_paths();
    } else {
      tls.load_verify_file(settings.ca_file);
    }
    if (!settings.certificate_file.empty()) {
      tls.use_certificate_chain_file(settings.certificate_file);
      tls.use_private_key_file(
          settings.key_file.empty() ? settings.certificate_file : settings.key_file,
          asio::ssl::context::pem);
    }
    tls.set_verify_mode(settings.checks_certificate ? asio::ssl::verify_peer
                                                    : asio::ssl::verify_none);
    secure_ = std::make_unique<asio::ssl::stream<TimedStream&>>(*plain_, tls);
    SSL_set_tlsext_host_name(secure_->native_handle(), host.c_str());
    if (settings.checks_host_name) SSL_set1_host(secure_->native_handle(), host.c_str());
    asio::error_code error;
    std::ignore = secure_->handshake(asio::ssl::stream_base::client, error);
    return Outcome(error);
  }

  Status Write(std::string_view bytes) override {
    asio::error_code error;
    while (!bytes.empty() && !error) {
      const auto buffer = asio::buffer(bytes.data(), bytes.size());
      bytes.remove_prefix(secure_ ? secure_->write_some(buffer, error)
                                  : plain_->write_some(buffer, error));
    }
    return Outcome(error);
  }

  Result<size_t> Read(std::span<char> into) override {
    asio::error_code error;
    const auto buffer = asio::buffer(into.data(), into.size());
    const size_t count =
        secure_ ? secure_->read_some(buffer, error) : plain_->read_some(buffer, error);
    ARROW_RETURN_NOT_OK(Outcome(error));
    return count;
  }

 private:
  Status Outcome(const asio::error_code& error) const {
    return error == asio::error::timed_out ? TimedOut(timeout_) : StatusOf(error);
  }

  asio::io_context context_;
  milliseconds timeout_;
  std::unique_ptr<TimedStream> plain_;
  std::unique_ptr<asio::ssl::stream<TimedStream&>> secure_;
};

}  // namespace

Result<std::unique_ptr<Socket>> Socket::Connect(const std::string& address,
                                                const SocketSettings& settings) {
  const size_t colon = address.rfind(':');
  std::string host = address.substr(0, colon);
  std::erase_if(host, [](char c) { return c == '[' || c == ']'; });
  const ForkGuard guard;
  return Catching([&]() -> Result<std::unique_ptr<Socket>> {
    auto socket = std::make_unique<AsioSocket>(settings.timeout);
    ARROW_RETURN_NOT_OK(socket->Connect(host, address.substr(colon + 1), settings.connect_timeout));
    if (settings.tls) ARROW_RETURN_NOT_OK(socket->Secure(host, *settings.tls));
    return socket;
  });
}

}  // namespace featurewell
