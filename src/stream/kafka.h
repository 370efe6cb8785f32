#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <librdkafka/rdkafka.h>

#include "model/definitions.h"
#include "runtime/log.h"

// Connections to Kafka. librdkafka reconnects and retries by itself.

namespace featurewell::stream {

/// With the environment's values for the variables that it names.
Result<Endpoint> Expanded(Endpoint endpoint);

struct MessageDeleter {
  void operator()(rd_kafka_message_t* message) const { rd_kafka_message_destroy(message); }
};
using KafkaMessage = std::unique_ptr<rd_kafka_message_t, MessageDeleter>;

inline std::string_view KeyOf(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.key), message.key_len};
}
inline std::string_view ValueOf(const rd_kafka_message_t& message) {
  return {static_cast<const char*>(message.payload), message.len};
}

/// Empty if there is none.
std::string_view HeaderOf(const rd_kafka_message_t& message, const char* name);

using PartitionList = std::shared_ptr<rd_kafka_topic_partition_list_t>;

/// From the number of each partition to an offset.
PartitionList ListOf(const std::string& topic, const std::map<int32_t, int64_t>& offsets);

class Kafka {
 public:
  struct Options {
    rd_kafka_type_t type = RD_KAFKA_CONSUMER;
    StringMap usual;        ///< The endpoint's settings replace these.
    StringMap fixed;        ///< And these replace those.
    bool is_quiet = false;  ///< It logs nothing, since its caller reports any failure.
    /// Each is called from the thread that polls.
    std::function<void(rd_kafka_resp_err_t, rd_kafka_topic_partition_list_t&)> on_rebalance;
    std::function<void(const rd_kafka_message_t&)> on_delivery;
    std::function<void()> on_cut_off;  ///< From every broker.
  };

  /// The offsets of a partition's first message, and after its last.
  struct Extent {
    int64_t low = 0;
    int64_t high = 0;
  };

  static Result<std::unique_ptr<Kafka>> Open(const Endpoint& topic, Options options);

  /// Fails if the settings are of no use. It needs no broker.
  static Status Check(const Endpoint& topic);

  rd_kafka_t* get() const { return handle_.get(); }
  const std::string& topic() const { return topic_; }

  Result<std::map<int32_t, Extent>> Extents(std::chrono::milliseconds patience) const;

  /// It names the topic, and adds what the library last logged of a connection that failed.
  Status Failure(std::string_view reason) const;

 private:
  Kafka() = default;

  void Listen(rd_kafka_conf_t* settings);

  std::string topic_;
  Options options_;
  Log log_;
  mutable std::mutex mutex_;
  std::string last_complaint_;
  std::unique_ptr<rd_kafka_t, void (*)(rd_kafka_t*)> handle_{nullptr, rd_kafka_destroy};
};

/// Reads what a topic holds, in no consumer group. For one thread.
class TopicReader {
 public:
  /// Of each partition, the last `most` messages.
  static Result<TopicReader> Open(const Endpoint& topic, int64_t most);

  /// Null at the end.
  Result<KafkaMessage> Next();

 private:
  std::unique_ptr<Kafka> kafka_;
  std::map<int32_t, int64_t> ends_;  ///< Of the partitions that have more.
};

/// For one thread at a time.
class TopicWriter {
 public:
  struct Outgoing {
    std::string key;
    std::string value;
    std::vector<std::pair<std::string, std::string>> headers;
  };

  static Result<TopicWriter> Open(const Endpoint& topic);

  /// Waits until the brokers have them all, but for those that are too large for the topic, whose
  /// places it returns.
  Result<std::vector<size_t>> Write(const std::vector<Outgoing>& messages);

 private:
  std::unique_ptr<Kafka> kafka_;
};

}  // namespace featurewell::stream
