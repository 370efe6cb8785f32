// traffic SERVERS TOPIC RATE SECONDS [REPOSITORY]: produces events at an even rate, and every 10 ms
// a probe, which has a key of its own. It prints the median and the 99th percentile of the seconds
// from producing a probe until the repository serves it or, with none, until a consumer gets it.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <future>
#include <iostream>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <featurewell/abi.h>
#include <featurewell/featurewell.h>

#include "kafka.h"

namespace {

using Clock = std::chrono::system_clock;
using std::chrono::milliseconds;

constexpr int kTicksPerProbe = 10;
constexpr int64_t kKeys = 100'000;

int64_t NowMicros() {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now().time_since_epoch())
      .count();
}

struct Probes {
  explicit Probes(size_t count) : sent_us(count), seconds(count, -1) {}

  void Note(int64_t key) {
    const auto probe = static_cast<size_t>(key - first_key);
    seconds.at(probe) = static_cast<double>(NowMicros() - sent_us.at(probe)) / 1e6;
    ++seen;
  }

  int64_t first_key = NowMicros();
  std::vector<int64_t> sent_us;
  std::vector<double> seconds;
  std::atomic<size_t> sent = 0;
  size_t seen = 0;
};

void Produce(const Client& producer, const std::string& topic, int64_t rate, Probes& probes) {
  std::mt19937_64 random(static_cast<uint64_t>(rate));
  std::array<char, 200> text{};
  const auto send = [&](int64_t user, bool is_probe) {
    const int size = std::snprintf(
        text.data(), text.size(),
        R"({"user_id": %ld, "item_id": %lu, "amount": %lu.25, "kind": "view", "ts": %ld})", user,
        random() % 1'000'000, random() % 500, NowMicros());
    if (rd_kafka_producev(producer.get(), RD_KAFKA_VTYPE_TOPIC, topic.c_str(),
                          RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_KEY,
                          is_probe ? &user : nullptr, is_probe ? sizeof(user) : 0,
                          RD_KAFKA_VTYPE_VALUE, text.data(), static_cast<size_t>(size),
                          RD_KAFKA_VTYPE_END) != RD_KAFKA_RESP_ERR_NO_ERROR) {
      throw std::runtime_error("the broker cannot keep up");
    }
  };
  const auto began = Clock::now();
  for (int64_t tick = 0, count = 0; probes.sent < probes.sent_us.size(); ++tick) {
    const auto due = began + milliseconds(tick);
    std::this_thread::sleep_until(due);
    for (; count < tick * rate / 1000; ++count) send(static_cast<int64_t>(random() % kKeys), false);
    if (tick % kTicksPerProbe != 0) continue;
    // From when it was due, so that a producer that falls behind hides nothing.
    probes.sent_us[probes.sent] =
        std::chrono::duration_cast<std::chrono::microseconds>(due.time_since_epoch()).count();
    send(probes.first_key + static_cast<int64_t>(probes.sent++), true);
  }
  rd_kafka_flush(producer.get(), -1);
}

void AwaitServed(const featurewell::Reader& reader, Probes& probes) {
  while (probes.seen < probes.seconds.size()) {
    std::this_thread::sleep_for(milliseconds(2));
    std::vector<int64_t> keys;
    for (size_t i = 0; i < probes.sent && keys.size() < 64; ++i) {
      if (probes.seconds[i] < 0) keys.push_back(probes.first_key + static_cast<int64_t>(i));
    }
    if (keys.empty()) continue;
    ArrowArray batch;
    reader.Read(featurewell::Request().Add("user_id", keys)).Export(&batch, nullptr);
    const auto* counts =
        static_cast<const int64_t*>(batch.children[1]->buffers[1]) + batch.children[1]->offset;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (counts[i] == 1) probes.Note(keys[i]);
    }
    batch.release(&batch);
  }
}

void AwaitConsumed(const Client& consumer, Probes& probes) {
  while (probes.seen < probes.seconds.size()) {
    rd_kafka_message_t* message = rd_kafka_consumer_poll(consumer.get(), 100);
    if (message == nullptr) continue;
    if (int64_t key = 0; message->key_len == sizeof(key)) {
      std::copy_n(static_cast<const char*>(message->key), sizeof(key),
                  reinterpret_cast<char*>(&key));
      probes.Note(key);
    }
    rd_kafka_message_destroy(message);
  }
}

}  // namespace

int main(int count, char** arguments) try {
  const std::vector<std::string> words(arguments, arguments + count);
  const std::string& topic = words.at(2);
  Probes probes(std::stoul(words.at(4)) * 1000 / kTicksPerProbe);
  const Client producer = Connect(RD_KAFKA_PRODUCER, {{"bootstrap.servers", words.at(1)},
                                                      {"socket.nagle.disable", "true"},
                                                      {"queue.buffering.max.messages", "5000000"}});
  const bool is_bare = words.size() == 5;
  const Client consumer =
      is_bare ? Subscribe(words[1], topic, std::to_string(probes.first_key), "latest") : nullptr;
  // Time to connect, and to join the group.
  if (is_bare) rd_kafka_consumer_poll(consumer.get(), 3000);
  std::this_thread::sleep_for(milliseconds(500));
  auto producing = std::async(std::launch::async,
                              [&] { Produce(producer, topic, std::stoll(words.at(3)), probes); });
  is_bare ? AwaitConsumed(consumer, probes)
          : AwaitServed(featurewell::Repository(words.at(5)).MakeReader("fresh"), probes);
  producing.get();
  // The first second warms up the connections.
  std::vector<double> seconds(probes.seconds.begin() + (1000 / kTicksPerProbe),
                              probes.seconds.end());
  std::ranges::sort(seconds);
  std::cout << seconds.at(seconds.size() / 2) << ' ' << seconds.at(seconds.size() * 99 / 100)
            << '\n';
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
