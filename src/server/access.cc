#include "server/access.h"

#include <algorithm>
#include <utility>

#include <arrow/util/string.h>

namespace featurewell::server {
namespace {

using arrow::internal::AsciiEqualsCaseInsensitive;

std::string_view WithoutPort(std::string_view host) {
  if (host.starts_with('[')) return host.substr(1, host.find(']') - 1);
  return host.substr(0, host.find(':'));
}

}  // namespace

Result<std::unique_ptr<Access>> Access::Make(const FeatureStore& store, const Options& options) {
  ARROW_ASSIGN_OR_RAISE(AuthSettings auth, AuthSettings::Read(store.config().auth));
  std::unique_ptr<Access> access(new Access(store));
  access->is_required_ = auth.type != AuthSettings::Type::kNone;
  if (!access->is_required_ && IsLoopback(options.host)) {
    // A page whose own name resolves to 127.0.0.1 has our origin, but not our name.
    access->hosts_ = options.allowed_hosts;
    access->hosts_.insert(access->hosts_.end(), {"localhost", "127.0.0.1", "::1", options.host});
  } else if (!access->is_required_ && !options.allows_unauthenticated) {
    return Error(ErrorKind::kConfig, "Anyone who can reach ", Quote(options.host),
                 " could read and ",
                 "change the features. Add 'auth: {type: token}' to the configuration and run ",
                 "`featurewell tokens create`, or pass --allow-unauthenticated.");
  }
  if (auth.type == AuthSettings::Type::kOidc) {
    if (auth.discovery_url.empty() || (auth.audience.empty() && auth.client_id.empty())) {
      return Error(ErrorKind::kConfig, "To check tokens, auth needs auth_discovery_url, and their ",
                   "audience as audience or client_id. Add what is missing.");
    }
    access->oidc_ = std::make_unique<Oidc>(std::move(auth), store.config().project);
  }
  ARROW_RETURN_NOT_OK(access->RefreshTokens());
  return access;
}

Status Access::RefreshTokens() {
  if (!is_required_) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::vector<Token> listed, store_->tokens().List());
  const std::scoped_lock lock(mutex_);
  tokens_.clear();
  for (const Token& token : listed) tokens_[token.hash] = token;
  return Status::OK();
}

Result<Token> Access::Identify(std::string_view secret) {
  if (oidc_ && !secret.starts_with(Tokens::kPrefix)) return oidc_->Verify(secret);
  const std::string hash = HashToken(secret);
  const std::scoped_lock lock(mutex_);
  if (const auto found = tokens_.find(hash); found != tokens_.end()) return found->second;
  return Error(ErrorKind::kUnauthenticated, "The token is not one of this project's. ",
               "Make one with `featurewell tokens create`.");
}

Result<std::string> Access::Check(std::string_view authorization, Role needed) {
  constexpr std::string_view kScheme = "Bearer ";
  if (!is_required_ || needed == Role::kNone) return std::string();
  if (!AsciiEqualsCaseInsensitive(authorization.substr(0, kScheme.size()), kScheme)) {
    return Error(ErrorKind::kUnauthenticated,
                 "This server needs a token. Send the header 'Authorization: Bearer <token>'.");
  }
  ARROW_ASSIGN_OR_RAISE(Token token, Identify(Trim(authorization.substr(kScheme.size()))));
  if (token.expires_us != 0 && token.expires_us <= NowMicros()) {
    return Error(ErrorKind::kUnauthenticated, "The token has expired. Get a new one.");
  }
  if (token.role >= needed) return std::move(token.name);
  return Error(ErrorKind::kForbidden, "This needs the role ",
               Quote(Concat(store_->config().project, ":", NameOf(needed))), ", which ",
               Quote(token.name), " lacks. Use a token that has it.");
}

Status Access::CheckOrigin(std::string_view host, std::string_view origin,
                           std::string_view fetch_site) const {
  const auto is_asked_for = [name = WithoutPort(host)](const std::string& allowed) {
    return AsciiEqualsCaseInsensitive(name, allowed);
  };
  if (!hosts_.empty() && !host.empty() && std::ranges::none_of(hosts_, is_asked_for)) {
    return Error(ErrorKind::kForbidden, "This server has no auth, and so answers only as ",
                 "localhost. If a proxy reaches it as ", Quote(host), ", pass --allow-host.");
  }
  const size_t scheme_end = origin.find("://");
  const bool is_own_origin =
      origin.empty() || (scheme_end != std::string_view::npos &&
                         AsciiEqualsCaseInsensitive(origin.substr(scheme_end + 3), host));
  if (is_own_origin &&
      (fetch_site.empty() || fetch_site == "same-origin" || fetch_site == "none")) {
    return Status::OK();
  }
  return Error(ErrorKind::kForbidden, "A web page of another origin may not use this server. ",
               "Call it from your own back end.");
}

}  // namespace featurewell::server
