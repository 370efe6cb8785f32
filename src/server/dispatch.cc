#include "server/dispatch.h"

#include <algorithm>
#include <array>

#include "server/routes.h"

namespace featurewell::server {
namespace {

/// Feast's client raises the class that an error names, if it has one of that name.
std::string_view FeastClassOf(const Status& failure) {
  using enum ErrorKind;
  constexpr std::array kShared{kViewNotFound,       kServiceNotFound,      kEntityNotFound,
                               kPushSourceNotFound, kRequestFieldsMissing, kNameCollision,
                               kForbidden};
  return std::ranges::count(kShared, KindOf(failure)) > 0 ? ErrorClassOf(KindOf(failure))
                                                          : "FeastError";
}

Json BodyOf(const Status& failure, bool is_for_feast) {
  if (!is_for_feast) {
    return {{"error", {{"class", ErrorClassOf(KindOf(failure))}, {"message", failure.message()}}}};
  }
  if (failure.IsTypeError() && KindOf(failure) == ErrorKind::kArgument) {
    Json where{"body"};
    if (!CulpritOf(failure).empty()) where.push_back(CulpritOf(failure));
    return {{"detail",
             Json::array({{{"loc", where}, {"msg", failure.message()}, {"type", "value_error"}}})}};
  }
  return Dump({{"module", "feast.errors"},
               {"class", FeastClassOf(failure)},
               {"message", failure.message()}});
}

/// `route` may be null.
http::Message Conclude(Service& service, Call& call, const Route* route, http::Message response,
                       const Refusal& refusal) {
  if (!refusal.failure.ok()) {
    response = {.status = refusal.http_status,
                .headers = {{"content-type", "application/json"}},
                .body = Dump(BodyOf(refusal.failure, route != nullptr && !route->is_ours()))};
    if (response.status == 401) response.headers.emplace_back("www-authenticate", "Bearer");
    if (response.status == 405) response.headers.emplace_back("allow", route->method);
    if (response.status == 429 || response.status == 503) {
      response.headers.emplace_back("retry-after", "1");
    }
  }
  response.headers.emplace_back("x-request-id", call.id);
  call.route = route != nullptr ? route->path : "other";
  service.Conclude(call, response.status, refusal.failure);
  return response;
}

Refusal Answer(Service& service, Call& call, const Route* route, http::Message& request,
               const std::function<Refusal()>& read_body, http::Message& response) {
  Access& access = service.access();
  ARROW_RETURN_NOT_OK(access.CheckOrigin(request.Header("host"), request.Header("origin"),
                                         request.Header("sec-fetch-site")));
  if (route == nullptr) {
    return {Error(ErrorKind::kArgument, "There is no such route. /v1/openapi.json lists them."),
            404};
  }
  if (request.method != route->method && (request.method != "HEAD" || route->method != "GET")) {
    return {Error(ErrorKind::kArgument, "This route takes ", route->method, "."), 405};
  }
  ARROW_ASSIGN_OR_RAISE(call.user, access.Check(request.Header("authorization"), route->role));
  if (!request.Header("content-encoding").empty()) {
    return {Error(ErrorKind::kArgument, "The body is compressed. Send it as it is."), 415};
  }
  if (Refusal refusal = read_body(); !refusal.failure.ok()) return refusal;
  const auto handle = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(RequestBody body,
                          RequestBody::Parse(request, route->parameters, route->is_ours(),
                                             service.options().most_rows));
    Exchange exchange{service, call, request, body, response};
    return route->handle(exchange);
  };
  return route->is_never_shed ? Catching(handle) : service.Admit(call, std::cref(handle));
}

}  // namespace

http::Message Dispatch(Service& service, Call& call, http::Message& request,
                       const std::function<Refusal()>& read_body) {
  call.Identify(request.Header("x-request-id"));
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  const auto found = std::ranges::find(Routes(), path, &Route::path);
  const Route* route = found == Routes().end() ? nullptr : &*found;
  http::Message response{.status = 200};
  const Refusal refusal = Answer(service, call, route, request, read_body, response);
  response = Conclude(service, call, route, std::move(response), refusal);
  if (request.method == "HEAD") response.body.clear();
  return response;
}

http::Message Refuse(Service& service, Call& call, const Refusal& refusal) {
  call.Identify("");
  return Conclude(service, call, nullptr, {}, refusal);
}

}  // namespace featurewell::server
