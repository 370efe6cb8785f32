#include "server/service.h"

#include <algorithm>
#include <set>
#include <utility>

#include "model/loose_json.h"
#include "publish/warming.h"
#include "runtime/periodic.h"
#include "server/columns.h"
#include "server/disk_cache.h"

namespace featurewell::server {
namespace {

using std::chrono::milliseconds;
using Level = Log::Level;

std::string NameOf(const FeatureChoice& choice) {
  std::string name(1, choice.full_feature_names ? '1' : '0');
  AppendSized(name, choice.service);
  for (const std::string_view feature : choice.features) AppendSized(name, feature);
  return name;
}

Result<ReaderRequest> RequestOf(const FeatureChoice& choice) {
  constexpr size_t kMostFeatures = 10'000;
  if (choice.features.size() > kMostFeatures) {
    return Error(ErrorKind::kTooLarge, "A request may name 10,000 features. Use a service.");
  }
  ReaderRequest request{.features = {.full_feature_names = choice.full_feature_names},
                        .service = std::string(choice.service)};
  for (const std::string_view feature : choice.features) {
    const bool is_json =
        feature.starts_with('{') && LooseJson::Parse(feature, /*most_levels=*/2).ok();
    ARROW_ASSIGN_OR_RAISE(
        request.features.projections.emplace_back(),
        is_json ? FromJson<Projection>(Json::parse(feature)) : ParseReference(feature));
  }
  return request;
}

std::set<std::string> FallbacksOf(const OnlineResponse& response) {
  std::set<std::string> fallbacks;
  for (const Matches& matches : response.matches) fallbacks.insert(matches.fallback);
  fallbacks.erase("");
  return fallbacks;
}

}  // namespace

std::string FallbackHeader(const OnlineResponse& response) {
  std::string header;
  for (const std::string& name : FallbacksOf(response)) {
    header += (header.empty() ? "" : ",") + name;
  }
  return header;
}

void Call::Identify(std::string_view callers_id) {
  constexpr size_t kLongest = 128;
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  if (!callers_id.empty() && callers_id.size() <= kLongest &&
      std::ranges::all_of(callers_id, is_visible)) {
    id = callers_id;
  } else {
    id = ToHex(RandomId()) + ToHex(RandomId());
  }
}

int HttpStatusOf(const Status& status) {
  using enum ErrorKind;
  if (status.ok()) return 200;
  if (status.IsCancelled() || status.IsOutOfMemory()) return 503;
  switch (KindOf(status).value_or(kServer)) {
    case kArgument:
      return status.IsTypeError() ? 422 : 400;
    case kDefinition:
      return status.IsNotImplemented() ? 501 : 400;
    case kSchema:
    case kData:
    case kNameCollision:
    case kEntityKeysMissing:
      return 400;
    case kUnauthenticated:
      return 401;
    case kForbidden:
      return 403;
    case kEntityNotFound:
    case kViewNotFound:
    case kFeatureNotFound:
    case kServiceNotFound:
    case kRequestFieldsMissing:
      return 404;
    case kNotPublished:
    case kPublishStopped:
      return 409;
    case kTooLarge:
      return 413;
    case kPushSourceNotFound:
      return 422;
    case kStore:
    case kRegistry:
    case kOverloaded:
      return 503;
    default:
      return status.IsIOError() && KindOf(status) == kServer ? 503 : 500;
  }
}

Service::Service(const FeatureStore& store, Options options, Transformer transformer,
                 std::shared_ptr<const BucketCache> cache, std::unique_ptr<Access> access)
    : store_(&store),
      options_(std::move(options)),
      transformer_(std::move(transformer)),
      cache_(std::move(cache)),
      access_(std::move(access)),
      metrics_(store.serving().project(), cache_),
      feature_log_(store.config().repo_folder, std::chrono::seconds(options_.log_flush_seconds),
                   metrics_, log_) {}

Service::~Service() { Cancel({}); }

Result<std::unique_ptr<Service>> Service::Start(const FeatureStore& store, Options options,
                                                Transformer transformer) {
  if (store.serving().remote() != nullptr) {
    return Error(ErrorKind::kConfig, "online_store has the type 'remote', which is for a client. ",
                 "Give the server a configuration that names the stores themselves.");
  }
  ARROW_RETURN_NOT_OK(PrepareForThreads());
  ARROW_ASSIGN_OR_RAISE(auto access, Access::Make(store, options));
  std::shared_ptr<const BucketCache::Disk> disk;
  if (!options.disk_cache.empty()) {
    ARROW_ASSIGN_OR_RAISE(disk, OpenDiskCache(options.disk_cache, options.disk_cache_bytes));
  }
  const auto cache = options.cache_bytes > 0 || disk
                         ? std::make_shared<const BucketCache>(options.cache_bytes, disk)
                         : nullptr;
  std::unique_ptr<Service> service(
      new Service(store, std::move(options), std::move(transformer), cache, std::move(access)));
  Service* self = service.get();
  ARROW_RETURN_NOT_OK(self->RefreshDefinitions());
  // Each that may wait on the network has a thread of its own.
  self->Repeat(milliseconds(250), "registry_failed",
               [self] { return self->RefreshDefinitions() & self->access_->RefreshTokens(); });
  self->Repeat(milliseconds(1000), "oidc_failed", [self] { return self->access_->RefreshKeys(); });
  self->chores_.push_back(Periodically(milliseconds(1000), [self] { self->log_.Flush(); }));
  if (!cache) return service;
  const auto warmer = std::make_shared<CacheWarmer>(store.serving().project(), cache);
  self->Repeat(CacheWarmer::kInterval, "warming_failed", [self, warmer]() -> Status {
    // Unlike any request's, so that it has breakers of its own.
    const StorePatience patience(milliseconds(2001));
    ARROW_ASSIGN_OR_RAISE(const int64_t keys, warmer->Refresh());
    self->metrics_.warmed_keys.Increment(static_cast<double>(keys));
    if (keys > 0) Log::Write(Level::kInfo, "warmed", {{"keys", keys}});
    return Status::OK();
  });
  return service;
}

void Service::Repeat(milliseconds interval, std::string_view failure,
                     std::function<Status()> work) {
  chores_.push_back(
      Periodically(interval, [failure, each = std::move(work), last = std::string()]() mutable {
        const Status outcome = Catching(each);
        if (!outcome.ok() && outcome.message() != last) {
          Log::Write(Level::kWarning, failure, {{"error", outcome.message()}});
        }
        last = outcome.message();
      }));
}

Status Service::RefreshDefinitions() {
  const auto refresh = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const int64_t revision, store_->registry().LastRevision());
    if (revision == registry_revision_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto stored, store_->registry().List(kServices));
    std::vector<FeatureService> services;
    for (const Json& json : stored) {
      ARROW_ASSIGN_OR_RAISE(services.emplace_back(), FromJson<FeatureService>(json));
    }
    feature_log_.Configure(services);
    Log::Write(Level::kInfo, "definitions", {{"revision", registry_revision_ = revision}});
    return Status::OK();
  };
  const Status outcome = refresh();
  const std::scoped_lock lock(mutex_);
  return registry_failure_ = outcome;
}

Status Service::Health() const {
  if (is_stopping_) return Error(ErrorKind::kOverloaded, "The server is stopping. Try another.");
  const std::scoped_lock lock(mutex_);
  if (registry_failure_.ok()) return Status::OK();
  return Error(ErrorKind::kRegistry, "The registry cannot be read. See the server's log.");
}

Status Service::Admit(Call& call, const std::function<Status()>& work) {
  const int in_flight = ++in_flight_;
  metrics_.in_flight.Increment();
  // A slow store shows as requests in flight. A lack of cores shows as a wait before that.
  const int64_t waited = call.waited.count();
  call.is_overloaded = in_flight > options_.essential_above || waited > options_.essential_after_ms;
  Status outcome =
      in_flight <= options_.shed_above && waited <= options_.shed_after_ms
          ? Catching(work)
          : Error(ErrorKind::kOverloaded, "The server is overloaded. Try again, or add servers.");
  metrics_.in_flight.Decrement();
  --in_flight_;
  return outcome;
}

void Service::Conclude(const Call& call, int http_status, const Status& outcome) {
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - call.began;
  metrics_.CountRequest(call.route, http_status, took.count());
  const bool is_notable = http_status >= 500 || http_status == 401 || http_status == 403;
  if (!is_notable && !options_.logs_access) return;
  Json fields{{"route", call.route}, {"status", http_status}};
  if (!outcome.ok()) fields["error"] = outcome.message();
  if (is_notable) {
    log_.Tally(http_status >= 500 ? Level::kError : Level::kWarning, "failed", fields, call.id);
  }
  if (!options_.logs_access) return;
  fields.update({{"request_id", call.id}, {"user", call.user}, {"seconds", took.count()}});
  Log::Write(Level::kInfo, "request", fields);
}

Result<ResponsePtr> Service::WithReader(
    const FeatureChoice& choice,
    const std::function<Result<OnlineResponse>(const OnlineReader&)>& read) {
  constexpr size_t kMostReaders = 1024;
  std::string name = NameOf(choice);
  std::unique_lock lock(mutex_);
  const auto known = readers_.find(name);
  const bool is_new = known == readers_.end();
  ReaderPtr reader = is_new ? nullptr : known->second;
  lock.unlock();
  if (is_new) {
    ARROW_ASSIGN_OR_RAISE(ReaderRequest request, RequestOf(choice));
    request.deadline = milliseconds(options_.store_deadline_ms);
    reader = std::make_shared<const OnlineReader>(store_->serving().project(), std::move(request),
                                                  transformer_, cache_);
  }
  Result<OnlineResponse> response = read(*reader);
  if (response.status().IsNotImplemented() && !choice.service.empty()) {
    return About("Feature service", choice.service, ErrorKind::kDefinition, response.status());
  }
  ARROW_RETURN_NOT_OK(response);
  if (is_new) {
    lock.lock();
    if (readers_.size() == kMostReaders) readers_.erase(readers_.begin());
    readers_.emplace(std::move(name), std::move(reader));
  }
  return std::make_shared<const OnlineResponse>(*std::move(response));
}

void Service::NoteDegraded(const Call& call, std::string_view service,
                           const OnlineResponse& response) {
  const std::set<std::string> fallbacks = FallbacksOf(response);
  for (const std::string& name : fallbacks) metrics_.CountDegraded(std::string(service), name);
  Json fields{{"service", service}, {"fallbacks", fallbacks}};
  if (!response.store_failure.ok()) fields["error"] = response.store_failure.message();
  log_.Tally(Level::kWarning, "degraded", fields, call.id);
}

Result<ResponsePtr> Service::Read(const Call& call, const FeatureChoice& choice,
                                  const EntityRows& rows) {
  ARROW_RETURN_NOT_OK(CheckSize(rows, options_.most_rows));
  ARROW_ASSIGN_OR_RAISE(ResponsePtr response, WithReader(choice, [&](const OnlineReader& reader) {
                          return reader.Read(rows, {.is_overloaded = call.is_overloaded});
                        }));
  metrics_.CountAnswer(*response);
  if (response->is_degraded()) NoteDegraded(call, choice.service, *response);
  if (!choice.service.empty()) feature_log_.Offer(choice.service, call.id, response);
  return response;
}

Result<ResponsePtr> Service::Search(const FeatureChoice& choice, const VectorQuery& query) {
  ARROW_RETURN_NOT_OK(CheckRows(query.top_k, options_.most_rows));
  return WithReader(choice, [&](const OnlineReader& reader) {
    return store_->serving().search().Find(reader, query);
  });
}

Result<Outcome> Service::Make(const Call& call, const Change& change) {
  Execution execution({}, [this](std::string_view, double) { return !is_cancelled_; });
  ARROW_ASSIGN_OR_RAISE(
      Outcome outcome,
      change(store_->serving(), {{.transformer = transformer_}, execution, call.user}));
  for (const std::string& warning : outcome.run.warnings) {
    log_.Tally(Level::kWarning, "run_warning", {{"warning", warning}}, call.id);
  }
  return outcome;
}

Result<Outcome> Service::Push(const Call& call, PushRequest push, const EntityRows& rows) {
  ARROW_ASSIGN_OR_RAISE(push.rows, AsTable(rows, options_.most_rows));
  return Make(call, [&](const Serving& serving, const Serving::Caller& caller) {
    return serving.Push(push, caller);
  });
}

Status Service::MakeInBackground(const Call& call, Change change) {
  const std::scoped_lock lock(mutex_);
  if (background_.valid() && background_.wait_for(milliseconds(0)) != std::future_status::ready) {
    return Error(ErrorKind::kPublishStopped, "The server is still materializing for an earlier ",
                 "request. Try again once /v1/runs shows that it has ended.");
  }
  background_ = std::async(std::launch::async, [this, call, own = std::move(change)] {
    const Status outcome = Catching([&] { return Make(call, own); }).status();
    if (!outcome.ok()) log_.Tally(Level::kError, "failed", {{"error", outcome.message()}}, call.id);
  });
  return Status::OK();
}

void Service::Cancel(std::chrono::steady_clock::time_point end) {
  std::unique_lock lock(mutex_);
  const std::shared_future<void> background = background_;
  lock.unlock();
  if (background.valid()) background.wait_until(end);
  is_cancelled_ = true;
  if (background.valid()) background.wait();
}

}  // namespace featurewell::server
