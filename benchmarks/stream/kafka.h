#pragma once

#include <array>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

#include <librdkafka/rdkafka.h>

using Client = std::shared_ptr<rd_kafka_t>;

inline Client Connect(rd_kafka_type_t type, const std::map<std::string, std::string>& settings) {
  std::array<char, 512> reason{};
  rd_kafka_conf_t* all = rd_kafka_conf_new();
  for (const auto& [name, value] : settings) {
    if (rd_kafka_conf_set(all, name.c_str(), value.c_str(), reason.data(), reason.size()) !=
        RD_KAFKA_CONF_OK) {
      throw std::runtime_error(reason.data());
    }
  }
  return {rd_kafka_new(type, all, reason.data(), reason.size()), rd_kafka_destroy};
}

/// In a group of its own, with the worker's settings for fetching.
inline Client Subscribe(const std::string& servers, const std::string& topic,
                        const std::string& group, const std::string& start) {
  Client client = Connect(RD_KAFKA_CONSUMER, {{"bootstrap.servers", servers},
                                              {"group.id", group},
                                              {"auto.offset.reset", start},
                                              {"socket.nagle.disable", "true"},
                                              {"enable.auto.offset.store", "false"},
                                              {"queued.min.messages", "500000"}});
  rd_kafka_poll_set_consumer(client.get());
  const std::shared_ptr<rd_kafka_topic_partition_list_t> topics(
      rd_kafka_topic_partition_list_new(1), rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_list_add(topics.get(), topic.c_str(), RD_KAFKA_PARTITION_UA);
  rd_kafka_subscribe(client.get(), topics.get());
  return client;
}
