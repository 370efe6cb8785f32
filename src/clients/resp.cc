#include "clients/resp.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <utility>

namespace featurewell::resp {
namespace {

constexpr std::array<uint16_t, 256> kCrcOfByte = [] {
  std::array<uint16_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t crc = byte << 8U;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1U) ^ ((crc & 0x8000U) != 0 ? 0x1021U : 0);
    table[byte] = static_cast<uint16_t>(crc);
  }
  return table;
}();

/// CRC-16/XMODEM of the key or, if it has one, of the text in its first braces.
uint16_t SlotOfKey(std::string_view key) {
  const size_t open = key.find('{');
  const size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) {
    key = key.substr(open + 1, close - open - 1);
  }
  uint32_t crc = 0;
  for (const char byte : key) {
    crc = (crc << 8U) ^ kCrcOfByte[((crc >> 8U) ^ static_cast<uint8_t>(byte)) & 0xFFU];
  }
  return static_cast<uint16_t>(crc % kSlots);
}

/// Reads into blocks that never move, so that values can point into them as soon as they are whole.
class Receiver {
 public:
  explicit Receiver(Socket& socket) : socket_(&socket) {}

  Result<Replies> Receive(size_t count) && {
    const auto values = std::make_shared<std::vector<Value>>();
    std::vector<size_t> ends;
    ends.reserve(count);
    while (ends.size() < count) {
      for (int64_t left = 1; left > 0; --left) {
        Value& value = values->emplace_back();
        while (!Parse(value)) ARROW_RETURN_NOT_OK(Fill());
        if (value.kind == '*') left += std::max<int64_t>(value.number, 0);
      }
      ends.push_back(values->size());
    }
    size_t first = 0;
    received_.replies.reserve(count);
    for (const size_t end : ends) {
      received_.replies.emplace_back(values->data() + first, end - first);
      first = end;
    }
    received_.memory.push_back(values);
    return std::move(received_);
  }

 private:
  /// Takes one value if all of it is there.
  bool Parse(Value& value) {
    const std::string_view unread(next_, end_);
    const size_t line_end = unread.find('\n');
    wanted_ = unread.size() + 1;
    is_resp_ =
        unread.empty() || std::string_view("$*:+-").find(unread[0]) != std::string_view::npos;
    if (line_end == std::string_view::npos || line_end < 2 || !is_resp_) return false;
    value = {.kind = unread[0], .text = unread.substr(1, line_end - 2)};
    if (value.kind != '+' && value.kind != '-') {
      std::from_chars(next_ + 1, next_ + line_end, value.number);
    }
    wanted_ = line_end + 1;
    if (value.kind == '$' && value.number >= 0) {
      value.text = {next_ + wanted_, static_cast<size_t>(value.number)};
      wanted_ += value.text.size() + 2;
    }
    if (wanted_ > unread.size()) return false;
    next_ += wanted_;
    return true;
  }

  Status Fill() {
    constexpr size_t kLargestUsualBlock = size_t{256} * 1024;
    if (!is_resp_) return Status::Invalid("the server does not answer like Redis");
    if (wanted_ > static_cast<size_t>(limit_ - next_)) {
      usual_block_ = std::min(usual_block_ * 4, kLargestUsualBlock);
      ARROW_ASSIGN_OR_RAISE(const std::shared_ptr block,
                            arrow::AllocateBuffer(static_cast<int64_t>(wanted_ + usual_block_)));
      char* start = block->mutable_data_as<char>();
      end_ = std::copy(next_, end_, start);
      next_ = start;
      limit_ = start + block->size();
      received_.memory.push_back(block);
    }
    ARROW_ASSIGN_OR_RAISE(const size_t count, socket_->Read({end_, limit_}));
    end_ += count;
    return Status::OK();
  }

  Socket* socket_;
  Replies received_;
  char* next_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
  size_t wanted_ = 0;  ///< The least that the next value takes.
  size_t usual_block_ = 4096;
  bool is_resp_ = true;
};

}  // namespace

void Commands::Header(char kind, size_t count) {
  std::array<char, 24> line{kind};
  char* end = std::to_chars(line.data() + 1, line.data() + line.size() - 2, count).ptr;
  bytes_.append(line.data(), std::copy_n("\r\n", 2, end));
}

void Commands::Begin(size_t words, std::string_view key) {
  starts_.push_back(bytes_.size());
  slots_.push_back(SlotOfKey(key));
  Header('*', words);
}

void Commands::Word(std::string_view word) {
  Header('$', word.size());
  bytes_.append(word).append("\r\n");
}

void Commands::Add(std::initializer_list<std::string_view> words, std::string_view key) {
  Begin(words.size(), key);
  for (const std::string_view word : words) Word(word);
}

void Commands::Clear() {
  bytes_.clear();
  starts_.clear();
  slots_.clear();
}

std::string_view Commands::BytesOf(size_t command) const {
  const size_t end = command + 1 < size() ? starts_[command + 1] : bytes_.size();
  return std::string_view(bytes_).substr(starts_[command], end - starts_[command]);
}

std::vector<Reply> ElementsOf(Reply array) {
  std::vector<Reply> elements;
  for (size_t next = 1; next < array.size();) {
    const size_t first = next;
    for (int64_t left = 1; left > 0; --left, ++next) {
      if (array[next].kind == '*') left += std::max<int64_t>(array[next].number, 0);
    }
    elements.push_back(array.subspan(first, next - first));
  }
  return elements;
}

Result<Replies> Receive(Socket& socket, size_t count) { return Receiver(socket).Receive(count); }

}  // namespace featurewell::resp
