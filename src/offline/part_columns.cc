#include "offline/part_columns.h"

#include <algorithm>
#include <utility>

#include <arrow/scalar.h>

#include "expr/function.h"

namespace featurewell {

PartColumns::PartColumns(const BoundLookup& lookup, size_t part)
    : lookup_(&lookup), part_(part), columns_(lookup.expression_columns) {
  for (const BoundKey& key : lookup.keys) keys_.push_back(columns_.Add(key.source.name));
}

Result<arrow::ArrayVector> PartColumns::Keys(const arrow::ArrayVector& run) const {
  arrow::ArrayVector keys(keys_.size());
  for (size_t k = 0; k < keys.size(); ++k) {
    const BoundKey& key = lookup_->keys[k];
    ARROW_ASSIGN_OR_RAISE(keys[k], Located(key.Encode(run[keys_[k]]), key.source.name));
  }
  return keys;
}

Result<ArrayPtr> PartColumns::Times(const TimeColumn& column, const arrow::ArrayVector& run) const {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr times,
                        Located(column.Read(run[times_.at(column.name)]), column.name));
  if (column.batch_delay == 0) return times;
  if (lookup_->dataset->FileOf(part_).origin == RowOrigin::kLive) return times;
  const arrow::DurationScalar delay(
      static_cast<int64_t>(column.batch_delay / NanosPerTick(column.unit)), column.unit);
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum delayed, expr::Compute("add_checked", {times, delay}));
  return delayed.make_array();
}

Result<ArrayPtr> PartColumns::Cells(const Lane& lane, const arrow::ArrayVector& run, int64_t rows,
                                    const ArrayPtr& needed) const {
  if (const auto* times = std::get_if<TimeColumn>(&lane.source)) return Times(*times, run);
  const auto& source = std::get<SourceExpression>(lane.source);
  const auto encode = [&]() -> Result<ArrayPtr> {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, source.Evaluate(run, rows, needed));
    auto cells = lane.cells.Encode(values);
    if (cells.ok() || !needed) return cells;
    ARROW_ASSIGN_OR_RAISE(
        const auto masked,
        expr::Compute("if_else", {needed, values, MakeNullScalar(values->type())}));
    return lane.cells.Encode(masked.make_array());
  };
  return About("aggregating", source.text(), ErrorKind::kData, encode());
}

Result<ArrayPtr> PartColumns::Located(Result<ArrayPtr> values, const std::string& column) const {
  if (values.ok()) return values;
  return InContext(values.status(), ErrorKind::kData, lookup_->dataset->Locate(part_, column));
}

int64_t CountUnplaced(arrow::ArrayVector keys, const ArrayPtr& times, const ArrayPtr& is_kept) {
  arrow::ArrayVector with_nulls = std::move(keys);
  with_nulls.push_back(times);
  std::erase_if(with_nulls,
                [](const ArrayPtr& array) { return !array || array->null_count() == 0; });
  int64_t count = 0;
  for (int64_t row = 0; !with_nulls.empty() && row < with_nulls[0]->length(); ++row) {
    const auto is_null = [row](const ArrayPtr& array) { return array->IsNull(row); };
    count +=
        std::ranges::any_of(with_nulls, is_null) && (!is_kept || IsTrue(*is_kept, row)) ? 1 : 0;
  }
  return count;
}

}  // namespace featurewell
