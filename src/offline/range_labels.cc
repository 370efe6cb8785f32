#include "offline/range_labels.h"

#include <algorithm>
#include <mutex>

#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/table.h>

#include "model/conform.h"
#include "offline/binding.h"
#include "offline/pruning.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

namespace compute = arrow::compute;

/// Gathers the distinct values of the label columns that the plan's keys name.
class KeyCollector {
 public:
  KeyCollector(const TimeRange& range, SourceOpener& opener) : range_(range), opener_(&opener) {}

  Status Declare(const Lookup& lookup) {
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener_->Open(lookup.view.source));
    arrow::FieldVector fields;
    for (const KeyBinding& key : lookup.keys) {
      ARROW_ASSIGN_OR_RAISE(const ColumnInfo info,
                            KeyType(key.source, *dataset, opener_->execution()));
      const bool is_widened = arrow::is_floating(info.type->id());
      const TypePtr type = IsText(info.type) ? arrow::utf8() : PlainType(info.type);
      fields.push_back(arrow::field(key.label_column, is_widened ? arrow::int64() : type));
    }
    ARROW_RETURN_NOT_OK(columns_.Add(fields, "this view"));
    return columns_.RequireConsistent();
  }

  Status Collect(const Lookup& lookup) {
    Execution& execution = opener_->execution();
    const Source& source = lookup.view.source;
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener_->Open(source));
    ARROW_ASSIGN_OR_RAISE(const auto time,
                          BindTime(source, source.timestamp_field, *dataset, execution));
    if (!grouper_) {
      std::vector<arrow::TypeHolder> types;
      for (const auto& field : columns_.fields()) types.emplace_back(field->type());
      ARROW_ASSIGN_OR_RAISE(grouper_, compute::Grouper::Make(types));
    }
    std::vector<WantedColumn> wanted;
    wanted.reserve(lookup.keys.size() + 1);
    for (const KeyBinding& key : lookup.keys) wanted.push_back({key.source.name});
    if (time) wanted.push_back({time->name});
    execution.BeginStage("Finding keys", dataset->rows());
    return execution.ParallelFor(dataset->part_count(), [&](size_t part) {
      const auto known = time ? KnownTimes(*dataset, part, *time) : std::nullopt;
      if (known && (known->last < range_.first || known->first > range_.last)) return Status::OK();
      return ScanPart(*dataset, part, wanted, [&](const arrow::ArrayVector& run, int64_t rows) {
        ARROW_RETURN_NOT_OK(Add(lookup, time, run));
        return execution.Advance(rows);
      });
    });
  }

  Result<std::shared_ptr<arrow::Table>> SortedKeys() const {
    if (!grouper_) return arrow::Table::Make(arrow::schema({}), arrow::ArrayVector(), 1);
    ARROW_ASSIGN_OR_RAISE(const compute::ExecBatch distinct, grouper_->GetUniques());
    ARROW_ASSIGN_OR_RAISE(const auto keys,
                          distinct.ToRecordBatch(arrow::schema(columns_.fields())));
    std::vector<compute::SortKey> order;
    for (const auto& field : columns_.fields()) order.emplace_back(field->name());
    ARROW_ASSIGN_OR_RAISE(const auto indices,
                          compute::SortIndices(keys, compute::SortOptions(order)));
    ARROW_ASSIGN_OR_RAISE(const auto sorted, compute::Take(keys, indices));
    return arrow::Table::FromRecordBatches({sorted.record_batch()});
  }

 private:
  /// `run` has the lookup's keys and then its time.
  Status Add(const Lookup& lookup, const std::optional<TimeColumn>& time,
             const arrow::ArrayVector& run) {
    const int64_t rows = run.front()->length();
    std::vector<bool> is_kept(static_cast<size_t>(rows), true);
    const auto keep_if = [&](const auto& keeps) {
      for (int64_t row = 0; row < rows; ++row) {
        if (!keeps(row)) is_kept[static_cast<size_t>(row)] = false;
      }
    };
    if (time) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, time->Read(run.back()));
      keep_if([&, ticks = times->data()->GetValues<int64_t>(1)](int64_t row) {
        const Nanos instant = ToNanos(ticks[row], time->unit);
        return times->IsValid(row) && instant >= range_.first && instant <= range_.last;
      });
    }
    arrow::ArrayVector keys;
    for (const auto& field : columns_.fields()) {
      const auto k = static_cast<size_t>(
          std::ranges::find(lookup.keys, field->name(), &KeyBinding::label_column) -
          lookup.keys.begin());
      ArrayPtr stored = k < lookup.keys.size() ? run[k] : std::make_shared<arrow::NullArray>(rows);
      if (arrow::is_floating(stored->type_id())) {
        ARROW_ASSIGN_OR_RAISE(stored, EncodeKeys(stored, KeyEncoding::kWord));
      }
      ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), Conform(stored, field->type()));
      if (k < lookup.keys.size()) keep_if([&](int64_t row) { return keys.back()->IsValid(row); });
    }
    arrow::BooleanBuilder builder;
    ARROW_RETURN_NOT_OK(builder.AppendValues(is_kept));
    ARROW_ASSIGN_OR_RAISE(const auto mask, builder.Finish());
    ARROW_ASSIGN_OR_RAISE(
        const auto kept,
        compute::Filter(arrow::RecordBatch::Make(arrow::schema(columns_.fields()), rows, keys),
                        mask));
    const compute::ExecBatch batch(*kept.record_batch());
    const std::scoped_lock lock(mutex_);
    return grouper_->Populate(compute::ExecSpan(batch));
  }

  TimeRange range_;
  SourceOpener* opener_;
  SchemaUnion columns_;
  std::mutex mutex_;
  std::unique_ptr<compute::Grouper> grouper_;
};

}  // namespace

Result<DatasetPtr> LabelsForRange(const Plan& plan, const TimeRange& range, SourceOpener& opener) {
  if (range.empty()) {
    return Error(ErrorKind::kArgument, "start_date (", FormatInstant(range.first),
                 ") is after end_date (", FormatInstant(range.last), "). Swap them.");
  }
  ARROW_RETURN_NOT_OK(compute::Initialize());
  KeyCollector collector(range, opener);
  for (const Lookup& lookup : plan.lookups) {
    ARROW_RETURN_NOT_OK(InView(lookup.name, collector.Declare(lookup)));
  }
  for (const Lookup& lookup : plan.lookups) {
    if (!lookup.keys.empty()) ARROW_RETURN_NOT_OK(InView(lookup.name, collector.Collect(lookup)));
  }
  ARROW_ASSIGN_OR_RAISE(auto labels, collector.SortedKeys());
  const arrow::TimestampScalar end(static_cast<int64_t>(range.last / kNanosPerMicro),
                                   TimeUnit::MICRO, "UTC");
  ARROW_ASSIGN_OR_RAISE(const auto times, arrow::MakeArrayFromScalar(end, labels->num_rows()));
  ARROW_ASSIGN_OR_RAISE(
      labels, labels->AddColumn(labels->num_columns(), arrow::field(kUsualTimeColumn, end.type),
                                std::make_shared<arrow::ChunkedArray>(times)));
  const std::string name = "the keys in the date range";
  return Dataset::Make(name, {{.name = name, .data = OpenTable(labels)}}, {});
}

}  // namespace featurewell
