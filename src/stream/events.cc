#include "stream/events.h"

#include <algorithm>

#include <arrow/table.h>

#include "online/response.h"
#include "sources/reading.h"
#include "stream/bisect.h"

namespace featurewell::stream {
namespace {

constexpr int64_t kRowsAtOnce = 250'000;

/// Rows may be older than a column. It is null in them, as it is in a training set.
Result<TablePtr> WithEveryInput(TablePtr rows, const Layout& layout) {
  for (const auto& field : layout.inputs->fields()) {
    if (rows->GetColumnByName(field->name())) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr nulls,
                          arrow::MakeArrayOfNull(field->type(), rows->num_rows()));
    ARROW_ASSIGN_OR_RAISE(rows,
                          rows->AddColumn(0, field, std::make_shared<arrow::ChunkedArray>(nulls)));
  }
  return rows;
}

}  // namespace

Result<const Events::Encoded*> Events::For(const LayoutPtr& layout, const FeastRedis* feast,
                                           Execution& execution) {
  const std::pair name(layout->revision, feast);
  if (encoded_.contains(name)) return &encoded_.at(name);
  ARROW_ASSIGN_OR_RAISE(const TablePtr rows, WithEveryInput(rows_, *layout));
  const auto encode = [&](const TablePtr& some) {
    return Catching([&] { return EncodedBatch::Of(layout, some, feast, Now(), execution); });
  };
  Result<EncodedBatch> batch = encode(rows);
  std::map<int64_t, std::string> unfit;
  if (!batch.ok()) {
    // What fails with no rows is no row's fault.
    ARROW_RETURN_NOT_OK(encode(rows->Slice(0, 0)));
    ARROW_RETURN_NOT_OK(Bisect(
        0, rows->num_rows(),
        [&](int64_t first, int64_t count) { return encode(rows->Slice(first, count)).status(); },
        [&](int64_t row, const Status& why) {
          unfit[row] = InView(layout->view.name, why).message();
          return Status::OK();
        }));
    ARROW_ASSIGN_OR_RAISE(const TablePtr fit,
                          KeepRows(rows, [&](int64_t row) { return !unfit.contains(row); }));
    batch = encode(fit);
  }
  ARROW_RETURN_NOT_OK(batch);
  return &encoded_.emplace(name, Encoded{*std::move(batch), std::move(unfit)}).first->second;
}

std::vector<int64_t> TimesOf(const arrow::Table& rows, const std::string& name) {
  const ColumnPtr column = rows.GetColumnByName(name);
  if (!column || column->type()->id() != arrow::Type::TIMESTAMP) return {};
  const int64_t scale =
      NanosPerTick(static_cast<const arrow::TimestampType&>(*column->type()).unit());
  std::vector<int64_t> times;
  times.reserve(static_cast<size_t>(column->length()));
  for (const ArrayPtr& piece : column->chunks()) {
    for (const std::optional<int64_t> tick : static_cast<const arrow::TimestampArray&>(*piece)) {
      times.push_back(tick ? *tick * scale : kEarliestNanos);
    }
  }
  return times;
}

Backlog Backlog::Between(const Marks& from, const Positions& to) {
  Backlog backlog;
  for (const auto& [partition, position] : to) {
    const Mark mark = from.contains(partition) ? from.at(partition) : Mark();
    if (mark.next >= position.next) continue;
    backlog.places[StreamedId::HashOf(partition)] = {mark.next, position.next};
    backlog.after_file =
        std::min(backlog.after_file, std::max(mark.file, position.began_after_file));
  }
  return backlog;
}

Status Backlog::Read(const StreamArchive& archive, int64_t events_from, Execution& execution,
                     const std::function<Status(Events&)>& visit) const {
  if (empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const auto files, archive.Open({after_file, events_from}, execution));
  std::vector<TablePtr> gathered;
  int64_t count = 0;
  const auto flush = [&]() -> Status {
    if (gathered.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const TablePtr all,
                          arrow::ConcatenateTables(std::exchange(gathered, {})));
    for (int64_t first = 0; first < all->num_rows(); first += kRowsAtOnce) {
      ARROW_ASSIGN_OR_RAISE(TablePtr rows, all->Slice(first, kRowsAtOnce)->CombineChunks());
      Events events(std::move(rows));
      ARROW_RETURN_NOT_OK(visit(events));
    }
    count = 0;
    return Status::OK();
  };
  for (const Dataset::File& file : files) {
    ARROW_ASSIGN_OR_RAISE(TablePtr rows, ReadAsStored(file, execution));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr ids, Joined(*rows->GetColumnByName(kPushId)));
    ARROW_ASSIGN_OR_RAISE(rows, KeepRows(rows, [&](int64_t row) {
                            const auto id = StreamedId::Parse(
                                static_cast<const arrow::BinaryArray&>(*ids).GetView(row));
                            const auto span = places.find(id.partition);
                            return span != places.end() && span->second.first <= id.place &&
                                   id.place < span->second.second;
                          }));
    if (count >= kRowsAtOnce ||
        (!gathered.empty() && !rows->schema()->Equals(*gathered[0]->schema()))) {
      ARROW_RETURN_NOT_OK(flush());
    }
    count += gathered.emplace_back(std::move(rows))->num_rows();
  }
  return flush();
}

int64_t NewestWatermark(const Positions& positions) {
  int64_t newest = Watermark::kNone;
  for (const auto& entry : positions) newest = std::max(newest, entry.second.watermark.time);
  return newest;
}

Marks MarksOf(const Positions& positions) {
  Marks marks;
  for (const auto& [partition, position] : positions) {
    marks[partition] = {position.next, position.file};
  }
  return marks;
}

}  // namespace featurewell::stream
