#include "publish/hot_ids.h"

#include <algorithm>
#include <utility>

#include <arrow/compute/api_vector.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>

#include "expr/function.h"
#include "offline/inference.h"
#include "online/response.h"
#include "online/session.h"
#include "publish/draft.h"
#include "runtime/array_builders.h"

namespace featurewell {
namespace {

Result<const OnlineStore*> StoreOfLists(const OnlineProject& project) {
  ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, project.FindStore(kDefaultStore));
  if (store->feast() == nullptr) return store;
  return Error(ErrorKind::kConfig, "Hot ids are kept in the default online store, which Feast's ",
               "layout cannot do. Move that store under online_stores.");
}

Result<std::vector<HotList>> ListsOf(const OnlineProject& project, const std::string& entity) {
  ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, StoreOfLists(project));
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, store->Load());
  const auto found = manifest->hot_ids.find(entity);
  return found == manifest->hot_ids.end() ? std::vector<HotList>() : found->second;
}

Result<ArrayPtr> Call(const std::string& function, const std::vector<arrow::Datum>& arguments) {
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum result, expr::Compute(function, arguments));
  return result.make_array();
}

Result<ArrayPtr> ReadColumn(const Dataset& dataset, const WantedColumn& column,
                            Execution& execution) {
  std::vector<PartRows> all(dataset.part_count());
  for (size_t part = 0; part < all.size(); ++part) all[part].part = part;
  ARROW_ASSIGN_OR_RAISE(const auto pieces, ReadRows(dataset, all, {&column, 1}, execution));
  return Joined(arrow::ChunkedArray(pieces[0], column.type));
}

Result<ArrayPtr> KeepRecent(const ArrayPtr& ids, const HotLabels& from, const Dataset& labels,
                            Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const auto time,
                        BindTime(from.labels, from.labels.timestamp_field, labels, execution));
  if (!time) {
    return Error(ErrorKind::kLabelTime, "The labels have no time column, so none is recent. Add ",
                 "event_timestamp, or leave out within=.");
  }
  ARROW_ASSIGN_OR_RAISE(const auto newest,
                        NewestVisible(from.labels, labels, kForever, kForever, nullptr, execution));
  const Nanos oldest = newest.value_or(0) - from.within.value_or(0);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr times,
                        ReadColumn(labels,
                                   {.name = time->name,
                                    .type = arrow::timestamp(time->unit, "UTC"),
                                    .time_format = time->format},
                                   execution));
  const auto is_recent = MakeBitmap(static_cast<size_t>(times->length()), [&](size_t row) {
    return times->IsValid(static_cast<int64_t>(row)) &&
           ToNanos(times->data()->GetValues<int64_t>(1)[row], time->unit) >= oldest;
  });
  return Call("filter", {ids, arrow::BooleanArray(times->length(), is_recent)});
}

}  // namespace

Result<ArrayPtr> DeriveHotIds(const OnlineProject& project, const std::string& entity,
                              HotLabels from, SourceOpener& opener) {
  if (from.top < 1) return Error(ErrorKind::kArgument, "top is ", from.top, ". Give one or more.");
  ARROW_ASSIGN_OR_RAISE(const Entity known, FindEntity(project.registry(), entity));
  if (from.within) ARROW_RETURN_NOT_OK(InferSource(from.labels, opener));
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr labels, opener.Open(from.labels));
  ARROW_ASSIGN_OR_RAISE(const ColumnInfo key, KeyType({{.name = known.join_key}, known.dtype},
                                                      *labels, opener.execution()));
  ARROW_ASSIGN_OR_RAISE(
      ArrayPtr ids, ReadColumn(*labels, {known.join_key, PlainType(key.type)}, opener.execution()));
  if (from.within) {
    ARROW_ASSIGN_OR_RAISE(ids, KeepRecent(ids, from, *labels, opener.execution()));
  }
  ARROW_ASSIGN_OR_RAISE(ids, Call("drop_null", {ids}));
  ARROW_ASSIGN_OR_RAISE(const auto counted, arrow::compute::ValueCounts(ids));
  ARROW_ASSIGN_OR_RAISE(
      const ArrayPtr order,
      arrow::compute::SortIndices(*counted->field(1), arrow::compute::SortOrder::Descending));
  return Call("take", {counted->field(0), order->Slice(0, from.top)});
}

Result<HotIds> SetHotIds(const OnlineProject& project, const std::string& entity,
                         const ArrayPtr& ids, Run& run) {
  ARROW_ASSIGN_OR_RAISE(const Entity known, FindEntity(project.registry(), entity));
  if (!CommonKeyEncoding(ids->type(), ids->type())) {
    return Error(ErrorKind::kSchema, "The ids are ", *ids->type(), ". Give values of the key ",
                 Quote(known.join_key), ".");
  }
  HotIds hot{.published_us = NowMicros()};
  ARROW_ASSIGN_OR_RAISE(hot.ids, Decode(ids));
  ARROW_ASSIGN_OR_RAISE(hot.ids, Call("drop_null", {hot.ids}));
  ARROW_ASSIGN_OR_RAISE(hot.ids, Call("unique", {hot.ids}));
  const auto schema = arrow::schema({arrow::field(known.join_key, hot.ids->type())});
  ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::BufferOutputStream::Create());
  ARROW_RETURN_NOT_OK(arrow::ipc::WriteRecordBatchStream(
      {arrow::RecordBatch::Make(schema, hot.ids->length(), {hot.ids})},
      arrow::ipc::IpcWriteOptions::Defaults(), out.get()));
  ARROW_ASSIGN_OR_RAISE(const auto bytes, out->Finish());

  ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, StoreOfLists(project));
  run.plan.push_back(Concat(entity, " in ", store->name(), ": add a list of hot ids"));
  StoreDraft draft(project, *store, RandomId());
  ARROW_RETURN_NOT_OK(draft.Begin(nullptr));
  ARROW_ASSIGN_OR_RAISE(const Segment segment, draft.WriteWhole(std::string_view(*bytes)));
  ARROW_RETURN_NOT_OK(draft.Switch([&](Manifest& manifest, Draft& /*own*/) {
    std::vector<HotList>& lists = manifest.hot_ids[entity];
    hot.number = lists.empty() ? 1 : lists.back().number + 1;
    lists.push_back({hot.number, hot.ids->length(), hot.published_us, segment});
    if (lists.size() > ViewState::kKeptVersions) lists.erase(lists.begin());
    return Status::OK();
  }));
  run.counts["ids"] = hot.ids->length();
  return hot;
}

Result<HotIds> GetHotIds(const OnlineProject& project, const std::string& entity,
                         std::optional<int64_t> number) {
  ARROW_RETURN_NOT_OK(FindEntity(project.registry(), entity));
  ARROW_ASSIGN_OR_RAISE(const auto lists, ListsOf(project, entity));
  if (lists.empty() && !number) return HotIds();
  const auto list = number ? std::ranges::find(lists, *number, &HotList::number) : lists.end() - 1;
  if (list == lists.end()) {
    return Error(ErrorKind::kArgument, "The entity ", Quote(entity), " has no list ",
                 number.value_or(0), " of hot ids. Only its last three are kept.");
  }
  ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, StoreOfLists(project));
  ARROW_ASSIGN_OR_RAISE(std::string bytes, store->ReadWhole(list->ids));
  ARROW_ASSIGN_OR_RAISE(
      const auto stream,
      arrow::ipc::RecordBatchStreamReader::Open(
          std::make_shared<arrow::io::BufferReader>(arrow::Buffer::FromString(std::move(bytes)))));
  ARROW_ASSIGN_OR_RAISE(const auto batch, stream->Next());
  return HotIds{list->number, list->published_us, batch->column(0)};
}

Result<int64_t> NewestHotList(const OnlineProject& project, const std::string& entity) {
  ARROW_ASSIGN_OR_RAISE(const auto lists, ListsOf(project, entity));
  return lists.empty() ? 0 : lists.back().number;
}

}  // namespace featurewell
