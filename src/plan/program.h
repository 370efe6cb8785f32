#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "plan/plan.h"
#include "runtime/execution.h"

namespace featurewell {

using Columns = arrow::ChunkedArrayVector;

/// Says what the columns that a plan starts from are like. It is asked only about those needed.
class PlanTypes {
 public:
  virtual ~PlanTypes() = default;

  /// The type of one of the caller's columns, which the view of `step` needs.
  virtual Result<TypePtr> OfCallerColumn(const Origin& origin, const Step& step) = 0;

  /// The type of the callers' times, for an expression that uses `now()`.
  virtual Result<TypePtr> OfNow() = 0;

  /// The type of a stored feature, an aggregation or `kMatchedTime`. It is asked once for each, in
  /// the order in which the step's fetch must give them.
  virtual Result<TypePtr> OfFetched(size_t step, const std::string& feature) = 0;
};

/// What running a program needs from history or from an online store.
class Fetcher {
 public:
  struct Request {
    size_t step = 0;
    Columns keys;     ///< Aligned with `Step::keys`. Equal columns are one object.
    ColumnPtr times;  ///< Likewise.
  };

  virtual ~Fetcher() = default;

  /// For each request, its features with a row for each of its own. No request needs another.
  virtual Result<std::vector<Columns>> Fetch(std::span<const Request> requests) = 0;
};

/// A plan with its types checked and its expressions compiled, reduced to what its outputs need.
/// Immutable; safe from many threads.
///
/// It works on numbered slots that each hold a column. In each round it fetches all that it has the
/// keys for, and then computes all that it can.
struct Program {
  struct Context {
    Execution& execution;
    const Transformer& transformer;
  };

  struct Fetch {
    size_t step = 0;
    size_t round = 0;
    std::vector<size_t> keys;
    size_t times = 0;
    std::vector<size_t> outputs;
  };

  struct Operation {
    size_t round = 0;
    std::string context;  ///< What a failure's message starts with.
    std::vector<size_t> inputs;
    std::vector<size_t> outputs;
    std::function<Result<Columns>(const Columns& inputs, const Context& context)> run;
    size_t step = 0;
    std::string formula;  ///< What it computes for `step`, for people to read; empty for plumbing.
    bool gives_elements = false;  ///< A row for each element of the lists in its last input.
  };

  /// The slot of the callers' times, which has a row for each of theirs.
  static constexpr size_t kTimes = 0;

  static Result<Program> Compile(const Plan& plan, PlanTypes& types);

  /// The plan's outputs. `callers` are aligned with `caller_columns`.
  Result<Columns> Run(const Columns& callers, ColumnPtr times, Fetcher& fetcher,
                      const Context& context) const;

  /// How many different sets of keys the fetches have.
  int64_t CountKeySets() const;

  /// `step` must have one.
  const Fetch& FetchOf(size_t step) const {
    return *std::ranges::find(fetches, step, &Fetch::step);
  }

  std::vector<TypePtr> slot_types;
  std::vector<std::pair<std::string, size_t>> caller_columns;
  std::vector<Fetch> fetches;
  std::vector<Operation> operations;  ///< Each after those that it needs.
  std::vector<size_t> outputs;
  size_t rounds = 0;
};

}  // namespace featurewell
