#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "clients/socket.h"

/// HTTP/1.1, for both ends.
namespace featurewell::http {

struct Message {
  /// `name` is in lower case, as all that are read are. Empty if there is none.
  std::string_view Header(std::string_view name) const;

  std::string method;  ///< These two are of a request.
  std::string target;
  int status = 0;  ///< Of a response.
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  bool keeps_alive = true;
};

/// Messages over one socket. For one thread; after a failure it can only be written to. What is not
/// HTTP is a failure of the kind `kArgument`, and what is past a limit is one of `kTooLarge`.
class Connection {
 public:
  static constexpr size_t kLongestHead = size_t{64} * 1024;

  enum class Side : uint8_t { kServer, kClient };

  /// `socket` must outlive it.
  Connection(Socket& socket, Side side);
  ~Connection();

  /// Waits for the first byte of the next message.
  Status Await();

  /// The two parts of reading a message. `ReadBody` keeps what `message` has besides.
  Result<Message> ReadHead(size_t longest_body);
  Status ReadBody(Message& message);

  /// After `ReadHead`: the most that the body can be.
  size_t body_bytes() const;

  /// It adds the length. Line breaks in a header's value become spaces.
  Status Write(const Message& message);

 private:
  class Parser;

  Status Fill();
  Status Parse(bool is_whole);

  Socket* socket_;
  Side side_;
  std::vector<char> buffer_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::unique_ptr<Parser> parser_;
  std::string out_;
};

}  // namespace featurewell::http
