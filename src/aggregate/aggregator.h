#pragma once

#include <compare>
#include <memory>
#include <string>
#include <string_view>

#include "aggregate/cells.h"
#include "aggregate/events.h"
#include "aggregate/result_writer.h"
#include "model/definitions.h"

namespace featurewell {

/// One value as `Cells` hold it: a word or bytes.
struct Cell {
  int64_t word = 0;
  std::string_view bytes;

  friend std::strong_ordering operator<=>(const Cell&, const Cell&) = default;
};

/// The state of one aggregation over some of a key's events. For one thread at a time.
/// It points into the bytes that it is given, until `Save` or `Finish` empties it.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  /// Events may come in any order.
  virtual void Add(Cell value, EventOrder order) = 0;

  /// Adds the events behind what `Save` gave. Throws std::invalid_argument if that is damaged.
  virtual void Merge(std::string_view saved) = 0;

  virtual std::string Save() = 0;

  /// Writes the result at `now` as one row.
  virtual void Finish(Nanos now, ResultWriter& out) = 0;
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

  /// It must not outlive the aggregator.
  virtual std::unique_ptr<Accumulator> Start() const = 0;

  /// What accumulators finish into, and the column of that.
  virtual ResultWriter Results(size_t rows) const = 0;
  virtual Result<ArrayPtr> Finish(ResultWriter&& results) const = 0;
};

using AggregatorPtr = std::shared_ptr<const Aggregator>;

/// The checks of `Aggregator::Make` that need no type.
Status Validate(const Aggregation& aggregation);

}  // namespace featurewell
