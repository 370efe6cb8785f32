// Loads a server on loopback from one thread:
//
//     load http|grpc REQUESTS CONNECTIONS SECONDS RATE PORT...
//
// REQUESTS is a file of whole requests, each after its length in four bytes. With the RATE zero,
// each connection asks again at once. Otherwise requests are due at even times, and a latency
// counts from then, so a server that stalls cannot hide it. It prints the count of answers, the
// seconds they took, and the median and 99th percentile of their latencies.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <fstream>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

void Require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

void TurnOn(int descriptor, int tcp_option) {
  const int on = 1;
  setsockopt(descriptor, IPPROTO_TCP, tcp_option, &on, sizeof(on));
}

/// Some slots, each of which has one request in flight or none.
class Transport {
 public:
  virtual ~Transport() = default;
  virtual void Send(size_t slot, const std::string& request) = 0;

  /// The slots whose answers have come, after waiting at most until `end`.
  virtual std::vector<size_t> Await(Clock::time_point end) = 0;
};

class Http final : public Transport {
 public:
  /// The slots are dealt out among the ports.
  Http(const std::vector<uint16_t>& ports, size_t slots) : left_(slots) {
    for (size_t slot = 0; slot < slots; ++slot) {
      const sockaddr_in address{
          AF_INET, htons(ports[slot % ports.size()]), {htonl(INADDR_LOOPBACK)}};
      const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
      TurnOn(descriptor, TCP_NODELAY);
      Require(
          connect(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0,
          "cannot connect");
      sockets_.push_back({descriptor, POLLIN});
    }
  }

  void Send(size_t slot, const std::string& request) override {
    Require(write(sockets_[slot].fd, request.data(), request.size()) == std::ssize(request),
            "cannot send");
  }

  std::vector<size_t> Await(Clock::time_point end) override {
    const int64_t nanos = std::max<int64_t>((end - Clock::now()).count(), 0);
    const timespec patience{nanos / 1'000'000'000, nanos % 1'000'000'000};
    ppoll(sockets_.data(), sockets_.size(), &patience, nullptr);
    std::vector<size_t> answered;
    for (size_t slot = 0; slot < sockets_.size(); ++slot) {
      if (sockets_[slot].revents == 0) continue;
      const ssize_t count = read(sockets_[slot].fd, buffer_.data(), buffer_.size() - 1);
      Require(count > 0, "the server closed a connection");
      if (left_[slot] == 0) left_[slot] = LengthOfAnswer(static_cast<size_t>(count));
      left_[slot] -= count;
      if (left_[slot] == 0) answered.push_back(slot);
      // Feast sends a body only once its head is acknowledged, which would otherwise take 40 ms.
      if (left_[slot] > 0 && count < 1000) TurnOn(sockets_[slot].fd, TCP_QUICKACK);
    }
    return answered;
  }

 private:
  /// Both servers send their headers in one piece.
  int64_t LengthOfAnswer(size_t count) {
    const std::string_view start(buffer_.data(), count);
    const size_t head = start.find("\r\n\r\n");
    const size_t length = start.substr(0, head).find("content-length: ");
    if (!start.starts_with("HTTP/1.1 200") || head == start.npos || length == start.npos) {
      throw std::runtime_error(std::string(start.substr(0, 1000)));
    }
    return static_cast<int64_t>(head) + 4 + std::stoll(std::string(start.substr(length + 16, 12)));
  }

  std::vector<pollfd> sockets_;
  std::vector<int64_t> left_;
  std::vector<char> buffer_ = std::vector<char>(size_t{1} << 20U);
};

class Grpc final : public Transport {
 public:
  Grpc(int port, size_t slots)
      : stub_(grpc::CreateChannel("127.0.0.1:" + std::to_string(port),
                                  grpc::InsecureChannelCredentials())),
        calls_(slots) {}

  void Send(size_t slot, const std::string& request) override {
    Call& call = *(calls_[slot] = std::make_unique<Call>(slot));
    const grpc::Slice bytes(request);
    call.reader =
        stub_.PrepareUnaryCall(&call.context, "/feast.serving.ServingService/GetOnlineFeatures",
                               grpc::ByteBuffer(&bytes, 1), &queue_);
    call.reader->StartCall();
    call.reader->Finish(&call.answer, &call.status, &call);
  }

  std::vector<size_t> Await(Clock::time_point end) override {
    void* tag = nullptr;
    bool is_ok = false;
    const auto deadline = std::chrono::system_clock::now() + (end - Clock::now());
    if (queue_.AsyncNext(&tag, &is_ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return {};
    const Call& call = *static_cast<Call*>(tag);
    Require(call.status.ok(), call.status.error_message());
    return {call.slot};
  }

 private:
  struct Call {
    explicit Call(size_t own) : slot(own) {}

    size_t slot;
    grpc::ClientContext context;
    grpc::ByteBuffer answer;
    grpc::Status status;
    std::unique_ptr<grpc::GenericClientAsyncResponseReader> reader;
  };

  grpc::CompletionQueue queue_;
  grpc::GenericStub stub_;
  std::vector<std::unique_ptr<Call>> calls_;
};

std::vector<std::string> ReadRequests(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<std::string> requests;
  for (uint32_t size = 0; file.read(reinterpret_cast<char*>(&size), sizeof(size));) {
    file.read(requests.emplace_back(size, '\0').data(), size);
  }
  return requests;
}

void Load(Transport& transport, const std::vector<std::string>& requests, size_t slots,
          Seconds duration, double rate) {
  std::deque<size_t> free(slots);
  std::ranges::generate(free, [next = size_t{0}]() mutable { return next++; });
  std::vector<Clock::time_point> due_of(slots);
  std::vector<float> latencies;
  const auto began = Clock::now();
  const auto after = [&](Seconds time) { return began + duration_cast<Clock::duration>(time); };
  const auto end = after(duration);
  for (size_t sent = 0;;) {
    const auto now = Clock::now();
    const auto due = rate > 0 ? after(Seconds(static_cast<double>(sent) / rate)) : now;
    if (due >= end && free.size() == slots) break;
    const bool can_send = due < end && !free.empty();
    if (can_send && due <= now) {
      due_of[free.front()] = due;
      transport.Send(free.front(), requests[sent++ % requests.size()]);
      free.pop_front();
      continue;
    }
    for (const size_t slot : transport.Await(can_send ? due : now + std::chrono::seconds(1))) {
      latencies.push_back(static_cast<float>(Seconds(Clock::now() - due_of[slot]).count()));
      free.push_back(slot);
    }
  }
  const Seconds took = Clock::now() - began;
  std::ranges::sort(latencies);
  std::cout << latencies.size() << " " << took.count() << " " << latencies[latencies.size() / 2]
            << " " << latencies[latencies.size() * 99 / 100] << "\n";
}

}  // namespace

int main(int count, char** words) try {
  Require(count > 6, "load http|grpc REQUESTS CONNECTIONS SECONDS RATE PORT...");
  const std::vector<std::string> given(words, words + count);
  // Or a request would go up to 50 µs after it is due.
  prctl(PR_SET_TIMERSLACK, 1);
  std::vector<uint16_t> ports;
  for (size_t i = 6; i < given.size(); ++i)
    ports.push_back(static_cast<uint16_t>(std::stoi(given[i])));
  const size_t slots = std::stoul(given[3]);
  std::unique_ptr<Transport> transport;
  if (given[1] == "grpc") {
    transport = std::make_unique<Grpc>(ports[0], slots);
  } else {
    transport = std::make_unique<Http>(ports, slots);
  }
  Load(*transport, ReadRequests(given[2]), slots, Seconds(std::stod(given[4])),
       std::stod(given[5]));
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
