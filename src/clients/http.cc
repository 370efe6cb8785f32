#include "clients/http.h"

#include <algorithm>
#include <limits>
#include <optional>

#include <arrow/util/string.h>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>

#include "runtime/deadline.h"

namespace featurewell::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;
using beast::string_view;

constexpr size_t kUsualBuffer = size_t{8} * 1024;

std::string_view AsView(string_view text) { return {text.data(), text.size()}; }

Status FailureOf(const error_code& error, size_t longest_body) {
  if (!error || error == beast::http::error::need_more) return Status::OK();
  if (error == beast::http::error::body_limit) {
    return Error(ErrorKind::kTooLarge, "The body is over the limit of ",
                 FormatCount(static_cast<int64_t>(longest_body)),
                 " bytes. Send fewer rows at a time.");
  }
  if (error == beast::http::error::header_limit) {
    return Error(ErrorKind::kTooLarge, "The headers are over 64 KiB. Send fewer.");
  }
  return Error(ErrorKind::kArgument, "This is not HTTP/1.1: ", error.message(), ".");
}

/// What Beast's parser finds, whichever way it goes.
struct Findings {
  Message message;
  size_t longest_body = 0;
  size_t body_bytes = 0;
};

template <bool kIsRequest>
class Collector final : public beast::http::basic_parser<kIsRequest> {
 public:
  explicit Collector(Findings& found) : found_(&found) {
    this->header_limit(Connection::kLongestHead);
    this->body_limit(std::numeric_limits<uint64_t>::max());
  }

 private:
  void on_request_impl(beast::http::verb /*verb*/, string_view method, string_view target,
                       int /*version*/, error_code& /*error*/) override {
    found_->message.method = AsView(method);
    found_->message.target = AsView(target);
  }
  void on_response_impl(int status, string_view /*reason*/, int /*version*/,
                        error_code& /*error*/) override {
    found_->message.status = status;
  }
  void on_field_impl(beast::http::field /*field*/, string_view name, string_view value,
                     error_code& /*error*/) override {
    found_->message.headers.emplace_back(arrow::internal::AsciiToLower(AsView(name)),
                                         AsView(value));
  }
  void on_header_impl(error_code& error) override {
    found_->message.keeps_alive = this->keep_alive();
    found_->body_bytes =
        this->content_length().value_or(this->chunked() ? found_->longest_body : 0);
    if (found_->body_bytes > found_->longest_body) error = beast::http::error::body_limit;
  }
  size_t on_body_impl(string_view bytes, error_code& error) override {
    std::string& body = found_->message.body;
    if (body.size() + bytes.size() > found_->longest_body) error = beast::http::error::body_limit;
    body += AsView(bytes);
    return bytes.size();
  }
  size_t on_chunk_body_impl(uint64_t /*left*/, string_view bytes, error_code& error) override {
    return on_body_impl(bytes, error);
  }
  void on_body_init_impl(const boost::optional<uint64_t>& length, error_code& /*error*/) override {
    found_->message.body.reserve(length.value_or(0));
  }
  void on_chunk_header_impl(uint64_t /*size*/, string_view /*extensions*/,
                            error_code& /*error*/) override {}
  void on_finish_impl(error_code& /*error*/) override {}

  Findings* found_;
};

}  // namespace

class Connection::Parser {
 public:
  void Begin(Side side, size_t longest_body) {
    found = {.longest_body = longest_body};
    if (side == Side::kServer) {
      of_request_.emplace(found);
    } else {
      of_response_.emplace(found);
    }
  }

  auto With(const auto& use) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): `Begin` has made one of them.
    return of_request_ ? use(*of_request_) : use(*of_response_);
  }

  Findings found;

 private:
  std::optional<Collector<true>> of_request_;
  std::optional<Collector<false>> of_response_;
};

std::string_view Message::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &decltype(headers)::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

Connection::Connection(Socket& socket, Side side)
    : socket_(&socket), side_(side), buffer_(kUsualBuffer), parser_(std::make_unique<Parser>()) {}

Connection::~Connection() = default;

Status Connection::Fill() {
  constexpr size_t kLargestBuffer = 2 * kLongestHead;
  if (end_ == buffer_.size()) buffer_.resize(std::min(4 * buffer_.size(), kLargestBuffer));
  const std::span all(buffer_);
  std::ranges::copy(all.subspan(begin_, end_ - begin_), all.begin());
  end_ -= std::exchange(begin_, 0);
  if (end_ == buffer_.size()) return Error(ErrorKind::kTooLarge, "A line of HTTP is too long.");
  ARROW_ASSIGN_OR_RAISE(const size_t count, socket_->Read(all.subspan(end_)));
  end_ += count;
  return Status::OK();
}

Status Connection::Await() { return begin_ == end_ ? Fill() : Status::OK(); }

Status Connection::Parse(bool is_whole) {
  const auto is_enough = [&](const auto& parser) {
    return is_whole ? parser.is_done() : parser.is_header_done();
  };
  error_code error;
  const auto end_here = [&](auto& parser) {
    // A response may have no length, and end with its connection.
    if (is_whole && parser.need_eof()) parser.put_eof(error);
    return parser.is_done();
  };
  const auto take = [&](auto& parser) {
    return parser.put(boost::asio::const_buffer(buffer_.data() + begin_, end_ - begin_), error);
  };
  while (!parser_->With(is_enough)) {
    if (error || begin_ == end_) {
      // Bytes that keep coming would never make a read time out.
      Status filled = Deadline::HasPassed() ? Status::IOError("the message took too long") : Fill();
      if (!filled.ok()) return parser_->With(end_here) ? Status::OK() : filled;
    }
    error = {};
    begin_ += parser_->With(take);
    ARROW_RETURN_NOT_OK(FailureOf(error, parser_->found.longest_body));
  }
  return Status::OK();
}

Result<Message> Connection::ReadHead(size_t longest_body) {
  parser_->Begin(side_, longest_body);
  ARROW_RETURN_NOT_OK(Parse(/*is_whole=*/false));
  return std::exchange(parser_->found.message, {});
}

size_t Connection::body_bytes() const { return parser_->found.body_bytes; }

Status Connection::ReadBody(Message& message) {
  ARROW_RETURN_NOT_OK(Parse(/*is_whole=*/true));
  message.body = std::exchange(parser_->found.message.body, {});
  return Status::OK();
}

Status Connection::Write(const Message& message) {
  constexpr size_t kLongestCopied = size_t{32} * 1024;
  if (side_ == Side::kClient) {
    out_.assign(message.method).append(" ").append(message.target).append(" HTTP/1.1\r\n");
  } else {
    const auto status = static_cast<beast::http::status>(message.status);
    out_.assign("HTTP/1.1 ").append(std::to_string(message.status)).append(" ");
    out_.append(AsView(beast::http::obsolete_reason(status))).append("\r\n");
  }
  for (const auto& [name, value] : message.headers) {
    out_.append(name).append(": ");
    std::ranges::replace_copy_if(
        value, std::back_inserter(out_), [](char c) { return c == '\r' || c == '\n' || c == 0; },
        ' ');
    out_.append("\r\n");
  }
  out_.append(message.keeps_alive ? "connection: keep-alive\r\n" : "connection: close\r\n");
  if (message.status != 100) {
    out_.append("content-length: ").append(std::to_string(message.body.size())).append("\r\n");
  }
  out_.append("\r\n");
  if (message.body.size() <= kLongestCopied) return socket_->Write(out_.append(message.body));
  ARROW_RETURN_NOT_OK(socket_->Write(out_));
  return socket_->Write(message.body);
}

}  // namespace featurewell::http
