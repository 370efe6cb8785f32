#include "stream/kafka.h"

#include <syslog.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "api/settings.h"

namespace featurewell::stream {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kPatience{15'000};

Kafka& OwnerOf(void* opaque) { return *static_cast<Kafka*>(opaque); }

}  // namespace

Result<Endpoint> Expanded(Endpoint endpoint) {
  ARROW_ASSIGN_OR_RAISE(endpoint.address, settings::ExpandVariables(endpoint.address));
  for (std::string& value : std::views::values(endpoint.settings)) {
    ARROW_ASSIGN_OR_RAISE(value, settings::ExpandVariables(value));
  }
  return endpoint;
}

std::string_view HeaderOf(const rd_kafka_message_t& message, const char* name) {
  rd_kafka_headers_t* headers = nullptr;
  const void* value = nullptr;
  size_t size = 0;
  if (rd_kafka_message_headers(&message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
    rd_kafka_header_get_last(headers, name, &value, &size);
  }
  return {static_cast<const char*>(value), size};
}

PartitionList ListOf(const std::string& topic, const std::map<int32_t, int64_t>& offsets) {
  PartitionList list(rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  }
  return list;
}

void Kafka::Listen(rd_kafka_conf_t* settings) {
  rd_kafka_conf_set_opaque(settings, this);
  rd_kafka_conf_set_log_cb(settings, [](const rd_kafka_t* handle, int level,
                                        const char* /*facility*/, const char* text) {
    Kafka& own = OwnerOf(rd_kafka_opaque(handle));
    if (level == LOG_DEBUG) return Log::Write(Log::Level::kInfo, "kafka", {{"detail", text}});
    if (level > LOG_ERR) return;
    // Without the name of its thread, and how long the attempt took.
    std::string_view complaint = text;
    if (const size_t start = complaint.find("]: "); start != std::string_view::npos) {
      complaint.remove_prefix(start + 3);
    }
    complaint = complaint.substr(0, complaint.rfind(" (after "));
    if (!own.options_.is_quiet) {
      own.log_.Tally(Log::Level::kWarning, "kafka", {{"detail", complaint}});
    }
    const std::scoped_lock lock(own.mutex_);
    own.last_complaint_ = complaint;
  });
  // Without this, it would log each error a second time, and one that says less.
  rd_kafka_conf_set_error_cb(
      settings, [](rd_kafka_t* /*handle*/, int code, const char* /*reason*/, void* opaque) {
        const auto& on_cut_off = OwnerOf(opaque).options_.on_cut_off;
        if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN && on_cut_off) on_cut_off();
      });
  if (options_.on_rebalance) {
    rd_kafka_conf_set_rebalance_cb(
        settings,
        [](rd_kafka_t* /*handle*/, rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t* list,
           void* opaque) { OwnerOf(opaque).options_.on_rebalance(event, *list); });
  }
  if (options_.on_delivery) {
    rd_kafka_conf_set_dr_msg_cb(
        settings, [](rd_kafka_t* /*handle*/, const rd_kafka_message_t* message, void* opaque) {
          OwnerOf(opaque).options_.on_delivery(*message);
        });
  }
}

Result<std::unique_ptr<Kafka>> Kafka::Open(const Endpoint& topic, Options options) {
  if (topic.address.empty() || topic.name.empty()) {
    return Error(ErrorKind::kDefinition, "To use Kafka, set kafka_bootstrap_servers and topic.");
  }
  ARROW_ASSIGN_OR_RAISE(Endpoint given, Expanded(topic));
  StringMap all = options.fixed;
  all.merge(given.settings);
  all.merge(options.usual);
  all.insert({{"bootstrap.servers", given.address},
              {"client.id", "featurewell"},
              {"socket.nagle.disable", "true"},
              {"socket.keepalive.enable", "true"},
              {"reconnect.backoff.max.ms", "2000"}});
  std::unique_ptr<Kafka> kafka(new Kafka);
  kafka->topic_ = topic.name;
  kafka->options_ = std::move(options);
  std::unique_ptr<rd_kafka_conf_t, void (*)(rd_kafka_conf_t*)> settings(rd_kafka_conf_new(),
                                                                        rd_kafka_conf_destroy);
  std::array<char, 512> reason{};
  const auto refused = [&] {
    return Error(ErrorKind::kConfig, "The Kafka settings for ", Quote(topic.name),
                 " are refused: ", reason.data(),
                 ". They are librdkafka's, not the Java client's.");
  };
  for (const auto& [name, value] : all) {
    if (rd_kafka_conf_set(settings.get(), name.c_str(), value.c_str(), reason.data(),
                          reason.size()) != RD_KAFKA_CONF_OK) {
      return refused();
    }
  }
  kafka->Listen(settings.get());
  kafka->handle_.reset(
      rd_kafka_new(kafka->options_.type, settings.get(), reason.data(), reason.size()));
  if (!kafka->handle_) return refused();
  std::ignore = settings.release();
  if (kafka->options_.type == RD_KAFKA_CONSUMER) rd_kafka_poll_set_consumer(kafka->get());
  return kafka;
}

Status Kafka::Check(const Endpoint& topic) {
  return Open(topic, {.fixed = {{"bootstrap.servers", ""}}, .is_quiet = true}).status();
}

Status Kafka::Failure(std::string_view reason) const {
  const std::scoped_lock lock(mutex_);
  const bool adds_more =
      !last_complaint_.empty() && reason.find(last_complaint_) == std::string_view::npos;
  return Error(ErrorKind::kServer, "Cannot use the Kafka topic ", Quote(topic_), ": ", reason,
               adds_more ? " (" + last_complaint_ + ")" : "",
               ". Check that it exists, that its brokers are running, and the settings.");
}

Result<std::map<int32_t, Kafka::Extent>> Kafka::Extents(milliseconds patience) const {
  const auto wait = static_cast<int>(patience.count());
  const std::shared_ptr<rd_kafka_topic_t> own(rd_kafka_topic_new(get(), topic_.c_str(), nullptr),
                                              rd_kafka_topic_destroy);
  const rd_kafka_metadata_t* answer = nullptr;
  rd_kafka_resp_err_t code = rd_kafka_metadata(get(), 0, own.get(), &answer, wait);
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return Failure(rd_kafka_err2str(code));
  const std::shared_ptr<const rd_kafka_metadata_t> facts(answer, rd_kafka_metadata_destroy);
  code = facts->topic_cnt == 1 ? facts->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) {
    return WithKind(Failure(rd_kafka_err2str(code)), ErrorKind::kSourceMissing);
  }
  std::map<int32_t, Extent> extents;
  for (int32_t p = 0; code == RD_KAFKA_RESP_ERR_NO_ERROR && p < facts->topics->partition_cnt; ++p) {
    code = rd_kafka_query_watermark_offsets(get(), topic_.c_str(), p, &extents[p].low,
                                            &extents[p].high, wait);
  }
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) return Failure(rd_kafka_err2str(code));
  return extents;
}

Result<TopicReader> TopicReader::Open(const Endpoint& topic, int64_t most) {
  TopicReader reader;
  // The library wants a group's name, though it neither joins that nor commits.
  ARROW_ASSIGN_OR_RAISE(reader.kafka_,
                        Kafka::Open(topic, {.usual = {{"group.id", "featurewell"}},
                                            .fixed = {{"enable.auto.commit", "false"},
                                                      {"enable.partition.eof", "true"},
                                                      {"auto.offset.reset", "earliest"}},
                                            .is_quiet = true}));
  ARROW_ASSIGN_OR_RAISE(const auto extents, reader.kafka_->Extents(kPatience));
  std::map<int32_t, int64_t> starts;
  for (const auto& [partition, extent] : extents) {
    if (extent.low == extent.high) continue;
    starts[partition] = std::max(extent.low, extent.high - most);
    reader.ends_[partition] = extent.high;
  }
  rd_kafka_assign(reader.kafka_->get(), ListOf(topic.name, starts).get());
  return reader;
}

Result<KafkaMessage> TopicReader::Next() {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  std::string reason = "it has stopped answering";
  while (!ends_.empty()) {
    if (std::chrono::steady_clock::now() > deadline) return kafka_->Failure(reason);
    KafkaMessage message(rd_kafka_consumer_poll(kafka_->get(), 100));
    if (!message) continue;
    if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      ends_.erase(message->partition);
    } else if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      reason = rd_kafka_message_errstr(message.get());
    } else if (const auto end = ends_.find(message->partition); end != ends_.end()) {
      if (message->offset + 1 >= end->second) ends_.erase(end);
      return message;
    }
  }
  return KafkaMessage();
}

Result<TopicWriter> TopicWriter::Open(const Endpoint& topic) {
  TopicWriter writer;
  const auto note = [](const rd_kafka_message_t& message) {
    *static_cast<rd_kafka_resp_err_t*>(message._private) = message.err;
  };
  ARROW_ASSIGN_OR_RAISE(
      writer.kafka_,
      Kafka::Open(topic, {.type = RD_KAFKA_PRODUCER,
                          .usual = {{"enable.idempotence", "true"},
                                    {"compression.type", "lz4"},
                                    // So a key goes where Java's clients would put it.
                                    {"partitioner", "murmur2_random"},
                                    {"message.timeout.ms", Concat(kPatience.count())}},
                          .fixed = {{"acks", "all"}, {"delivery.report.only.error", "false"}},
                          .on_delivery = note}));
  return writer;
}

Result<std::vector<size_t>> TopicWriter::Write(const std::vector<Outgoing>& messages) {
  std::vector<rd_kafka_resp_err_t> outcomes(messages.size());
  for (size_t i = 0; i < messages.size();) {
    const Outgoing& message = messages[i];
    rd_kafka_headers_t* headers = rd_kafka_headers_new(message.headers.size());
    for (const auto& [name, value] : message.headers) {
      rd_kafka_header_add(headers, name.c_str(), -1, value.data(), std::ssize(value));
    }
    outcomes[i] = rd_kafka_producev(
        kafka_->get(), RD_KAFKA_VTYPE_TOPIC, kafka_->topic().c_str(), RD_KAFKA_VTYPE_KEY,
        message.key.empty() ? nullptr : message.key.data(), message.key.size(),
        RD_KAFKA_VTYPE_VALUE, message.value.data(), message.value.size(), RD_KAFKA_VTYPE_HEADERS,
        headers, RD_KAFKA_VTYPE_OPAQUE, &outcomes[i], RD_KAFKA_VTYPE_END);
    if (outcomes[i] != RD_KAFKA_RESP_ERR_NO_ERROR) rd_kafka_headers_destroy(headers);
    if (outcomes[i] == RD_KAFKA_RESP_ERR__QUEUE_FULL) {
      rd_kafka_poll(kafka_->get(), 100);
    } else {
      ++i;
    }
  }
  // Each message has a time limit of its own, and points into `messages` until then.
  rd_kafka_flush(kafka_->get(), -1);
  std::vector<size_t> too_large;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i] == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE) {
      too_large.push_back(i);
    } else if (outcomes[i] != RD_KAFKA_RESP_ERR_NO_ERROR) {
      return kafka_->Failure(rd_kafka_err2str(outcomes[i]));
    }
  }
  return too_large;
}

}  // namespace featurewell::stream
