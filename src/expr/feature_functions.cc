#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#define XXH_INLINE_ALL
#include <arrow/vendored/xxhash.h>

#include "expr/function.h"
#include "expr/value_types.h"
#include "model/float_order.h"

namespace featurewell::expr {
namespace {

using arrow::Datum;
using enum Parameter;

/// How many of the edges are at or below `x`.
std::optional<int64_t> Bucketize(double x, const Vector& edges) {
  if (edges.has_null || !std::ranges::is_sorted(edges.values, {}, RankOf)) {
    Refuse("the edges must ascend, with no null among them. Sort them.");
  }
  if (std::isnan(x)) return std::nullopt;
  return std::ranges::count_if(edges.values, [x](double edge) { return edge <= x; });
}

template <typename Number>
Number Clip(Number x, Number low, Number high) {
  if (low > high) Refuse("the low bound ", low, " is above the high bound ", high, ". Swap them.");
  return std::clamp(x, low, high);
}

/// Whole floats are written as integers, so an id that pandas widened keeps its bucket.
Result<ArrayPtr> TextToHash(const ArrayPtr& values) {
  const TypePtr type = Widened(values->type());
  if (type->id() == arrow::Type::BINARY || IsText(type)) return Widen(values, type);
  if (!CanCast(type, arrow::utf8())) Refuse("a ", NameOf(*type), " cannot be hashed. Use scalars.");
  // As it is, an unsigned integer need not fit a signed one.
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide,
                        type->id() == arrow::Type::INT64 ? Decode(values) : Widen(values, type));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr text, CastTo(wide, arrow::utf8()));
  if (type->id() != arrow::Type::DOUBLE) return text;
  const auto shorten = [](std::string_view number) {
    return number.substr(0, number.size() - (number.ends_with(".0") ? 2 : 0));
  };
  return MapRows(shorten, {text});
}

/// Models are trained on these buckets, so they may never change: XXH3 of each value's text in
/// turn, seeded with the hash so far.
Result<Datum> HashBucket(const Arguments& arguments) {
  const int64_t rows = RowsOf(arguments);
  if (!arrow::is_integer(PlainType(arguments.back().type())->id())) {
    Refuse("the last argument is the number of buckets. Give an integer.");
  }
  Datum hashes(int64_t{0});
  for (const Datum& argument : std::span(arguments).first(arguments.size() - 1)) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Broadcast(argument, rows));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr text, TextToHash(values));
    const auto mix = [](std::string_view bytes, int64_t seed) {
      return static_cast<int64_t>(
          XXH3_64bits_withSeed(bytes.data(), bytes.size(), static_cast<uint64_t>(seed)));
    };
    ARROW_ASSIGN_OR_RAISE(hashes, MapRows(mix, {text, hashes}));
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr counts, Broadcast(arguments.back(), rows));
  ARROW_ASSIGN_OR_RAISE(counts, Widen(counts, arrow::int64()));
  const auto reduce = [](int64_t hash, int64_t buckets) {
    if (buckets < 1) Refuse("there are ", buckets, " buckets. Use one or more.");
    return static_cast<int64_t>(static_cast<uint64_t>(hash) % static_cast<uint64_t>(buckets));
  };
  return MapRows(reduce, {hashes, counts});
}

double Haversine(double latitude, double longitude, double other_latitude, double other_longitude) {
  constexpr double kMeanEarthRadiusKm = 6371.0088;
  constexpr double kRadians = std::numbers::pi / 180;
  const double north = std::sin((other_latitude - latitude) * kRadians / 2);
  const double east = std::sin((other_longitude - longitude) * kRadians / 2);
  const double chord = (north * north) + (std::cos(latitude * kRadians) *
                                          std::cos(other_latitude * kRadians) * east * east);
  return 2 * kMeanEarthRadiusKm * std::asin(std::sqrt(std::clamp(chord, 0.0, 1.0)));
}

std::optional<double> Dot(const Vector& one, const Vector& other) {
  const size_t size = one.values.size();
  if (size != other.values.size()) {
    Refuse("one list has ", size, " elements and the other ", other.values.size(),
           ". They must be of one length.");
  }
  // A missing price must not count as free.
  if (one.has_null || other.has_null) return std::nullopt;
  // Several sums at once, so that no addition waits for the one before.
  std::array<double, 4> sums{};
  size_t i = 0;
  for (; i + sums.size() <= size; i += sums.size()) {
    for (size_t s = 0; s < sums.size(); ++s) sums[s] += one.values[i + s] * other.values[i + s];
  }
  for (; i < size; ++i) sums[0] += one.values[i] * other.values[i];
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

std::optional<double> CosineSimilarity(const Vector& one, const Vector& other) {
  // An empty list is what `vector_avg` gives for a key without events.
  if (one.values.empty() || other.values.empty()) return std::nullopt;
  const std::optional<double> product = Dot(one, other);
  const double lengths =
      std::sqrt(Dot(one, one).value_or(0)) * std::sqrt(Dot(other, other).value_or(0));
  if (!product || lengths == 0) return std::nullopt;
  return std::clamp(*product / lengths, -1.0, 1.0);
}

}  // namespace

void AddFeatureEngineering(FunctionTable& table) {
  table.AddRowWise("bucketize", &Bucketize);
  table.AddRowWise("clip", &Clip<int64_t>);
  table.AddRowWise("clip", &Clip<double>);
  table.Add({"hash_bucket", {kAsItIs, kAsItIs}, HashBucket, /*is_variadic=*/true});
  table.AddRowWise("haversine", &Haversine);
  table.AddRowWise("list_dot", &Dot);
  table.AddRowWise("cosine_similarity", &CosineSimilarity);
}

}  // namespace featurewell::expr
