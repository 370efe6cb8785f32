#include "server/routes.h"

#include <algorithm>
#include <utility>

#include <arrow/util/string.h>
#include <arrow/util/uri.h>

#include "api/arrow_messages.h"
#include "server/json_answer.h"

namespace featurewell::server {
namespace {

using Mode = PublishRequest::Mode;
using Caller = Serving::Caller;

Status Give(Exchange& exchange, std::string body, std::string_view type = "application/json") {
  exchange.response.body = std::move(body);
  exchange.response.headers.emplace_back("content-type", type);
  return Status::OK();
}

Status GiveOutcome(Exchange& exchange, const Result<Outcome>& outcome) {
  ARROW_RETURN_NOT_OK(outcome);
  return Give(exchange, Dump(ToJson(*outcome)));
}

Status GiveFeatures(Exchange& exchange, const Result<ResponsePtr>& outcome) {
  ARROW_RETURN_NOT_OK(outcome);
  const OnlineResponse& response = **outcome;
  if (response.is_degraded()) {
    exchange.response.headers.emplace_back("featurewell-degraded", FallbackHeader(response));
  }
  const bool is_arrow = exchange.request.Header("accept").find(kArrowStream) != std::string::npos;
  ARROW_ASSIGN_OR_RAISE(
      std::string body,
      is_arrow ? EncodeAnswer(response, exchange.body.Flag("include_statuses"))
               : JsonAnswer(response, exchange.body.Flag("include_feature_view_version_metadata")));
  return Give(exchange, std::move(body), is_arrow ? kArrowStream : "application/json");
}

FeatureChoice ChoiceOf(RequestBody& body) {
  // As in Feast, a service wins.
  const std::string_view service = body.Text("feature_service");
  return {service, service.empty() ? body.Texts("features") : std::vector<std::string_view>(),
          body.Flag("full_feature_names")};
}

Result<std::optional<int64_t>> NowOf(const RequestBody& body) {
  ARROW_ASSIGN_OR_RAISE(const std::optional<Nanos> now, body.Time("now"));
  return now ? std::optional(ClampToInt64(FloorDivideNanos(*now, kNanosPerMicro))) : std::nullopt;
}

Status GetFeatures(Exchange& exchange) {
  ARROW_ASSIGN_OR_RAISE(EntityRows rows, exchange.body.Columns("entities"));
  ARROW_ASSIGN_OR_RAISE(rows.now_us, NowOf(exchange.body));
  return GiveFeatures(exchange,
                      exchange.service.Read(exchange.call, ChoiceOf(exchange.body), rows));
}

Status Search(Exchange& exchange) {
  RequestBody& body = exchange.body;
  if (!body.Has("query") || body.Has("query_string") || body.Has("filters")) {
    return Error(ErrorKind::kArgument,
                 "Search is by vector alone. Give query, and no query_string ",
                 "or filters; to filter, ask for a larger top_k and filter the result.");
  }
  VectorQuery query{body.Numbers("query"), body.Integer("top_k").value_or(0),
                    std::string(body.Text("distance_metric"))};
  ARROW_ASSIGN_OR_RAISE(query.now_us, NowOf(body));
  return GiveFeatures(exchange, exchange.service.Search(ChoiceOf(body), query));
}

/// Feast's client gives these two columns fixed names, whatever the source calls them.
void RenameFeastTimes(const Source& source, std::vector<std::string>& names) {
  for (const auto& [fixed, own] : {std::pair{"event_timestamp", &source.timestamp_field},
                                   std::pair{"created", &source.created_timestamp_column}}) {
    const auto is_own = [&, own = own](const std::string& name) {
      const auto mapped = source.field_mapping.find(name);
      return name == *own || (mapped != source.field_mapping.end() && mapped->second == *own);
    };
    if (!own->empty() && std::ranges::none_of(names, is_own)) {
      std::ranges::replace(names, fixed, *own);
    }
  }
}

Result<Outcome> Write(Exchange& exchange, bool is_from_feast) {
  RequestBody& body = exchange.body;
  const OnlineProject& project = *exchange.service.store().serving().project();
  PushRequest push{
      .push_source = std::string(body.Text("push_source_name")),
      .view = std::string(body.Text("feature_view_name")),
      .transforms = body.Flag("transform_on_write", true),
      .idempotency_key = arrow::util::UriUnescape(exchange.request.Header("idempotency-key"))};
  if (push.push_source.empty() == push.view.empty()) {
    return Error(ErrorKind::kArgument, "Give either push_source_name or feature_view_name.");
  }
  ARROW_RETURN_NOT_OK(SetDestination(body.Text("to"), push));
  ARROW_ASSIGN_OR_RAISE(const DeclaredTypes declared, TypesFor(project, push));
  ARROW_ASSIGN_OR_RAISE(EntityRows rows, body.Columns("df", &declared));
  if (is_from_feast && !push.view.empty()) {
    ARROW_ASSIGN_OR_RAISE(const FeatureView view, project.FindView(push.view));
    RenameFeastTimes(view.source, rows.names);
  }
  return exchange.service.Push(exchange.call, std::move(push), rows);
}

Status Delete(Exchange& exchange) {
  const PushRequest of{.view = std::string(exchange.body.Text("feature_view_name"))};
  Service& service = exchange.service;
  ARROW_ASSIGN_OR_RAISE(const auto declared, TypesFor(*service.store().serving().project(), of));
  ARROW_ASSIGN_OR_RAISE(const EntityRows rows, exchange.body.Columns("keys", &declared));
  ARROW_ASSIGN_OR_RAISE(const TablePtr keys, AsTable(rows, service.options().most_rows));
  return GiveOutcome(exchange,
                     service.Make(exchange.call, [&](const Serving& serving, const Caller& caller) {
                       return serving.Delete(of.view, keys, caller);
                     }));
}

/// With `?async=true` it answers at once. Otherwise `give` does, once the work is done.
Status Load(Exchange& exchange, Mode mode, std::string_view list,
            Status (*give)(Exchange&, const Result<Outcome>&)) {
  RequestBody& body = exchange.body;
  PublishRequest request{.mode = mode,
                         .partition = body.TextsByName("partition"),
                         .force = body.Flag("force"),
                         .restamps = body.Flag("disable_event_timestamp")};
  ARROW_ASSIGN_OR_RAISE(request.as_of, body.Time("as_of"));
  ARROW_ASSIGN_OR_RAISE(const auto start, body.Time("start_ts"));
  ARROW_ASSIGN_OR_RAISE(const auto end, body.Time("end_ts"));
  if (!request.restamps) request.times = {start.value_or(-kForever), end.value_or(kForever)};
  if (body.Has("version")) {
    return Error(ErrorKind::kArgument, "Rows go to the active version. Leave 'version' out.");
  }
  std::vector<Subject> subjects;
  for (const std::string_view name : body.Texts(list)) subjects.push_back({std::string(name)});
  if (list == "feature_views" && body.Has(list) && subjects.empty()) {
    return give(exchange, Outcome());
  }
  const auto load = [subjects, request](const Serving& serving, const Caller& caller) {
    return serving.Publish(subjects, request, caller);
  };
  if (arrow::internal::AsciiToLower(QueryValue(exchange.request.target, "async").value_or("")) !=
      "true") {
    return give(exchange, exchange.service.Make(exchange.call, load));
  }
  ARROW_ASSIGN_OR_RAISE(const auto views, exchange.service.store().serving().ViewsOf(subjects));
  ARROW_RETURN_NOT_OK(exchange.service.MakeInBackground(exchange.call, load));
  exchange.response.status = 202;
  return Give(exchange, Dump({{"status", "accepted"}, {"feature_views", NamesOf(views)}}));
}

Status GiveNull(Exchange& exchange, const Result<Outcome>& outcome) {
  ARROW_RETURN_NOT_OK(outcome);
  return Give(exchange, "null");
}

Status Materialize(Exchange& exchange) {
  const RequestBody& body = exchange.body;
  if ((body.Has("start_ts") && body.Has("end_ts")) || body.Flag("disable_event_timestamp")) {
    return Load(exchange, Mode::kMaterialize, "feature_views", GiveNull);
  }
  return Error(ErrorKind::kArgument, "Give start_ts and end_ts, or disable_event_timestamp.");
}

Status Publish(Exchange& exchange) {
  const std::string_view name = exchange.body.Has("mode") ? exchange.body.Text("mode") : "publish";
  const auto* mode = std::ranges::find(kPublishModes, name);
  if (mode != kPublishModes.end()) {
    return Load(exchange, static_cast<Mode>(mode - kPublishModes.begin()), "names", GiveOutcome);
  }
  return Error(ErrorKind::kArgument, "'mode' is ", Quote(name),
               ". Use publish, materialize or materialize_incremental.");
}

Status RollBack(Exchange& exchange) {
  const Subject subject{std::string(exchange.body.Text("name"))};
  return GiveOutcome(exchange, exchange.service.Make(exchange.call, [&](const Serving& serving,
                                                                        const Caller& caller) {
    return serving.RollBack(subject, exchange.body.Integer("to"), caller);
  }));
}

Status ListVersions(Exchange& exchange) {
  const Subject subject{std::string(exchange.body.Text("name"))};
  ARROW_ASSIGN_OR_RAISE(const auto versions, exchange.service.store().serving().Versions(subject));
  return Give(exchange, Dump({{"versions", ToJson(versions)}}));
}

Status ListRuns(Exchange& exchange) {
  const int64_t limit = std::max<int64_t>(exchange.body.Integer("limit").value_or(100), 0);
  ARROW_ASSIGN_OR_RAISE(const auto runs, exchange.service.store().serving().Runs(limit));
  Json all = Json::array();
  for (const Run& run : runs) all.push_back(ToJson(run));
  return Give(exchange, Dump({{"runs", all}}));
}

Status ListServices(Exchange& exchange) {
  ARROW_ASSIGN_OR_RAISE(auto services, exchange.service.store().registry().List(kServices));
  return Give(exchange, Dump({{"services", services}}));
}

std::vector<Parameter> operator+(std::vector<Parameter> first, const std::vector<Parameter>& more) {
  first.insert(first.end(), more.begin(), more.end());
  return first;
}

std::vector<Route> MakeRoutes() {
  using enum Parameter::Shape;
  using enum Role;
  using enum Route::Gives;
  using Parameters = std::vector<Parameter>;
  // clang-format off
  const Parameters features{
      {"features", kFeatures, "References such as view:feature, or projections"},
      {"feature_service", kText, "Instead of features: the name of a service"},
      {"full_feature_names", kFlag, "Name the columns view__feature"},
      {"include_feature_view_version_metadata", kFlag, "In JSON, add the versions that were read"},
      {"include_statuses", kFlag, "In Arrow, add name__status and name__ts after each column"},
      {"now", kTime, "In place of the clock, for tests and replays"}};
  const Parameters read = features + Parameters{
      {"entities", kColumns, "Keys and request fields; a list of one stands for every row", true}};
  const Parameters search = features + Parameters{
      {"query", kNumbers, "The vector"},
      {"top_k", kInteger, "How many rows to give", true},
      {"distance_metric", kText, "L2, cosine or inner_product; by default the field's"}};
  const Parameters rows{
      {"df", kColumns, "The rows", true},
      {"transform_on_write", kFlag, "False if a view's function has been applied already"}};
  const Parameter to{"to", kText, "online (the default), offline or online_and_offline"};
  const Parameter views{"feature_views", kTexts, "By default, all that are online"};
  const Parameter view{"feature_view_name", kText, "The view", true};
  const Parameter name{"name", kText, "Of a view or a service", true};
  const Parameters range{
      {"start_ts", kTime, "The first event time to add"},
      {"end_ts", kTime, "The last"},
      {"disable_event_timestamp", kFlag, "Take rows of any time, and date them all now"}};
  return {
      {"POST", "/get-online-features", kRead, "Read features", read, kRows, GetFeatures},
      {"POST", "/search", kRead, "Search by vector", search, kRows, Search},
      {"POST", "/retrieve-online-documents", kRead, "The same", search, kRows, Search},
      {"POST", "/push", kWrite, "Push rows to the views of a source",
       rows + Parameters{{"push_source_name", kText, "The source", true}, to}, kNothing,
       [](Exchange& exchange) { return Write(exchange, true).status(); }},
      {"POST", "/write-to-online-store", kWrite, "Write rows to one view", rows + Parameters{view},
       kNothing, [](Exchange& exchange) { return GiveNull(exchange, Write(exchange, true)); }},
      {"POST", "/materialize", kAdmin, "Add rows to the active versions",
       range + Parameters{views}, kNothing, Materialize},
      {"POST", "/materialize-incremental", kAdmin, "Add the rows that they have not seen",
       {{"end_ts", kTime, "The last event time to add", true}, views}, kNothing,
       [](Exchange& it) { return Load(it, Mode::kIncremental, "feature_views", GiveNull); }},
      {"GET", "/health", kNone, "503 if the registry cannot be read, or the server is stopping", {},
       kNothing, [](Exchange& exchange) { return exchange.service.Health(); }, true},
      {"GET", "/metrics", kRead, "For Prometheus", {}, kPlain,
       [](Exchange& exchange) {
         return Give(exchange, exchange.service.metrics().Scrape(), "text/plain; version=0.0.4");
       }, true},

      {"POST", "/v1/features", kRead, "Read features", read, kRows, GetFeatures},
      {"POST", "/v1/search", kRead, "Search by vector", search, kRows, Search},
      {"POST", "/v1/push", kWrite, "Write rows; they count once for each Idempotency-Key header",
       rows + Parameters{{"push_source_name", kText, "For all the views of this source"},
                         {"feature_view_name", kText, "Or for this view"}, to}, kOutcome,
       [](Exchange& exchange) { return GiveOutcome(exchange, Write(exchange, false)); }},
      {"POST", "/v1/delete", kWrite, "Hide all that some keys have up to now",
       {view, {"keys", kColumns, "The join keys", true}}, kOutcome, Delete},
      {"POST", "/v1/publish", kAdmin, "Load views from their sources",
       range + Parameters{
           {"names", kTexts, "Views and services; if empty, all views that are online", true},
           {"mode", kText, "publish (the default), materialize or materialize_incremental"},
           {"as_of", kTime, "Take the rows that were visible then"},
           {"partition", kTextsByName, "Take only this Hive partition"},
           {"force", kFlag, "Even if the source lacks events that were pushed"}}, kOutcome, Publish},
      {"POST", "/v1/rollback", kAdmin, "Return to the version that served before",
       {name, {"to", kInteger, "Or to the version with this number"}}, kOutcome, RollBack},
      {"GET", "/v1/versions", kRead, "The versions that are kept", {name}, kObject, ListVersions},
      {"GET", "/v1/runs", kAdmin, "The newest changes", {{"limit", kInteger, "By default, 100"}},
       kObject, ListRuns},
      {"GET", "/v1/services", kRead, "The feature services", {}, kObject, ListServices},
      {"GET", "/v1/openapi.json", kNone, "This document", {}, kObject,
       [](Exchange& exchange) { return Give(exchange, Dump(DescribeRoutes())); }},
  };
  // clang-format on
}

}  // namespace

const std::vector<Route>& Routes() {
  static const std::vector<Route> routes = MakeRoutes();
  return routes;
}

}  // namespace featurewell::server
