#include "api/remote_server.h"

#include <utility>

#include <arrow/table.h>
#include <arrow/util/uri.h>

#include "api/arrow_messages.h"
#include "runtime/deadline.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

Json TimeJson(std::optional<Nanos> time) {
  const bool is_set = time && *time != kForever && *time != -kForever;
  return is_set ? Json(FormatInstant(*time)) : Json();
}

Json FeaturesJson(const ReaderRequest& request, std::optional<int64_t> now_us) {
  Json json{{"full_feature_names", request.features.full_feature_names}};
  if (now_us) json["now"] = TimeJson(ToNanos(*now_us, TimeUnit::MICRO));
  if (!request.service.empty()) {
    json["feature_service"] = request.service;
    return json;
  }
  Json& features = json["features"] = Json::array();
  for (const Projection& each : request.features.projections) {
    const bool is_plain =
        each.features.size() == 1 && each.alias.empty() && each.join_key_map.empty();
    features.push_back(is_plain ? Json(each.view + ":" + each.features[0]) : ToJson(each));
  }
  return json;
}

Result<http::Message> WithColumns(std::string path, const Json& request, const EntityRows& rows) {
  ARROW_ASSIGN_OR_RAISE(std::string body, EncodeRequest(request, rows));
  return http::Message{.method = "POST",
                       .target = std::move(path),
                       .headers = {{"content-type", std::string(kArrowStream)}},
                       .body = std::move(body)};
}

Result<http::Message> WithTable(std::string path, const Json& request, const arrow::Table& table) {
  ARROW_ASSIGN_OR_RAISE(const auto batch, table.CombineChunksToBatch());
  return WithColumns(std::move(path), request,
                     {table.ColumnNames(), batch->columns(), table.num_rows()});
}

/// On a connection of its own, so that it never goes twice.
http::Message Once(std::string path, const Json& request) {
  return {.method = "POST", .target = std::move(path), .body = Dump(request), .keeps_alive = false};
}

Status FailureOf(const http::Message& response) {
  const bool is_unavailable = response.status == 429 || (response.status > 501);
  const Json json = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  const Json error = json.is_object() ? json.value("error", Json()) : Json();
  const bool is_ours = error.is_object() && error.contains("class") && error.contains("message");
  const std::string message =
      is_ours ? error["message"].get<std::string>()
              : Concat("The feature server answered with the status ", response.status, " and ",
                       Quote(response.body), ". Check that online_store names a featurewell one.");
  const auto kind = is_ours ? KindOfErrorClass(error["class"].get<std::string>()) : std::nullopt;
  return WithKind(is_unavailable ? Status::IOError(message) : Status::Invalid(message),
                  kind.value_or(is_ours ? ErrorKind::kServer : ErrorKind::kStore));
}

}  // namespace

RemoteServer::RemoteServer(std::string url, const TlsSettings& tls,
                           std::chrono::milliseconds timeout, AuthSettings auth)
    : url_(std::move(url)),
      timeout_(timeout),
      client_({.tls = tls, .timeout = std::chrono::days(1)}),
      credentials_(std::move(auth)) {
  while (url_.ends_with('/')) url_.pop_back();
}

Result<std::string> RemoteServer::Send(http::Message request) const {
  ARROW_ASSIGN_OR_RAISE(const std::string token, credentials_.Token());
  if (!token.empty()) request.headers.emplace_back("authorization", "Bearer " + token);
  request.target.insert(0, url_);
  Result<http::Message> response = client_.Send(std::move(request));
  if (!response.ok()) {
    return WithKind(response.status().WithMessage(response.status().message(),
                                                  " Check that the feature server is running."),
                    ErrorKind::kStore);
  }
  if (response->status != 200) return FailureOf(*response);
  return std::move(response->body);
}

Result<OnlineResponse> RemoteServer::Answer(const std::string& path, Json request,
                                            const EntityRows& rows) const {
  request["include_statuses"] = true;
  ARROW_ASSIGN_OR_RAISE(http::Message message, WithColumns(path, request, rows));
  message.headers.emplace_back("accept", kArrowStream);
  ARROW_ASSIGN_OR_RAISE(std::string body, Send(std::move(message)));
  return InContext(DecodeAnswer(std::move(body)), ErrorKind::kStore,
                   "The feature server's answer cannot be read");
}

Result<OnlineResponse> RemoteServer::Read(const ReaderRequest& request,
                                          const EntityRows& rows) const {
  using std::chrono::milliseconds;
  const FeatureRequest& features = request.features;
  const auto read = [&](milliseconds patience) {
    const Deadline deadline(patience);
    return Answer("/v1/features", FeaturesJson(request, rows.now_us), rows);
  };
  if (std::ranges::count(features.fallback, kDefaultsFallback) == 0) return read(timeout_);
  // The server may wait out each store in turn before it answers.
  const milliseconds patience = std::min(
      timeout_, PatienceOf(features, {}) * (std::ssize(features.fallback) + 1) + milliseconds(500));
  std::unique_lock lock(shared_->mutex);
  ARROW_RETURN_NOT_OK(shared_->breaker.Admit(Breaker::Clock::now(), patience));
  lock.unlock();
  Result<OnlineResponse> response = read(patience);
  lock.lock();
  shared_->breaker.Record(response.status(), Breaker::Clock::now());
  return response;
}

Result<OnlineResponse> RemoteServer::Search(const ReaderRequest& request,
                                            const VectorQuery& query) const {
  Json json = FeaturesJson(request, query.now_us);
  json.update({{"query", query.vector}, {"top_k", query.top_k}, {"distance_metric", query.metric}});
  const Deadline deadline(timeout_);
  return Answer("/v1/search", std::move(json), {});
}

Result<Json> RemoteServer::Exchange(http::Message request) const {
  ARROW_ASSIGN_OR_RAISE(const std::string body, Send(std::move(request)));
  return Catching([&]() -> Result<Json> { return Json::parse(body); });
}

Result<Outcome> RemoteServer::Change(http::Message request) const {
  ARROW_ASSIGN_OR_RAISE(const Json json, Exchange(std::move(request)));
  return Outcome{RunFromJson(json.at("run")), VersionsFromJson(json.at("versions"))};
}

Result<Outcome> RemoteServer::Publish(const std::vector<Subject>& subjects,
                                      const PublishRequest& request) const {
  return Change(Once("/v1/publish", {{"names", NamesOf(subjects)},
                                     {"mode", kPublishModes.at(static_cast<size_t>(request.mode))},
                                     {"as_of", TimeJson(request.as_of)},
                                     {"start_ts", TimeJson(request.times.first)},
                                     {"end_ts", TimeJson(request.times.last)},
                                     {"partition", request.partition},
                                     {"force", request.force},
                                     {"disable_event_timestamp", request.restamps}}));
}

Result<Outcome> RemoteServer::RollBack(const Subject& subject, std::optional<int64_t> to) const {
  return Change(Once("/v1/rollback", {{"name", subject.name}, {"to", to ? Json(*to) : Json()}}));
}

Result<Outcome> RemoteServer::Push(const PushRequest& request) const {
  const char* one_side = request.to_online ? "online" : "offline";
  const Json json{{request.view.empty() ? "push_source_name" : "feature_view_name",
                   request.push_source + request.view},
                  {"to", request.to_online && request.to_offline ? "online_and_offline" : one_side},
                  {"transform_on_write", request.transforms}};
  ARROW_ASSIGN_OR_RAISE(http::Message message, WithTable("/v1/push", json, *request.rows));
  // A caller who gives no key can still send a batch again after a failure.
  const uint64_t content = HashBytes(message.body, HashBytes(request.idempotency_key));
  std::unique_lock lock(shared_->mutex);
  const auto earlier = shared_->unfinished.extract(content);
  lock.unlock();
  std::string key = arrow::util::UriEscape(request.idempotency_key);
  if (key.empty()) key = earlier.empty() ? ToHex(RandomId()) : earlier.mapped();
  message.headers.emplace_back("idempotency-key", key);
  const Deadline deadline(timeout_);
  Result<Outcome> outcome = Change(std::move(message));
  lock.lock();
  if (!outcome.ok() && (outcome.status().IsIOError() || !earlier.empty())) {
    shared_->unfinished.emplace(content, key);
  }
  return outcome;
}

Result<Outcome> RemoteServer::Delete(const std::string& view, const TablePtr& keys) const {
  ARROW_ASSIGN_OR_RAISE(http::Message message,
                        WithTable("/v1/delete", {{"feature_view_name", view}}, *keys));
  const Deadline deadline(timeout_);
  return Change(std::move(message));
}

Result<std::vector<VersionInfo>> RemoteServer::Versions(const Subject& subject) const {
  const Deadline deadline(timeout_);
  ARROW_ASSIGN_OR_RAISE(
      const Json json,
      Exchange({"GET", "/v1/versions?name=" + arrow::util::UriEscape(subject.name)}));
  return VersionsFromJson(json.at("versions"));
}

Result<std::vector<Run>> RemoteServer::Runs(int64_t limit) const {
  const Deadline deadline(timeout_);
  ARROW_ASSIGN_OR_RAISE(const Json json, Exchange({"GET", Concat("/v1/runs?limit=", limit)}));
  std::vector<Run> runs;
  for (const Json& run : json.at("runs")) runs.push_back(RunFromJson(run));
  return runs;
}

}  // namespace featurewell
