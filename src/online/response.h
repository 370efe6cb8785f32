#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/time.h"
#include "plan/program.h"

namespace featurewell {

/// A column as one array.
Result<ArrayPtr> Joined(const arrow::ChunkedArray& column);

/// The numbers are Feast's.
enum class ValueStatus : uint8_t { kPresent = 1, kNullValue, kNotFound, kOutsideMaxAge };

/// What marks a feature that was left out to relieve an overloaded server.
inline const std::string kOverloadFallback = "overload";

/// The row that one use of a view found for each of a request's rows.
struct Matches {
  struct Match {
    int64_t seconds = 0;  ///< With `nanos`, its event time; the epoch if it has none.
    int32_t nanos = 0;
    ValueStatus status = ValueStatus::kNotFound;
  };

  const Match& At(size_t row) const {
    return of_keys[std::min<size_t>((*key_of_rows)[row], of_keys.size() - 1)];
  }

  /// Whether some of the values were not read at all.
  bool is_lacking() const { return fallback == kDefaultsFallback || fallback == kOverloadFallback; }

  std::shared_ptr<const std::vector<uint32_t>> key_of_rows;
  std::vector<Match> of_keys;  ///< And last, one for a null key.

  std::string fallback;  ///< What stood in for the view's first store, if anything did.
  int64_t version = 0;
  /// The time of the newest event that the version has or the read came across; zero if unknown.
  int64_t newest_seconds = 0;
};

/// The answer to an online request: its join keys, and then the features in the order asked for.
struct OnlineResponse {
  struct Column {
    std::string name;
    size_t values = 0;           ///< Into `arrays`.
    size_t before_default = 0;   ///< Likewise.
    std::optional<size_t> step;  ///< Into `matches`, if it is a stored feature.
    std::vector<size_t> needs;   ///< The columns of the request that it depends on.
    bool is_key = false;

    DType dtype;  ///< As declared, where that describes its values.
    /// These are only of a feature. The first step is its own, and the others feed it.
    std::vector<size_t> steps;
    std::string view;
    std::string use;  ///< The view's name or its alias.
    std::string feature;
  };

  const Column& column(size_t i) const { return (*columns)[i]; }
  const ColumnPtr& values(size_t i) const { return arrays[column(i).values]; }
  size_t size() const { return columns->size(); }

  std::vector<ValueStatus> Statuses(size_t column) const;

  /// The event time of each value's row; the epoch where it has none.
  std::vector<int64_t> EventMicros(size_t column) const;

  /// Whether it depends only on request columns of length one, and so is the same in every row.
  bool IsShared(size_t column) const;

  /// What stood in for a store that it depends on; empty if it is not degraded.
  std::string_view FallbackOf(size_t column) const;
  bool is_degraded() const;

  /// From the name of each column that is degraded to its fallback.
  StringMap Fallbacks() const;

  /// The version of each view that gives a column, and has versions.
  std::map<std::string, int64_t> Versions() const;

  Result<std::shared_ptr<arrow::RecordBatch>> ToBatch() const;

  int64_t rows = 0;
  std::shared_ptr<const std::vector<Column>> columns;
  std::shared_ptr<const std::vector<Column>> request_fields;  ///< Those that were given.
  Columns arrays;
  std::vector<Matches> matches;  ///< For each step.
  std::vector<bool> is_single;   ///< For each column of the request.
  Status store_failure;          ///< Why it fell back, if it did.
};

}  // namespace featurewell
