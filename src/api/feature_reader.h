#pragma once

#include <string>

#include "api/serving.h"

namespace featurewell {

/// Reads some features from the stores or, if the configuration names one, through a server. Safe
/// from many threads and after fork.
class FeatureReader {
 public:
  /// `service` is the name of what `features` are, if they are a service. `serving` must outlive
  /// it.
  FeatureReader(const Serving& serving, const FeatureRequest& features, std::string service,
                Transformer transformer)
      : serving_(&serving),
        for_server_{features, std::move(service)},
        local_(serving.project(), {features}, std::move(transformer)) {}

  /// If the server cannot be reached and the features fall back on their defaults, it gives those.
  Result<OnlineResponse> Read(const EntityRows& rows) const;
  Result<OnlineResponse> Search(const VectorQuery& query) const;

 private:
  const Serving* serving_;
  ReaderRequest for_server_;
  OnlineReader local_;
};

}  // namespace featurewell
