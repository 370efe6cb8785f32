#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "online/reader.h"
#include "online/vector_index.h"

namespace featurewell {

struct VectorQuery {
  static constexpr int64_t kMostResults = 100'000;

  std::vector<float> vector;
  int64_t top_k = 0;
  std::string metric;  ///< Empty for the field's own.
  std::optional<int64_t> now_us;
};

/// Searches views by vector, and keeps the indexes that it last used for each. Safe from many
/// threads and after fork.
class VectorSearch {
 public:
  /// The keys and features of the nearest rows, nearest first, and then their "distance". The
  /// reader's features must include some of one view that has a vector index, and need only its
  /// keys. Rows that were pushed are found too; those deleted or past their ttl are not.
  Result<OnlineResponse> Find(const OnlineReader& reader, const VectorQuery& query) const;

 private:
  /// By the id of an index's segment or, for the live rows, the tag of their `ChangeMark`. Those
  /// have an index for each length of vector, since they outlive a change of model.
  using Indexes = std::map<uint64_t, std::vector<std::shared_ptr<const VectorIndex>>>;

  struct Loaded {
    std::mutex mutex;
    std::map<std::string, Indexes> by_feature;
  };

  Result<Indexes> IndexesOf(const ServedView& view, const Field& feature) const;

  PerProcess<Loaded> loaded_;
};

/// The feature's vectors in stored rows, which have their stamps.
Result<Vectors> VectorsOfRows(const Layout& layout, const Field& feature,
                              std::span<const std::string_view> rows);

/// Call after a change to live rows that are searched, so that searches read them again.
Status MarkChange(const OnlineStore& store, uint64_t row_space);

}  // namespace featurewell
