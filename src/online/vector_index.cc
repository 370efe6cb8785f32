#include "online/vector_index.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <fstream>
#include <sstream>
#include <utility>

#include <arrow/util/io_util.h>
#include <arrow/util/string.h>
#include <hnswlib/hnswlib.h>

#include "model/conform.h"
#include "runtime/bytes.h"

#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define FEATUREWELL_WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define FEATUREWELL_WIDEST_VECTORS
#endif

namespace featurewell {
namespace {

/// Comparing this many numbers takes about a millisecond.
constexpr size_t kMostValuesWithoutGraph = 4'000'000;

/// Several running sums, which the compiler keeps in vector registers.
[[gnu::always_inline]] inline float Sum(size_t size, const auto& term) {
  constexpr size_t kLanes = 16;
  std::array<float, kLanes> sums{};
  size_t i = 0;
  for (; i + kLanes <= size; i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += term(i + lane);
  }
  for (; i < size; ++i) sums[0] += term(i);
  for (size_t half = kLanes / 2; half > 0; half /= 2) {
    for (size_t lane = 0; lane < half; ++lane) sums[lane] += sums[lane + half];
  }
  return sums[0];
}

FEATUREWELL_WIDEST_VECTORS float Dot(const float* one, const float* other, size_t size) {
  return Sum(size, [=](size_t i) { return one[i] * other[i]; });
}

FEATUREWELL_WIDEST_VECTORS float SquaredDistance(const float* one, const float* other,
                                                 size_t size) {
  return Sum(size, [=](size_t i) { return (one[i] - other[i]) * (one[i] - other[i]); });
}

/// Zero for a vector of zeros, which is then at right angles to all others.
float InverseLength(std::span<const float> vector) {
  const float length = std::sqrt(Dot(vector.data(), vector.data(), vector.size()));
  return length > 0 ? 1 / length : 0;
}

/// hnswlib saves to and loads from paths only.
struct MemoryFile {
  arrow::internal::FileDescriptor file{memfd_create("vector-index", MFD_CLOEXEC)};
  std::string path = Concat("/proc/self/fd/", file.fd());
};

}  // namespace

Result<Metric> ParseMetric(std::string_view name) {
  const std::string lower = arrow::internal::AsciiToLower(name);
  if (lower.empty() || lower == "l2" || lower == "euclidean") return Metric::kL2;
  if (lower == "cosine") return Metric::kCosine;
  if (lower == "inner_product" || lower == "ip" || lower == "dot") return Metric::kInnerProduct;
  return Error(ErrorKind::kArgument, Quote(name),
               " is not a distance metric. Use 'L2', 'cosine' or 'inner_product'.");
}

float Distance(Metric metric, std::span<const float> one, std::span<const float> other) {
  if (metric == Metric::kL2) {
    return std::sqrt(SquaredDistance(one.data(), other.data(), one.size()));
  }
  const float dot = Dot(one.data(), other.data(), one.size());
  return metric == Metric::kCosine ? 1 - (dot * InverseLength(one) * InverseLength(other)) : -dot;
}

Result<Vectors> Vectors::Of(const ArrayPtr& lists, const Field& feature) {
  const auto check = [&]() -> Result<Vectors> {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr floats, Conform(lists, arrow::list(arrow::float32())));
    Vectors vectors;
    vectors.lists_ = std::static_pointer_cast<arrow::ListArray>(floats);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr elements, vectors.lists_->Flatten());
    const auto numbers = elements->data()->GetSpan<float>(1, elements->length());
    if (elements->null_count() > 0 ||
        !std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); })) {
      return Error(ErrorKind::kData,
                   "a vector has a null, NaN or infinity. Make that vector null.");
    }
    for (int64_t row = 0; feature.vector_length > 0 && row < floats->length(); ++row) {
      const int64_t length = vectors.lists_->value_length(row);
      if (floats->IsNull(row) || length == feature.vector_length) continue;
      return Error(ErrorKind::kData, "a vector has ", length, " numbers, and the view's have ",
                   feature.vector_length, ". Give them all one length.");
    }
    return vectors;
  };
  return About("feature", feature.name, ErrorKind::kData, check());
}

std::span<const float> Vectors::operator[](size_t row) const {
  const auto at = static_cast<int64_t>(row);
  if (lists_->IsNull(at)) return {};
  return {lists_->values()->data()->GetValues<float>(1) + lists_->value_offset(at),
          static_cast<size_t>(lists_->value_length(at))};
}

/// The graph holds only each vector's place, so that the vectors are kept once and as they are.
class VectorIndex::Graph : public hnswlib::SpaceInterface<float> {
 public:
  explicit Graph(const VectorIndex& index) : index_(&index) {}

  void Start() {
    constexpr size_t kLinks = 24;
    constexpr size_t kBuildBreadth = 100;
    hnsw_ = std::make_unique<Hnsw>(this, index_->size(), kLinks, kBuildBreadth);
  }
  void Load(const std::string& path) { hnsw_ = std::make_unique<Hnsw>(this, path); }
  void Save(const std::string& path) const { hnsw_->saveIndex(path); }

  void Add(size_t place) {
    const Point point{static_cast<uint32_t>(place), InverseLength(index_->VectorAt(place))};
    hnsw_->addPoint(&point, place);
  }

  std::vector<size_t> Search(std::span<const float> vector, size_t breadth) const {
    const Query query{{Point::kQuery, InverseLength(vector)}, vector.data()};
    std::vector<size_t> places;
    for (auto found = hnsw_->searchKnn(&query, breadth); !found.empty(); found.pop()) {
      places.push_back(found.top().second);
    }
    return places;
  }

  size_t get_data_size() override { return sizeof(Point); }
  hnswlib::DISTFUNC<float> get_dist_func() override { return Between; }
  void* get_dist_func_param() override { return this; }

 private:
  using Hnsw = hnswlib::HierarchicalNSW<float>;

  struct Point {
    static constexpr uint32_t kQuery = ~uint32_t{0};
    uint32_t place;
    float inverse_length;
  };
  struct Query {
    Point point;
    const float* vector;
  };

  /// It orders as `Distance` does.
  static float Between(const void* one, const void* other, const void* self) {
    const VectorIndex& index = *static_cast<const Graph*>(self)->index_;
    float scale = 1;
    const auto vector_of = [&](const void* data) {
      const Point& point = *static_cast<const Point*>(data);
      if (index.metric_ == Metric::kCosine) scale *= point.inverse_length;
      return point.place == Point::kQuery ? static_cast<const Query*>(data)->vector
                                          : index.VectorAt(point.place).data();
    };
    const float* first = vector_of(one);
    const float* second = vector_of(other);
    return index.metric_ == Metric::kL2 ? SquaredDistance(first, second, index.dimensions_)
                                        : -Dot(first, second, index.dimensions_) * scale;
  }

  const VectorIndex* index_;
  std::unique_ptr<Hnsw> hnsw_;
};

VectorIndex::VectorIndex(Metric metric, size_t dimensions)
    : metric_(metric), dimensions_(dimensions) {}
VectorIndex::~VectorIndex() = default;

Status VectorIndex::Add(std::string_view key, std::span<const float> vector) {
  if (vector.empty()) return Status::OK();
  if (dimensions_ == 0) dimensions_ = vector.size();
  if (vector.size() != dimensions_) {
    return Error(ErrorKind::kData, "one vector has ", dimensions_, " numbers and another ",
                 vector.size(), ". Give them all one length.");
  }
  keys_.Add(key);
  values_.insert(values_.end(), vector.begin(), vector.end());
  return Status::OK();
}

Status VectorIndex::Build(Execution& execution) {
  constexpr size_t kBatch = 256;
  if (values_.size() <= kMostValuesWithoutGraph) return Status::OK();
  graph_ = std::make_unique<Graph>(*this);
  graph_->Start();
  ARROW_RETURN_NOT_OK(execution.ParallelFor((size() + kBatch - 1) / kBatch, [&](size_t batch) {
    for (size_t i = batch * kBatch; i < std::min(size(), (batch + 1) * kBatch); ++i) graph_->Add(i);
    return Status::OK();
  }));
  return Calibrate(execution);
}

Status VectorIndex::Calibrate(Execution& execution) {
  constexpr size_t kTrials = 100;
  constexpr size_t kNearest = 10;
  // Each query is halfway between two vectors: one that is in the graph would be too easy to find.
  std::vector<std::vector<float>> queries(kTrials);
  std::vector<float> tenth_distance(kTrials);
  ARROW_RETURN_NOT_OK(execution.ParallelFor(kTrials, [&](size_t trial) {
    const auto one = VectorAt(trial * size() / kTrials);
    const auto other = VectorAt(((trial * size() / kTrials) + 1) % size());
    std::ranges::transform(one, other, std::back_inserter(queries[trial]),
                           [](float a, float b) { return (a + b) / 2; });
    tenth_distance[trial] = CompareAll(queries[trial], kNearest, metric_).back().distance;
    return Status::OK();
  }));
  // Wider than this, comparing all is as quick.
  for (breadth_ = 64; breadth_ <= size() / 40; breadth_ += breadth_ / 2) {
    std::atomic<size_t> found = 0;
    ARROW_RETURN_NOT_OK(execution.ParallelFor(kTrials, [&](size_t trial) {
      for (const Neighbour& neighbour : Nearest(queries[trial], kNearest, metric_)) {
        if (neighbour.distance <= tenth_distance[trial]) ++found;
      }
      return Status::OK();
    }));
    if (found * 100 >= kTrials * kNearest * 99) return Status::OK();
  }
  graph_ = nullptr;
  return Status::OK();
}

std::vector<VectorIndex::Neighbour> VectorIndex::CompareAll(std::span<const float> query,
                                                            size_t count, Metric metric) const {
  std::vector<Neighbour> heap;
  for (size_t i = 0; i < size(); ++i) {
    const Neighbour next{Distance(metric, query, VectorAt(i)), keys_[i]};
    if (heap.size() == count) {
      if (!(next < heap.front())) continue;
      std::pop_heap(heap.begin(), heap.end());
      heap.pop_back();
    }
    heap.push_back(next);
    std::push_heap(heap.begin(), heap.end());
  }
  std::sort_heap(heap.begin(), heap.end());
  return heap;
}

std::vector<VectorIndex::Neighbour> VectorIndex::Nearest(std::span<const float> query, size_t count,
                                                         Metric metric) const {
  const size_t breadth = std::max(breadth_, 4 * count);
  if (!graph_ || metric != metric_ || breadth > size() / 10) {
    return CompareAll(query, count, metric);
  }
  std::vector<Neighbour> found;
  // The graph gives the furthest first.
  const std::vector<size_t> places = graph_->Search(query, breadth);
  for (const size_t place : std::span(places).last(std::min(count, places.size()))) {
    found.push_back({Distance(metric, query, VectorAt(place)), keys_[place]});
  }
  std::sort(found.begin(), found.end());
  return found;
}

Result<std::string> VectorIndex::Save() const {
  std::string saved;
  for (const size_t number : {static_cast<size_t>(metric_), dimensions_, size(), breadth_}) {
    AppendVarint(saved, number);
  }
  for (size_t i = 0; i < size(); ++i) AppendSized(saved, keys_[i]);
  saved.append(reinterpret_cast<const char*>(values_.data()), values_.size() * sizeof(float));
  if (!graph_) return saved;
  const MemoryFile copy;
  graph_->Save(copy.path);
  std::ostringstream graph;
  if (!(graph << std::ifstream(copy.path, std::ios::binary).rdbuf())) {
    return Status::IOError("cannot save a vector index. Check that /proc is mounted.");
  }
  return saved.append(graph.view());
}

Result<std::shared_ptr<const VectorIndex>> VectorIndex::Load(std::string_view saved) {
  ByteReader in(saved);
  const auto metric = static_cast<Metric>(in.Varint());
  auto index = std::make_shared<VectorIndex>(metric, in.Varint());
  const size_t count = in.Varint();
  index->breadth_ = in.Varint();
  for (size_t i = 0; i < count; ++i) index->keys_.Add(in.Sized());
  const std::string_view values = in.Take(count * index->dimensions_ * sizeof(float));
  index->values_.resize(values.size() / sizeof(float));
  values.copy(reinterpret_cast<char*>(index->values_.data()), values.size());
  if (in.is_done()) return index;
  const MemoryFile copy;
  std::ofstream(copy.path, std::ios::binary) << in.rest();
  index->graph_ = std::make_unique<Graph>(*index);
  index->graph_->Load(copy.path);
  return index;
}

}  // namespace featurewell
