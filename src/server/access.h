#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "api/feature_store.h"
#include "server/oidc.h"
#include "server/options.h"

namespace featurewell::server {

/// Decides who may do what. Safe from many threads.
class Access {
 public:
  /// It refuses to be open to a network unless the options say so.
  static Result<std::unique_ptr<Access>> Make(const FeatureStore& store, const Options& options);

  /// The caller's name, which is empty with no auth. `authorization` is that header's value.
  Result<std::string> Check(std::string_view authorization, Role needed);

  /// Refuses what a web page of another origin could have had a browser send. The arguments are the
  /// values of those headers.
  Status CheckOrigin(std::string_view host, std::string_view origin,
                     std::string_view fetch_site) const;

  Status RefreshTokens();
  Status RefreshKeys() { return oidc_ ? oidc_->Refresh() : Status::OK(); }

 private:
  explicit Access(const FeatureStore& store) : store_(&store) {}

  Result<Token> Identify(std::string_view secret);

  const FeatureStore* store_;
  bool is_required_ = false;
  std::vector<std::string> hosts_;  ///< Empty for any.
  std::unique_ptr<Oidc> oidc_;
  std::mutex mutex_;
  std::unordered_map<std::string, Token> tokens_;  ///< By hash.
};

}  // namespace featurewell::server
