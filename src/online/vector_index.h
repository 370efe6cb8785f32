#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/definitions.h"
#include "online/entity_keys.h"
#include "runtime/execution.h"

namespace featurewell {

enum class Metric : uint8_t { kL2, kCosine, kInnerProduct };

/// Takes Feast's spellings, in any case. An empty one is L2.
Result<Metric> ParseMetric(std::string_view name);

/// Smaller is nearer: the Euclidean distance, one less the cosine, or the negated inner product.
float Distance(Metric metric, std::span<const float> one, std::span<const float> other);

/// A column of embeddings as floats. It checks that they are finite, and of the declared length.
class Vectors {
 public:
  static Result<Vectors> Of(const ArrayPtr& lists, const Field& feature);

  /// Empty for a null.
  std::span<const float> operator[](size_t row) const;

 private:
  std::shared_ptr<arrow::ListArray> lists_;
};

/// Finds the keys whose vectors are nearest. Once built, it is safe from many threads.
///
/// A small one compares the query with every vector. A large one has an HNSW graph, and searches it
/// as widely as it took, when it was built, to find 99% of the ten nearest to some of its own.
class VectorIndex {
 public:
  struct Neighbour {
    float distance;
    std::string_view key;

    friend auto operator<=>(const Neighbour&, const Neighbour&) = default;
  };

  VectorIndex(Metric metric, size_t dimensions);
  ~VectorIndex();

  /// Zero if it was made so and is still empty.
  size_t dimensions() const { return dimensions_; }
  size_t size() const { return keys_.size(); }

  /// An empty vector is left out. Fails for one of another length than the first.
  Status Add(std::string_view key, std::span<const float> vector);

  /// Call after the last `Add`.
  Status Build(Execution& execution);

  /// Nearest first. With another metric than its own, it compares every vector.
  std::vector<Neighbour> Nearest(std::span<const float> query, size_t count, Metric metric) const;

  Result<std::string> Save() const;
  static Result<std::shared_ptr<const VectorIndex>> Load(std::string_view saved);

 private:
  class Graph;

  std::span<const float> VectorAt(size_t i) const {
    return std::span(values_).subspan(i * dimensions_, dimensions_);
  }
  std::vector<Neighbour> CompareAll(std::span<const float> query, size_t count,
                                    Metric metric) const;
  Status Calibrate(Execution& execution);

  Metric metric_;
  size_t dimensions_;
  EntityKeys keys_;
  std::vector<float> values_;
  std::unique_ptr<Graph> graph_;
  size_t breadth_ = 0;
};

}  // namespace featurewell
