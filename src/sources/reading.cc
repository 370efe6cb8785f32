#include "sources/reading.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <ranges>

#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include "model/conform.h"
#include "model/text_values.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

Result<ArrayPtr> AsTimes(const ArrayPtr& stored, const TimeFormat& format, const TypePtr& type) {
  const TimeUnit unit = static_cast<const arrow::TimestampType&>(*type).unit();
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, format.Read(stored, unit));
  return times->View(type);
}

std::unique_ptr<ColumnStream> Conformed(const Dataset& dataset, size_t part,
                                        const WantedColumn& column,
                                        std::shared_ptr<ColumnStream> stored) {
  return StreamFrom([&dataset, part, &column, stored = std::move(stored)]() -> Result<ArrayPtr> {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr piece, stored->Next());
    if (!piece) return nullptr;
    auto conformed = column.time_format ? AsTimes(piece, *column.time_format, column.type)
                                        : Conform(piece, column.type);
    if (conformed.ok()) return conformed;
    return InContext(conformed.status(), ErrorKind::kData, dataset.Locate(part, column.name));
  });
}

Result<bool> AnyHasNanoseconds(const Dataset& dataset, const std::string& name,
                               Execution& execution) {
  std::atomic<bool> found = false;
  ARROW_RETURN_NOT_OK(execution.ParallelFor(dataset.part_count(), [&](size_t part) {
    const auto inspect = [&](const arrow::ArrayVector& arrays, int64_t /*rows*/) -> Status {
      ARROW_ASSIGN_OR_RAISE(const bool has_nanoseconds, HasNanoseconds(arrays[0]));
      if (has_nanoseconds) found = true;
      return Status::OK();
    };
    if (found || dataset.FileOf(part).origin != RowOrigin::kSource) return Status::OK();
    const ArrayPtr bounds = dataset.Bounds(part, name);
    if (bounds && bounds->length() == 1) return inspect({bounds}, 1);
    return ScanPart(dataset, part, {{WantedColumn{name}}}, inspect);
  }));
  return found.load();
}

}  // namespace

Status ScanPart(const Dataset& dataset, size_t part, std::span<const WantedColumn> columns,
                const std::function<Status(const arrow::ArrayVector&, int64_t)>& visit) {
  // Short enough that what is derived from a run stays in the processor's cache.
  constexpr int64_t kLongestRun = int64_t{32} * 1024;
  ARROW_ASSIGN_OR_RAISE(auto streams, dataset.Read(part, columns, std::nullopt));
  arrow::ArrayVector unvisited(columns.size());
  arrow::ArrayVector run(columns.size());
  for (int64_t row = 0; row < dataset.PartRows(part);) {
    int64_t length = std::min(kLongestRun, dataset.PartRows(part) - row);
    for (size_t c = 0; c < columns.size(); ++c) {
      if (!unvisited[c]) {
        ARROW_ASSIGN_OR_RAISE(unvisited[c], streams[c]->Next());
      }
      length = std::min(length, unvisited[c]->length());
    }
    for (size_t c = 0; c < columns.size(); ++c) {
      const bool is_whole = unvisited[c]->length() == length;
      run[c] = is_whole ? unvisited[c] : unvisited[c]->Slice(0, length);
      unvisited[c] = is_whole ? nullptr : unvisited[c]->Slice(length);
    }
    ARROW_RETURN_NOT_OK(visit(run, length));
    row += length;
  }
  return Status::OK();
}

Status ConsumeRows(const Dataset& dataset, std::span<const PartRows> selection,
                   std::span<const WantedColumn> columns, const Consumer& consume,
                   Execution& execution) {
  // A large part is worth opening once for each column, so that threads can share it.
  constexpr int64_t kLargePartRows = 100'000;
  struct Task {
    size_t chosen;
    size_t first_column;
    size_t column_count;
  };
  std::vector<Task> tasks;
  for (size_t c = 0; c < columns.size(); ++c) {
    for (size_t chosen = 0; chosen < selection.size(); ++chosen) {
      const bool is_large = dataset.PartRows(selection[chosen].part) >= kLargePartRows;
      if (is_large || c == 0) tasks.push_back({chosen, c, is_large ? 1 : columns.size()});
    }
  }
  return execution.ParallelFor(tasks.size(), [&](size_t index) -> Status {
    const Task& task = tasks[index];
    const size_t part = selection[task.chosen].part;
    const auto wanted = columns.subspan(task.first_column, task.column_count);
    ARROW_ASSIGN_OR_RAISE(auto streams, dataset.Read(part, wanted, selection[task.chosen].rows));
    for (size_t c = 0; c < wanted.size(); ++c) {
      const auto pieces = Conformed(dataset, part, wanted[c], std::move(streams[c]));
      ARROW_RETURN_NOT_OK(consume(task.chosen, task.first_column + c, *pieces));
    }
    return execution.Advance(dataset.PartRows(part) * std::ssize(wanted));
  });
}

Result<std::vector<arrow::ArrayVector>> ReadRows(const Dataset& dataset,
                                                 std::span<const PartRows> selection,
                                                 std::span<const WantedColumn> columns,
                                                 Execution& execution) {
  std::vector pieces(columns.size(), std::vector<arrow::ArrayVector>(selection.size()));
  const auto keep = [&](size_t chosen, size_t column, ColumnStream& stream) {
    return ForEachPiece(stream,
                        [&](const ArrayPtr& piece) { pieces[column][chosen].push_back(piece); });
  };
  ARROW_RETURN_NOT_OK(ConsumeRows(dataset, selection, columns, keep, execution));
  std::vector<arrow::ArrayVector> result(columns.size());
  for (size_t c = 0; c < columns.size(); ++c) {
    std::ranges::move(std::views::join(pieces[c]), std::back_inserter(result[c]));
  }
  return result;
}

Result<std::vector<WantedColumn>> AllColumns(const Dataset& dataset, Execution& execution) {
  std::vector<WantedColumn> columns;
  for (const std::string& name : dataset.ColumnNames()) {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, dataset.Describe(name, execution));
    columns.push_back({name, info.type, Lifetime::kLong});
  }
  return columns;
}

Result<std::shared_ptr<arrow::Table>> ReadTable(const Dataset& dataset, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const auto wanted, AllColumns(dataset, execution));
  std::vector<PartRows> everything;
  everything.reserve(dataset.part_count());
  for (size_t part = 0; part < dataset.part_count(); ++part) everything.push_back({part});
  ARROW_ASSIGN_OR_RAISE(auto pieces, ReadRows(dataset, everything, wanted, execution));
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  for (size_t c = 0; c < wanted.size(); ++c) {
    fields.push_back(arrow::field(wanted[c].name, wanted[c].type));
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(pieces[c]), wanted[c].type));
  }
  return arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns), dataset.rows());
}

Result<TablePtr> ReadAsStored(const Dataset::File& file, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr alone,
                        Dataset::Make(file.name, {{.name = file.name, .data = file.data}}, {}));
  return ReadTable(*alone, execution);
}

Result<ArrayPtr> Sample(const Dataset& dataset, const std::string& column) {
  constexpr int64_t kSampleRows = 256;
  if (dataset.part_count() == 0) return nullptr;
  std::vector<uint32_t> rows(static_cast<size_t>(std::min(kSampleRows, dataset.PartRows(0))));
  std::iota(rows.begin(), rows.end(), 0);
  ARROW_ASSIGN_OR_RAISE(auto streams, dataset.Read(0, {{WantedColumn{column}}}, rows));
  return streams[0]->Next();
}

Result<int64_t> EstimateValueBytes(const Dataset& dataset, const WantedColumn& column) {
  if (arrow::is_fixed_width(column.type->id())) return std::max(column.type->byte_width(), 1);
  ARROW_ASSIGN_OR_RAISE(ArrayPtr sample, Sample(dataset, column.name));
  if (!sample) return 0;
  ARROW_ASSIGN_OR_RAISE(sample, Decode(sample));
  const int64_t size =
      arrow::util::ReferencedBufferSize(*sample).ValueOr(arrow::util::TotalBufferSize(*sample));
  return (size / sample->length()) + 1;
}

Result<std::vector<std::string>> TimestampColumns(const Dataset& dataset) {
  std::vector<std::string> names;
  for (const std::string& name : dataset.ColumnNames()) {
    const auto stored = dataset.Stored(name);
    if (!stored.ok()) continue;
    arrow::Type::type id = PlainType(stored->type)->id();
    if (arrow::is_string(id) && dataset.rows() > 0) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr sample, Sample(dataset, name));
      ARROW_ASSIGN_OR_RAISE(sample, Conform(sample, arrow::utf8()));
      TextTypeGuess guess;
      guess.Observe(*sample);
      id = guess.type()->id();
    }
    if (id == arrow::Type::TIMESTAMP || (id == arrow::Type::DATE32 && dataset.IsPartition(name))) {
      names.push_back(name);
    }
  }
  return names;
}

Result<TimeColumn> TimeColumn::Resolve(const Dataset& dataset, const std::string& name,
                                       const TimeFormat& format, Execution& execution) {
  ARROW_RETURN_NOT_OK(dataset.RequireEverywhere(name));
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo stored, dataset.Stored(name));
  const std::string place = Concat("Time column ", Quote(name), " of ", Quote(dataset.name()));
  ARROW_ASSIGN_OR_RAISE(auto unit,
                        InContext(format.UnitFor(stored.type), ErrorKind::kSchema, place));
  if (!unit) {
    ARROW_ASSIGN_OR_RAISE(const bool is_fine, AnyHasNanoseconds(dataset, name, execution));
    unit = is_fine ? TimeUnit::NANO : TimeUnit::MICRO;
  }
  TimeColumn column{name, format, *unit};
  for (const TypePtr& type : dataset.ArchivedTypes(name)) {
    ARROW_ASSIGN_OR_RAISE(const auto own,
                          InContext(format.UnitFor(type), ErrorKind::kSchema, place));
    column.unit = std::max(column.unit, own.value_or(TimeUnit::NANO));
  }
  if (IsText(stored.type)) {
    // The usual mistake, a missing timestamp_format, shows in the first rows: say so at once.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr sample, Sample(dataset, name));
    if (sample) ARROW_RETURN_NOT_OK(InContext(column.Read(sample), ErrorKind::kData, place));
  }
  return column;
}

}  // namespace featurewell
