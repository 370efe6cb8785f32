#include "stream/metrics.h"

#include <algorithm>
#include <array>
#include <vector>

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/text_serializer.h>

#include "clients/http.h"
#include "model/time.h"
#include "runtime/deadline.h"

namespace featurewell::stream {
namespace {

struct Kind {
  const char* name;
  const char* help;
};

constexpr std::array<Kind, 7> kCounters{{
    {"messages_total", "Messages that were read for the first time."},
    {"archived_total", "Events that were archived."},
    {"repeats_total", "Events that a view's published batch had already."},
    {"dead_letters_total", "Messages that were not taken, by the reason."},
    {"null_keys_total", "Events that one view left out for a null key, and another took."},
    {"written_total", "Events that a pipeline gave its sink, with any that it gave again."},
    {"unfit_total", "Archived events or their keys' documents that a sink could not take."},
}};
constexpr std::array<Kind, 4> kGauges{{
    {"lag_messages", "Messages of a partition that are not archived yet."},
    {"watermark_seconds", "A partition's watermark, since the epoch."},
    {"pipeline_lag_messages",
     "Messages of this worker's partitions that a sink does not have yet."},
    {"pipeline_up", "Zero while a pipeline is failing."},
}};
constexpr std::array<Kind, 2> kHistograms{{
    {"lateness_seconds", "How far behind its watermark an event was, of those that were."},
    {"delay_seconds", "From an event's time until a sink had it."},
}};
constexpr std::array kEdgeSeconds{0.01, 0.025, 0.05,  0.1,    0.25,    1.0,
                                  5.0,  30.0,  300.0, 3600.0, 21600.0, 86400.0};

auto& FamilyOf(auto builder, const auto& kinds, auto which, prometheus::Registry& registry) {
  const Kind& kind = kinds.at(static_cast<size_t>(which));
  return builder.Name(Concat("featurewell_stream_", kind.name)).Help(kind.help).Register(registry);
}

}  // namespace

void Metrics::Add(Counter counter, const StringMap& labels, int64_t count) {
  FamilyOf(prometheus::BuildCounter(), kCounters, counter, registry_)
      .Add(labels)
      .Increment(static_cast<double>(count));
}

void Metrics::Set(Gauge gauge, const StringMap& labels, double value) {
  FamilyOf(prometheus::BuildGauge(), kGauges, gauge, registry_).Add(labels).Set(value);
}

void Metrics::Remove(Gauge gauge, const StringMap& labels) {
  auto& family = FamilyOf(prometheus::BuildGauge(), kGauges, gauge, registry_);
  family.Remove(&family.Add(labels));
}

void Metrics::Observe(Histogram histogram, const StringMap& labels,
                      std::span<const int64_t> nanos) {
  std::vector<double> counts(kEdgeSeconds.size() + 1);
  double sum = 0;
  for (const int64_t each : nanos) {
    const double seconds = static_cast<double>(each) / kNanosPerSecond;
    ++counts[static_cast<size_t>(std::ranges::lower_bound(kEdgeSeconds, seconds) -
                                 kEdgeSeconds.begin())];
    sum += seconds;
  }
  FamilyOf(prometheus::BuildHistogram(), kHistograms, histogram, registry_)
      .Add(labels, std::vector(kEdgeSeconds.begin(), kEdgeSeconds.end()))
      .ObserveMultiple(counts, sum);
}

Status Metrics::Answer(Socket& socket) const {
  const Deadline deadline(std::chrono::seconds(2));
  http::Connection connection(socket, http::Connection::Side::kServer);
  ARROW_ASSIGN_OR_RAISE(const http::Message request, connection.ReadHead(0));
  const bool is_known = request.method == "GET" && request.target == "/metrics";
  return connection.Write(
      {.status = is_known ? 200 : 404,
       .headers = {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}},
       .body = is_known ? prometheus::TextSerializer().Serialize(registry_.Collect()) : "",
       .keeps_alive = false});
}

Result<uint16_t> Metrics::Serve(const std::string& host, uint16_t port) {
  ARROW_ASSIGN_OR_RAISE(listener_, Listener::Open(host, port, {}));
  server_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      std::ignore = Catching([&]() -> Status {
        ARROW_ASSIGN_OR_RAISE(const auto socket, listener_->Accept(std::chrono::milliseconds(100)));
        return socket ? Answer(*socket) : Status::OK();
      });
    }
  });
  return listener_->port();
}

}  // namespace featurewell::stream
