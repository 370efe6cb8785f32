#include "server/metrics.h"

#include <algorithm>
#include <ranges>

#include <prometheus/text_serializer.h>

namespace featurewell::server {
namespace {

const std::string kPrefix = "featurewell_";

void RaiseTo(prometheus::Counter& counter, int64_t total) {
  counter.Increment(static_cast<double>(total) - counter.Value());
}

}  // namespace

Metrics::Metrics(ProjectPtr project, std::shared_ptr<const BucketCache> cache)
    : in_flight(Gauges("requests_in_flight", "Requests that are being answered.").Add({})),
      connections(Gauges("connections", "Open HTTP connections.").Add({})),
      warmed_keys(Counters("cache_warmed_keys", "Hot ids that were read into the cache.").Add({})),
      logged_rows(Counters("logged_rows", "Rows written to feature logs.").Add({})),
      unlogged_rows(Counters("unlogged_rows", "Sampled rows that could not be logged.").Add({})),
      project_(std::move(project)),
      cache_(std::move(cache)),
      degraded_(Counters("degraded_answers", "Answers for which a fallback stood in.")) {}

prometheus::Family<prometheus::Counter>& Metrics::Counters(const std::string& name,
                                                           const char* help) {
  return prometheus::BuildCounter().Name(kPrefix + name + "_total").Help(help).Register(registry_);
}

prometheus::Family<prometheus::Gauge>& Metrics::Gauges(const std::string& name, const char* help) {
  return prometheus::BuildGauge().Name(kPrefix + name).Help(help).Register(registry_);
}

void Metrics::CountRequest(std::string_view route, int status, double seconds) {
  std::unique_lock lock(mutex_);
  OfRoute& known = routes_[{route, status}];
  if (known.requests == nullptr) {
    const prometheus::Histogram::BucketBoundaries edges{
        0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5};
    known.requests = &Counters("requests", "Requests, by their HTTP status or its like.")
                          .Add({{"route", std::string(route)}, {"status", std::to_string(status)}});
    known.seconds = &prometheus::BuildHistogram()
                         .Name(kPrefix + "request_seconds")
                         .Help("From a request's first byte until its answer is ready.")
                         .Register(registry_)
                         .Add({{"route", std::string(route)}}, edges);
  }
  lock.unlock();
  known.requests->Increment();
  known.seconds->Observe(seconds);
}

void Metrics::CountAnswer(const OnlineResponse& response) {
  const std::scoped_lock lock(mutex_);
  OfView* view = nullptr;
  for (size_t i = 0; i < response.size(); ++i) {
    const OnlineResponse::Column& column = response.column(i);
    if (column.steps.empty()) continue;
    if (view == nullptr || column.view != response.column(i - 1).view) view = &views_[column.view];
    const int64_t nulls = response.arrays[column.before_default]->null_count();
    view->values += response.rows;
    view->nulls += nulls;
    view->defaults += nulls - response.values(i)->null_count();
    const Matches& matches = response.matches[column.steps.front()];
    if (matches.version != 0 && matches.version != view->version) {
      view->version = matches.version;
      view->newest_seconds = 0;
    }
    view->newest_seconds = std::max(view->newest_seconds, matches.newest_seconds);
  }
}

void Metrics::CountDegraded(const std::string& service, const std::string& fallback) {
  degraded_.Add({{"service", service}, {"fallback", fallback}}).Increment();
}

void Metrics::NoteViews() {
  const int64_t now = NowMicros() / 1'000'000;
  for (const auto& [name, view] : views_) {
    const prometheus::Labels labels{{"view", name}};
    RaiseTo(Counters("view_values", "Values that were served.").Add(labels), view.values);
    RaiseTo(Counters("view_null_values", "Those that were null, before any default.").Add(labels),
            view.nulls);
    RaiseTo(Counters("view_default_values", "Those that a default filled.").Add(labels),
            view.defaults);
    if (view.version != 0) {
      Gauges("view_version", "The version that was last served.")
          .Add(labels)
          .Set(static_cast<double>(view.version));
    }
    if (view.newest_seconds == 0) continue;
    Gauges("view_freshness_seconds", "The age of the newest event that is known to be served.")
        .Add(labels)
        .Set(static_cast<double>(now - view.newest_seconds));
  }
}

void Metrics::NoteStores() {
  for (const auto& store : std::views::values(project_->stores())) {
    if (!store) continue;
    Gauges("store_breaker_open", "1 while a failing store is being spared.")
        .Add({{"store", store->name()}})
        .Set(store->is_breaker_open() ? 1 : 0);
  }
  if (!cache_) return;
  const BucketCache::Counts counts = cache_->counts();
  auto& lookups = Counters("cache_lookups", "Lookups of published rows, by what answered them.");
  RaiseTo(lookups.Add({{"tier", "memory"}}), counts.hits);
  RaiseTo(lookups.Add({{"tier", "disk"}}), counts.disk_hits);
  RaiseTo(lookups.Add({{"tier", "collapsed"}}), counts.collapsed);
  RaiseTo(lookups.Add({{"tier", "store"}}), counts.misses - counts.disk_hits - counts.collapsed);
  Gauges("cache_bytes", "What the cache in memory holds.")
      .Add({})
      .Set(static_cast<double>(counts.bytes));
}

std::string Metrics::Scrape() {
  {
    const std::scoped_lock lock(mutex_);
    NoteViews();
    NoteStores();
  }
  return prometheus::TextSerializer().Serialize(registry_.Collect());
}

}  // namespace featurewell::server
