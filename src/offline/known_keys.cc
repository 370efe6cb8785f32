#include "offline/known_keys.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include <arrow/compute/api_vector.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/initialize.h>
#include <arrow/compute/row/grouper.h>
#include <arrow/table.h>

#include "model/conform.h"
#include "offline/part_columns.h"
#include "offline/pruning.h"
#include "runtime/array_builders.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

namespace compute = arrow::compute;

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();

bool HasOwnKeys(const Step& step) {
  const auto is_chained = [](const KeyBinding& key) { return key.origin.step.has_value(); };
  return !step.keys.empty() && std::ranges::none_of(step.keys, is_chained);
}

/// Gathers the distinct values of the label columns that the plan's keys name.
class KeyCollector {
 public:
  KeyCollector(const TimeRange& range, SourceOpener& opener) : range_(range), opener_(&opener) {}

  /// Sorted by key or, before that, by when they are first seen.
  Result<KeysInOrderSeen> Collect(const Plan& plan, bool in_order_seen) {
    ARROW_RETURN_NOT_OK(compute::Initialize());
    for (const Step& step : plan.steps) {
      if (HasOwnKeys(step)) ARROW_RETURN_NOT_OK(InView(step.name, Declare(step)));
    }
    if (columns_.fields().empty()) {
      return KeysInOrderSeen{arrow::Table::Make(arrow::schema({}), arrow::ArrayVector(), 1),
                             {std::numeric_limits<int64_t>::min()}};
    }
    std::vector<arrow::TypeHolder> types;
    for (const auto& field : columns_.fields()) types.emplace_back(field->type());
    ARROW_ASSIGN_OR_RAISE(grouper_, compute::Grouper::Make(types));
    for (const Step& step : plan.steps) {
      if (HasOwnKeys(step)) ARROW_RETURN_NOT_OK(InView(step.name, Scan(step)));
    }
    return Sorted(in_order_seen);
  }

 private:
  Status Declare(const Step& step) {
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener_->Open(step.view));
    arrow::FieldVector fields;
    for (const KeyBinding& key : step.keys) {
      ARROW_ASSIGN_OR_RAISE(const ColumnInfo info,
                            KeyType(key.source, *dataset, opener_->execution()));
      const bool is_widened = arrow::is_floating(info.type->id());
      const TypePtr type = IsText(info.type) ? arrow::utf8() : PlainType(info.type);
      fields.push_back(arrow::field(key.origin.name, is_widened ? arrow::int64() : type));
    }
    ARROW_RETURN_NOT_OK(columns_.Add(fields, "this view"));
    return columns_.RequireConsistent();
  }

  Status Scan(const Step& step) {
    Execution& execution = opener_->execution();
    const auto is_stored = [&](const Field& feature) { return IsStored(step.view, feature.name); };
    const bool only_windows =
        !step.view.aggregations.empty() && std::ranges::none_of(step.view.features, is_stored);
    ARROW_ASSIGN_OR_RAISE(BoundLookup rows, BindRows(step, only_windows, {}, *opener_));
    std::vector<size_t> places;
    places.reserve(step.keys.size());
    for (const KeyBinding& key : step.keys) {
      places.push_back(rows.expression_columns.Add(key.source.name));
    }
    const Dataset& dataset = *rows.dataset;
    execution.BeginStage("Finding keys", dataset.rows());
    return execution.ParallelFor(dataset.part_count(), [&](size_t part) {
      const auto known =
          rows.event_time ? KnownTimes(dataset, part, *rows.event_time) : std::nullopt;
      if (known && (known->last < range_.first || known->first > range_.last)) return Status::OK();
      PartColumns columns(rows, part);
      if (rows.event_time) columns.AddTime(*rows.event_time);
      for (const TimeColumn& arrival : rows.arrivals) columns.AddTime(arrival);
      return ScanPart(dataset, part, columns.wanted(), [&](arrow::ArrayVector run, int64_t count) {
        ARROW_ASSIGN_OR_RAISE(const int64_t kept, KeepRows(rows.filter, run, count));
        ARROW_ASSIGN_OR_RAISE(auto seen_from, SeenFrom(rows, columns, run, kept));
        ARROW_RETURN_NOT_OK(Add(step, places, run, seen_from));
        return execution.Advance(count);
      });
    });
  }

  /// The first microsecond at which a label sees each row; `kNever` if it is out of range.
  Result<std::vector<int64_t>> SeenFrom(const BoundLookup& rows, const PartColumns& columns,
                                        const arrow::ArrayVector& run, int64_t count) const {
    std::vector<int64_t> seen_from(static_cast<size_t>(count), std::numeric_limits<int64_t>::min());
    const auto wait_for = [&](const TimeColumn& column, bool is_event_time) -> Status {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, columns.Times(column, run));
      auto seen = seen_from.begin();
      for (const auto tick : static_cast<const arrow::TimestampArray&>(*times)) {
        const Nanos instant = tick ? ToNanos(*tick, column.unit) : -kForever;
        const Nanos micros =
            -FloorDivideNanos(-instant - (is_event_time ? rows.lag : 0), kNanosPerMicro);
        const bool is_out =
            is_event_time && (!tick || instant < range_.first || instant > range_.last);
        *seen = is_out || *seen == kNever
                    ? kNever
                    : static_cast<int64_t>(std::clamp<Nanos>(micros, *seen, kNever - 1));
        ++seen;
      }
      return Status::OK();
    };
    if (rows.event_time) ARROW_RETURN_NOT_OK(wait_for(*rows.event_time, true));
    for (const TimeColumn& arrival : rows.arrivals) ARROW_RETURN_NOT_OK(wait_for(arrival, false));
    return seen_from;
  }

  /// `places` says where `run` has each of the step's keys.
  Status Add(const Step& step, const std::vector<size_t>& places, const arrow::ArrayVector& run,
             std::vector<int64_t>& seen_from) {
    const int64_t rows = std::ssize(seen_from);
    arrow::ArrayVector keys;
    for (const auto& field : columns_.fields()) {
      const auto is_field = [&](const KeyBinding& key) { return key.origin.name == field->name(); };
      const auto k =
          static_cast<size_t>(std::ranges::find_if(step.keys, is_field) - step.keys.begin());
      ArrayPtr stored =
          k < places.size() ? run[places[k]] : std::make_shared<arrow::NullArray>(rows);
      if (arrow::is_floating(stored->type_id())) {
        ARROW_ASSIGN_OR_RAISE(stored, EncodeKeys(stored, KeyEncoding::kWord));
      }
      ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), Conform(stored, field->type()));
      for (int64_t row = 0; k < places.size() && row < rows; ++row) {
        if (keys.back()->IsNull(row)) seen_from[static_cast<size_t>(row)] = kNever;
      }
    }
    const auto is_kept =
        MakeBitmap(seen_from.size(), [&](size_t row) { return seen_from[row] != kNever; });
    std::erase(seen_from, kNever);
    ARROW_ASSIGN_OR_RAISE(
        const auto kept,
        compute::Filter(arrow::RecordBatch::Make(arrow::schema(columns_.fields()), rows, keys),
                        arrow::BooleanArray(rows, is_kept)));
    const compute::ExecBatch batch(*kept.record_batch());
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum ids, grouper_->Consume(compute::ExecSpan(batch)));
    first_seen_.resize(grouper_->num_groups(), kNever);
    const uint32_t* id = ids.array()->GetValues<uint32_t>(1);
    for (size_t i = 0; i < seen_from.size(); ++i) {
      first_seen_[id[i]] = std::min(first_seen_[id[i]], seen_from[i]);
    }
    return Status::OK();
  }

  Result<KeysInOrderSeen> Sorted(bool in_order_seen) const {
    ARROW_ASSIGN_OR_RAISE(const compute::ExecBatch distinct, grouper_->GetUniques());
    ARROW_ASSIGN_OR_RAISE(auto keys, distinct.ToRecordBatch(arrow::schema(columns_.fields())));
    const int count = keys->num_columns();
    const auto seen =
        std::make_shared<arrow::Int64Array>(first_seen_.size(), arrow::Buffer::Wrap(first_seen_));
    ARROW_ASSIGN_OR_RAISE(keys, keys->AddColumn(count, "", seen));
    std::vector<compute::SortKey> order;
    if (in_order_seen) order.emplace_back(count);
    for (int column = 0; column < count; ++column) order.emplace_back(column);
    ARROW_ASSIGN_OR_RAISE(const auto indices,
                          compute::SortIndices(keys, compute::SortOptions(order)));
    ARROW_ASSIGN_OR_RAISE(const auto sorted, compute::Take(keys, indices));
    const auto times =
        sorted.record_batch()->column_data(count)->GetSpan<int64_t>(1, keys->num_rows());
    ARROW_ASSIGN_OR_RAISE(keys, sorted.record_batch()->RemoveColumn(count));
    ARROW_ASSIGN_OR_RAISE(auto table, arrow::Table::FromRecordBatches({keys}));
    return KeysInOrderSeen{std::move(table), {times.begin(), times.end()}};
  }

  TimeRange range_;
  SourceOpener* opener_;
  SchemaUnion columns_;
  std::mutex mutex_;
  std::unique_ptr<compute::Grouper> grouper_;
  std::vector<int64_t> first_seen_;  ///< For each of its groups.
};

}  // namespace

Result<KeysInOrderSeen> KeysUpTo(const Plan& plan, Nanos end, SourceOpener& opener) {
  return KeyCollector({-kForever, end}, opener).Collect(plan, /*in_order_seen=*/true);
}

Result<DatasetPtr> LabelsForRange(const Plan& plan, const TimeRange& range, SourceOpener& opener) {
  if (range.empty()) {
    return Error(ErrorKind::kArgument, "start_date (", FormatInstant(range.first),
                 ") is after end_date (", FormatInstant(range.last), "). Swap them.");
  }
  ARROW_ASSIGN_OR_RAISE(const KeysInOrderSeen known,
                        KeyCollector(range, opener).Collect(plan, /*in_order_seen=*/false));
  TablePtr labels = known.keys;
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
