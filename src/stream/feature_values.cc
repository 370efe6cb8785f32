#include "stream/feature_values.h"

#include <utility>

#include <arrow/scalar.h>
#include <arrow/table.h>

#include "api/training.h"
#include "model/conform.h"
#include "offline/training_run.h"
#include "online/entity_keys.h"
#include "online/response.h"
#include "publish/pushed_rows.h"
#include "stream/bisect.h"

namespace featurewell::stream {

Result<TablePtr> DistinctKeys(const FeatureView& view, const arrow::Table& rows) {
  if (view.keys.empty()) {
    return arrow::Table::Make(arrow::schema({}), arrow::ArrayVector(), rows.num_rows() > 0 ? 1 : 0);
  }
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  arrow::ArrayVector as_keys;
  for (const Field& key : view.keys) {
    const ColumnPtr column = rows.GetColumnByName(key.name);
    ARROW_ASSIGN_OR_RAISE(
        const ArrayPtr values,
        column ? Joined(*column) : arrow::MakeArrayOfNull(arrow::int64(), rows.num_rows()));
    const TypePtr type = arrow::is_floating(values->type_id()) ? arrow::int64() : values->type();
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Conform(values, type));
    ARROW_ASSIGN_OR_RAISE(as_keys.emplace_back(), AsKeyOf(columns.back(), type, key.name));
    fields.push_back(arrow::field(key.name, type));
  }
  ARROW_ASSIGN_OR_RAISE(EntityKeys keys,
                        EntityKeys::Encode(as_keys, static_cast<size_t>(rows.num_rows())));
  const std::vector<uint32_t> key_of_row = keys.KeepDistinct();
  std::vector<int64_t> last_row(keys.size());
  for (size_t row = 0; row < key_of_row.size(); ++row) {
    if (key_of_row[row] != EntityKeys::kNone) last_row[key_of_row[row]] = static_cast<int64_t>(row);
  }
  return KeepRows(arrow::Table::Make(arrow::schema(std::move(fields)), columns), [&](int64_t row) {
    const uint32_t key = key_of_row[static_cast<size_t>(row)];
    return key != EntityKeys::kNone && last_row[key] == row;
  });
}

Result<TablePtr> ComputeFeatures(const FeatureView& view, const TablePtr& keys, int64_t time_us,
                                 SourceLocations locations, Execution& execution) {
  const std::string time_column = "__time";
  const arrow::TimestampScalar time(time_us, TimeUnit::MICRO, "UTC");
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, arrow::MakeArrayFromScalar(time, keys->num_rows()));
  Source labels{{.name = "the keys"}};
  labels.table = labels.name;
  ARROW_RETURN_NOT_OK(SetColumn(locations.tables[labels.table] = keys, time_column, times));
  SourceOpener opener(std::move(locations), execution);
  const TrainingRequest request{.features = {.projections = {{.view = view.name}}},
                                .labels = labels,
                                .options = {.timestamp_field = time_column}};
  const std::vector views{view};
  ARROW_ASSIGN_OR_RAISE(const JobPtr job, PlanTraining(request, FinderOf(views), opener));
  TrainingRun run(job, execution.observer());
  ARROW_ASSIGN_OR_RAISE(const TablePtr none, arrow::Table::MakeEmpty(job->schema));
  std::vector chunks{none};
  while (true) {
    ARROW_ASSIGN_OR_RAISE(TablePtr chunk, run.Next());
    if (!chunk) break;
    chunks.push_back(std::move(chunk));
  }
  ARROW_ASSIGN_OR_RAISE(const TablePtr all, arrow::ConcatenateTables(chunks));
  return all->RemoveColumn(keys->num_columns());
}

}  // namespace featurewell::stream
