#pragma once

#include <memory>
#include <span>
#include <string>

#include "aggregate/cells.h"
#include "aggregate/events.h"
#include "model/definitions.h"

namespace featurewell {

/// The state of one aggregation over some of a key's events. For one thread at a time.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  /// Adds the values that are not null, in any order. `orders` are aligned with them.
  virtual Status Add(const ArrayPtr& values, std::span<const EventOrder> orders) = 0;

  /// Adds the events of another state of the same aggregator.
  virtual void Merge(const Accumulator& other) = 0;

  /// The result at `now`, as one row.
  virtual Result<ArrayPtr> Finish(Nanos now) = 0;

  /// Bytes that `Aggregator::Load` takes. They start with their format's version.
  virtual std::string Save() = 0;
};

/// An aggregate function with its settings, for one type of value. Safe from many threads.
class Aggregator {
 public:
  /// Checks the function and its settings, and that it takes `type`: null if there is no column.
  /// Event times are ticks of `unit`.
  static Result<std::shared_ptr<const Aggregator>> Make(const Aggregation& aggregation,
                                                        const TypePtr& type, TimeUnit unit);
  virtual ~Aggregator() = default;

  /// The form in which it takes values.
  virtual const Cells& input() const = 0;
  virtual TypePtr type() const = 0;

  /// The result for each frame.
  virtual Result<ArrayPtr> Slide(const Events& events, const Frames& frames) const = 0;

  /// These two must not outlive the aggregator.
  virtual std::unique_ptr<Accumulator> Start() const = 0;
  virtual Result<std::unique_ptr<Accumulator>> Load(std::string saved) const = 0;
};

using AggregatorPtr = std::shared_ptr<const Aggregator>;

/// The checks of `Aggregator::Make` that need no type.
Status Validate(const Aggregation& aggregation);

}  // namespace featurewell
