#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "stream/avro.h"
#include "stream/web_service.h"

namespace featurewell::stream {

/// Reads a message as JSON or Avro, with or without a schema registry's framing: a zero byte and
/// the id of the writer's schema. Safe from many threads.
class MessageParser {
 public:
  /// What parsed values point into, besides the messages. For one thread.
  class Scratch {
   public:
    /// It is going to be used for `count` messages of `bytes` in all.
    Scratch(size_t count, size_t bytes)
        : texts_(std::make_unique_for_overwrite<char[]>(count + bytes)), next_text_(texts_.get()) {}

   private:
    friend MessageParser;

    std::unique_ptr<char[]> texts_;
    char* next_text_;
    std::deque<std::string> decimals_;
    std::map<uint32_t, std::shared_ptr<const AvroSchema>> schemas_;
  };

  static Result<std::unique_ptr<const MessageParser>> Make(const Source& source);

  bool is_json() const { return !schema_; }

  /// A failure of the kind `kServer` is the registry's. Any other is the message's.
  Status Parse(std::string_view message, LooseValue& into, Scratch& scratch) const;

 private:
  struct Fetched {
    Result<std::shared_ptr<const AvroSchema>> schema;
    std::chrono::steady_clock::time_point time;
  };

  Status ParseAvro(std::string_view message, LooseValue& into, Scratch& scratch) const;
  Result<std::shared_ptr<const AvroSchema>> SchemaOf(uint32_t id, const WebService& registry) const;

  std::shared_ptr<const AvroSchema> schema_;
  std::optional<WebService> registry_;
  mutable std::mutex mutex_;
  mutable std::map<uint32_t, Fetched> fetched_;
};

}  // namespace featurewell::stream
