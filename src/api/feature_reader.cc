#include "api/feature_reader.h"

#include <algorithm>

namespace featurewell {

Result<OnlineResponse> FeatureReader::Read(const EntityRows& rows) const {
  if (serving_->remote() == nullptr) return local_.Read(rows);
  Result<OnlineResponse> response = serving_->remote()->Read(for_server_, rows);
  const Status& failure = response.status();
  if (!failure.IsIOError() ||
      std::ranges::count(for_server_.features.fallback, kDefaultsFallback) == 0) {
    return response;
  }
  Result<OnlineResponse> defaults = local_.Read(rows, {.is_total = true});
  if (defaults.ok()) defaults->store_failure = failure;
  if (KindOf(defaults.status()) != ErrorKind::kViewNotFound) return defaults;
  return failure.WithMessage(failure.message(), " To fall back on the defaults, this repository ",
                             "needs the features' types: apply their definitions here too.");
}

Result<OnlineResponse> FeatureReader::Search(const VectorQuery& query) const {
  return serving_->remote() == nullptr ? serving_->search().Find(local_, query)
                                       : serving_->remote()->Search(for_server_, query);
}

}  // namespace featurewell
