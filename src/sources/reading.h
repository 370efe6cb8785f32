#pragma once

#include <functional>
#include <span>
#include <vector>

#include "model/time_column.h"
#include "sources/dataset.h"

namespace featurewell {

/// Calls `visit` with consecutive runs of one part's rows: an array for each column, as stored,
/// and the length that they share.
Status ScanPart(const Dataset& dataset, size_t part, std::span<const WantedColumn> columns,
                const std::function<Status(const arrow::ArrayVector&, int64_t rows)>& visit);

struct PartRows {
  size_t part = 0;
  Rows rows;
};

/// Calls `consume` once for each chosen part and column, in parallel, with its rows as pieces of
/// the wanted type. Counts a part's rows as work done for each column.
using Consumer = std::function<Status(size_t chosen, size_t column, ColumnStream& pieces)>;
Status ConsumeRows(const Dataset& dataset, std::span<const PartRows> selection,
                   std::span<const WantedColumn> columns, const Consumer& consume,
                   Execution& execution);

/// The chosen rows of each column, in order, as pieces of its wanted type.
Result<std::vector<arrow::ArrayVector>> ReadRows(const Dataset& dataset,
                                                 std::span<const PartRows> selection,
                                                 std::span<const WantedColumn> columns,
                                                 Execution& execution);

/// Every column, with the type that `Dataset::Describe` finds.
Result<std::vector<WantedColumn>> AllColumns(const Dataset& dataset, Execution& execution);

Result<std::shared_ptr<arrow::Table>> ReadTable(const Dataset& dataset, Execution& execution);

/// One file of the archive, in its own columns and types.
Result<TablePtr> ReadAsStored(const Dataset::File& file, Execution& execution);

/// The first rows of a column, as stored; null if there are no rows.
Result<ArrayPtr> Sample(const Dataset& dataset, const std::string& column);

/// About how much memory one value of `column` takes. Samples it if its width varies.
Result<int64_t> EstimateValueBytes(const Dataset& dataset, const WantedColumn& column);

/// The columns that could be a row's time: timestamps, text that starts as ISO 8601 timestamps,
/// and partitions by date. Other dates are more often facts, such as a birthday.
Result<std::vector<std::string>> TimestampColumns(const Dataset& dataset);

/// A column of times, with all that is needed to read it as ticks of one unit.
struct TimeColumn {
  std::string name;
  TimeFormat format{""};
  TimeUnit unit = TimeUnit::SECOND;
  /// If not zero, it stands for the arrival of batch rows: this long after the column's time.
  Nanos batch_delay = 0;

  /// Finds the unit that holds every value, which for text means reading the column.
  static Result<TimeColumn> Resolve(const Dataset& dataset, const std::string& name,
                                    const TimeFormat& format, Execution& execution);

  Result<ArrayPtr> Read(const ArrayPtr& stored) const { return format.Read(stored, unit); }
};

}  // namespace featurewell
