#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "sources/stream_archive.h"
#include "stream/history.h"

namespace featurewell::stream {

struct Message {
  uint32_t partition = 0;  ///< Into `Messages::partitions`.
  /// It holds nothing, and only moves the position: a blank line, or the end of a transaction.
  bool is_marker = false;
  int64_t offset = 0;
  int64_t place = 0;  ///< See `Position`.
  std::string_view key;
  std::string_view value;
  std::string_view letter;  ///< The id of the dead letter that it comes from, if any.
};

/// What is handled at once. It is as much as has arrived, so the further a worker is behind, the
/// more events share each key's write.
class Messages {
 public:
  bool is_full() const { return all.size() >= kMostMessages || bytes_ >= kMostBytes; }

  /// Copies the message's bytes.
  void Add(Message message);
  uint32_t IndexOf(const std::string& partition);
  void Clear();

  std::vector<std::string> partitions;
  std::vector<Message> all;

 private:
  static constexpr size_t kMostMessages = 250'000;
  static constexpr size_t kMostBytes = size_t{64} << 20U;

  std::string_view Keep(std::string_view bytes);

  std::vector<std::string> blocks_;
  size_t bytes_ = 0;
};

/// Where messages come from. Each partition's are in order, and start no later than its position
/// in the archive. For one thread.
class Input {
 public:
  virtual ~Input() = default;

  /// Waits that long for a first message, and then takes only what is there. What it has added
  /// before a failure is still to be handled.
  virtual Status Poll(Messages& into, std::chrono::milliseconds patience) = 0;

  /// Those that are this reader's now.
  virtual std::vector<std::string> Partitions() const = 0;

  /// Whether it has given all that there was at some time since it began.
  virtual bool is_at_end() const = 0;

  /// Of any number of readers of one topic, one leads.
  virtual bool leads() const { return true; }

  /// The place after each partition's last message, as far as that is known.
  virtual std::map<std::string, int64_t> Ends() const { return {}; }

  /// Tells the input's own bookkeeping how far all has been handled.
  virtual void Commit(const Marks& /*marks*/) {}

  /// What keeps it from reading for now, if anything does.
  virtual Status problem() const { return Status::OK(); }
};

using InputPtr = std::unique_ptr<Input>;

/// Joins the consumer group, unless the source's settings name another.
Result<InputPtr> OpenTopic(const Source& source, const std::string& group, StreamArchive archive,
                           History history);

/// JSON Lines from a file or, for "-", from standard input. A file goes on where it was left.
Result<InputPtr> OpenLines(const std::string& path, const StreamArchive::Standing& standing);

inline std::string PartitionName(const std::string& topic, int32_t number) {
  return Concat(topic, "/", number);
}

/// No topic's name has a colon, and every other input's has.
inline bool IsOfTopic(std::string_view partition) {
  return partition.find(':') == std::string_view::npos;
}

/// Never zero.
uint64_t PrintOf(std::string_view value);

}  // namespace featurewell::stream
