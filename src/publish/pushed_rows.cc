#include "publish/pushed_rows.h"

#include <algorithm>
#include <utility>

#include <arrow/scalar.h>
#include <arrow/table.h>

#include "online/nested_values.h"
#include "online/vector_index.h"
#include "runtime/hash.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

Status RequireColumns(const Layout& layout, const arrow::Table& rows) {
  const Source& source = layout.view.source;
  std::vector<std::string> missing;
  for (const std::string& name : layout.inputs->field_names()) {
    const bool may_be_left_out =
        FindNamed(layout.features, name) == nullptr &&
        (name == source.created_timestamp_column || name == source.available_at_column ||
         name == source.event_id_column);
    if (!may_be_left_out && !rows.GetColumnByName(name)) missing.push_back(name);
  }
  if (missing.empty()) return Status::OK();
  return Error(ErrorKind::kSchema, "the rows lack ", QuoteAll(missing),
               ". A row replaces all of its key's features, so give every column.");
}

}  // namespace

Status SetColumn(TablePtr& table, const std::string& name, const ArrayPtr& values) {
  const int place = table->schema()->GetFieldIndex(name);
  const auto field = arrow::field(name, values->type());
  const auto column = std::make_shared<arrow::ChunkedArray>(values);
  return (place < 0 ? table->AddColumn(table->num_columns(), field, column)
                    : table->SetColumn(place, field, column))
      .Value(&table);
}

Result<PushedRows> PushedRows::Of(const TablePtr& given, const Source& source) {
  ARROW_ASSIGN_OR_RAISE(const auto whole, given->CombineChunksToBatch());
  SchemaUnion names;
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (int c = 0; c < whole->num_columns(); ++c) {
    std::string name = whole->column_name(c);
    const auto mapped = source.field_mapping.find(name);
    if (mapped != source.field_mapping.end() && !whole->GetColumnByName(mapped->second)) {
      name = mapped->second;
    }
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), Decode(whole->column(c)));
    fields.push_back(arrow::field(name, columns.back()->type()));
  }
  ARROW_RETURN_NOT_OK(InContext(names.Add(fields), ErrorKind::kSchema, "The batch"));
  return PushedRows{
      arrow::Table::Make(arrow::schema(std::move(fields)), columns, whole->num_rows())};
}

uint64_t PushedRows::ContentHash() const {
  const std::vector<RowStamp> no_stamps(static_cast<size_t>(table->num_rows()));
  uint64_t sum = 0;
  for (int c = 0; c < table->num_columns(); ++c) {
    const TypePtr& type = table->field(c)->type();
    if (!HasStoredForm(*type)) continue;
    uint64_t hash = HashBytes(table->field(c)->name());
    const EncodedValues encoded = RowCodec({type}).Encode(no_stamps, table->column(c)->chunks());
    for (const std::string_view value : encoded.values) hash = HashBytes(value, hash);
    sum += hash;
  }
  return sum;
}

Status PushedRows::Stamp(uint64_t batch, Nanos arrival, const Source& source) {
  arrow::BinaryBuilder ids;
  for (uint32_t row = 0; std::cmp_less(row, table->num_rows()); ++row) {
    std::string id;
    AppendFixed(id, batch);
    AppendBigEndian(id, row);
    ARROW_RETURN_NOT_OK(ids.Append(id));
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_ids, ids.Finish());
  return Stamp(all_ids, arrival, source);
}

Status PushedRows::Stamp(const ArrayPtr& ids, Nanos arrival, const Source& source) {
  // Rounded down: a label at the time of a read that saw the rows must see them too.
  const arrow::TimestampScalar time(static_cast<int64_t>(arrival / kNanosPerMicro), TimeUnit::MICRO,
                                    "UTC");
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, arrow::MakeArrayFromScalar(time, table->num_rows()));
  ARROW_RETURN_NOT_OK(SetColumn(table, kArrivedAt, times) & SetColumn(table, kPushId, ids));
  const std::string& own = source.available_at_column;
  return own.empty() || table->GetColumnByName(own) ? Status::OK() : SetColumn(table, own, times);
}

RecordSink KeptRecords::Sink() {
  return [this](std::span<const Record> records) {
    const auto bytes = std::make_shared<std::string>();
    for (const Record& record : records) bytes->append(record.key).append(record.value);
    const std::scoped_lock lock(*mutex_);
    ByteReader kept(*bytes_.emplace_back(bytes));
    for (const Record& record : records) {
      const std::string_view key = kept.Take(record.key.size());
      records_.push_back({record.hash, record.sequence, key, kept.Take(record.value.size())});
    }
    return Status::OK();
  };
}

Result<EncodedBatch> EncodedBatch::Of(LayoutPtr layout, const TablePtr& rows,
                                      const FeastRedis* feast, Nanos arrival,
                                      Execution& execution) {
  ARROW_RETURN_NOT_OK(RequireColumns(*layout, *rows));
  ARROW_ASSIGN_OR_RAISE(
      const DatasetPtr dataset,
      layout->no_rows->WithOnly(
          {{.name = "the batch", .data = OpenTable(rows), .origin = RowOrigin::kLive}}));
  EncodedBatch batch{std::move(layout)};
  const ViewScan scan{*batch.layout, dataset, {}, execution};
  ScanTally tally;
  if (batch.layout->has_rows()) {
    ARROW_ASSIGN_OR_RAISE(tally, scan.Rows(batch.rows.Sink(), feast, arrival));
  }
  if (batch.layout->has_events()) {
    ARROW_ASSIGN_OR_RAISE(tally, scan.Events(batch.events.Sink()));
  }
  batch.unplaced = tally.unplaced;
  batch.times = tally.times;
  return batch;
}

Status RequireVectorLengths(const ViewState& state, const Layout& layout,
                            const arrow::Table& rows) {
  const Version* active = state.FindVersion(state.active);
  if (active == nullptr || active->revision != layout.revision) return Status::OK();
  for (const auto& [name, length] : active->vector_lengths) {
    Field feature{{.name = name}};
    feature.vector_length = length;
    for (const ArrayPtr& piece : rows.GetColumnByName(name)->chunks()) {
      ARROW_RETURN_NOT_OK(Vectors::Of(piece, feature));
    }
  }
  return Status::OK();
}

}  // namespace featurewell
