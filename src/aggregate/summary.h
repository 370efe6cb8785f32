#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "aggregate/aggregator.h"

namespace featurewell {

/// One aggregation, with or without `by`, over events and over saved summaries of others. It builds
/// a column of results, a row at a time. For one thread.
///
/// Bytes that it is given must last until the next `Save` or `EndRow`. Both of those empty it.
class Summary {
 public:
  /// `categories` are `kNone` unless there is a `by`. Both must outlive it.
  Summary(const Aggregator& aggregator, const Cells& categories, size_t rows);

  void Add(Cell value, Cell category, EventOrder order) { StateOf(category).Add(value, order); }

  /// Adds the events behind what `Save` gave. Throws std::invalid_argument if that is damaged.
  void Merge(std::string_view saved);

  std::string Save();

  void EndRow(Nanos now);

  /// Call once, after as many `EndRow` as there are rows.
  Result<ArrayPtr> Finish();

 private:
  bool has_categories() const { return categories_->kind() != Cells::Kind::kNone; }
  Accumulator& StateOf(Cell category);

  const Aggregator* aggregator_;
  const Cells* categories_;
  std::unique_ptr<Accumulator> only_state_;
  std::map<Cell, std::unique_ptr<Accumulator>> states_;

  ResultWriter results_;
  ResultWriter keys_{0, /*is_list=*/true};
};

}  // namespace featurewell
