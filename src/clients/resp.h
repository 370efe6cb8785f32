#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/buffer.h>

#include "clients/socket.h"

/// RESP2, the protocol of Redis.
namespace featurewell::resp {

/// Commands to send in one go.
class Commands {
 public:
  /// Starts a command of `words` words. In a cluster, it goes to the node that has `key`.
  void Begin(size_t words, std::string_view key = {});
  void Word(std::string_view word);

  void Add(std::initializer_list<std::string_view> words, std::string_view key = {});

  /// Keeps its memory.
  void Clear();

  size_t size() const { return starts_.size(); }
  const std::string& bytes() const { return bytes_; }
  std::string_view BytesOf(size_t command) const;
  uint16_t SlotOf(size_t command) const { return slots_[command]; }

 private:
  void Header(char kind, size_t count);

  std::string bytes_;
  std::vector<size_t> starts_;
  std::vector<uint16_t> slots_;
};

struct Value {
  char kind = 0;
  int64_t number = 0;  ///< An integer, or the length of an array or string; -1 for nil.
  std::string_view text;

  bool is_error() const { return kind == '-'; }
  std::optional<std::string_view> bytes() const {
    return number < 0 ? std::nullopt : std::optional(text);
  }
};

/// One command's answer. An array is followed by its elements, depth first.
using Reply = std::span<const Value>;

/// The elements of an array.
std::vector<Reply> ElementsOf(Reply array);

/// Replies, and what they point into.
struct Replies {
  std::vector<Reply> replies;
  std::vector<std::shared_ptr<const void>> memory;
};

/// Reads exactly `count` replies.
Result<Replies> Receive(Socket& socket, size_t count);

inline constexpr size_t kSlots = 16'384;

}  // namespace featurewell::resp
