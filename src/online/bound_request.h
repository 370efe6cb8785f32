#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "online/fetcher.h"

namespace featurewell {

/// The keys and request fields of an online request. A column of length one stands for every row.
struct EntityRows {
  static constexpr int64_t kMostRows = OnlineFetcher::kMostKeys;

  std::vector<std::string> names;
  arrow::ArrayVector columns;
  int64_t count = 1;              ///< How many rows there are if there are no columns.
  std::optional<int64_t> now_us;  ///< In place of the clock.
};

/// A session's plan, compiled for requests whose columns have certain names and types.
/// Immutable; safe from many threads.
class BoundRequest {
 public:
  /// `session` must outlive it.
  static Result<std::shared_ptr<const BoundRequest>> Make(const Session& session,
                                                          const EntityRows& rows);

  bool Fits(const EntityRows& rows) const;

  /// Gives `Missing()` if the session is out of date. `cache` may be null.
  Result<OnlineResponse> Run(const EntityRows& rows, const Transformer& transformer,
                             const BucketCache* cache) const;

 private:
  class Binder;

  struct Given {
    std::string name;
    TypePtr type;
    TypePtr key_type;  ///< Set if it is text that must become a key of this type.
  };

  Result<Columns> Spread(const EntityRows& rows, OnlineResponse& response, Columns& repeated) const;

  const Session* session_ = nullptr;
  std::vector<Given> given_;
  Program program_;
  std::vector<size_t> callers_;  ///< For each of the program's, its place among the given.
  std::vector<WantedFeatures> wanted_;
  /// A response's arrays are the program's outputs, and then the given columns.
  std::shared_ptr<const std::vector<OnlineResponse::Column>> columns_;
  std::shared_ptr<const std::vector<OnlineResponse::Column>> request_fields_;
};

}  // namespace featurewell
