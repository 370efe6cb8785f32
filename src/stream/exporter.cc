#include "stream/exporter.h"

#include <algorithm>

#include <arrow/table.h>

#include "expr/function.h"
#include "model/conform.h"
#include "model/json_text.h"
#include "model/rfc3339.h"
#include "offline/known_keys.h"
#include "stream/feature_values.h"

namespace featurewell::stream {
namespace {

constexpr int64_t kKeysPerRead = 10'000;
/// Each computation reads the view's history.
constexpr int64_t kKeysPerComputation = 1'000'000;

Result<ArrayPtr> OnlyFinite(const ArrayPtr& values) {
  if (!arrow::is_floating(values->type_id())) return values;
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum is_finite, expr::Compute("is_finite", {values}));
  ARROW_ASSIGN_OR_RAISE(
      const arrow::Datum kept,
      expr::Compute("if_else", {is_finite, values, MakeNullScalar(values->type())}));
  return kept.make_array();
}

}  // namespace

Result<std::shared_ptr<Exporter>> Exporter::Open(ProjectPtr project, const Route& route,
                                                 History history, Transformer transformer) {
  auto exporter = std::make_shared<Exporter>(std::move(history));
  const Endpoint& sink = route.pipeline.sink;
  ARROW_ASSIGN_OR_RAISE(exporter->outlet_, route.pipeline.kind == SinkKind::kKafka
                                               ? OpenTopicOutlet(sink)
                                               : OpenSearchIndex(sink));
  if (!route.follows.empty()) {
    const ReaderRequest request{.features = {.projections = {{.view = route.view.name}}}};
    exporter->reader_ = std::make_unique<OnlineReader>(project, request, transformer);
  }
  exporter->project_ = std::move(project);
  exporter->view_ = route.view;
  exporter->transformer_ = std::move(transformer);
  return exporter;
}

Result<int64_t> Exporter::Write(Events& events, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr keys, DistinctKeys(view_, *events.rows()));
  const std::vector<int64_t> times = TimesOf(*events.rows(), view_.source.timestamp_field);
  const int64_t newest = times.empty() ? 0 : std::ranges::max(times);
  return Send(keys, newest / kNanosPerMicro, execution);
}

Result<int64_t> Exporter::SendAll(SourceOpener& opener) {
  const int64_t began_us = NowMicros();
  const std::vector views{view_};
  ARROW_ASSIGN_OR_RAISE(const Plan plan,
                        MakePlan({.projections = {{.view = view_.name}}}, FinderOf(views)));
  ARROW_ASSIGN_OR_RAISE(const KeysInOrderSeen all,
                        KeysUpTo(plan, ToNanos(began_us, TimeUnit::MICRO), opener));
  ARROW_ASSIGN_OR_RAISE(const int64_t refused, Send(all.keys, 0, opener.execution()));
  if (refused > 0) {
    return Error(ErrorKind::kData, FormatCount(refused),
                 " of the keys were refused. See `featurewell jobs`.");
  }
  ARROW_RETURN_NOT_OK(outlet_->DropBefore(began_us));
  return all.keys->num_rows();
}

Result<int64_t> Exporter::Send(const TablePtr& keys, int64_t newest_us, Execution& execution) {
  constexpr int64_t kClockSkewUs = 1'000'000;
  const int64_t step = reader_ ? kKeysPerRead : kKeysPerComputation;
  int64_t refused = 0;
  for (int64_t first = 0; first < keys->num_rows(); first += step) {
    const TablePtr some = keys->num_rows() <= step ? keys : keys->Slice(first, step);
    // Taken before the read, so that values with a later time have every event that these have.
    const int64_t now_us = NowMicros();
    // No window covers an event that is still ahead, as one from a faster clock is.
    const int64_t time_us = std::clamp(newest_us + 1, now_us, now_us + kClockSkewUs);
    ARROW_ASSIGN_OR_RAISE(
        const TablePtr features,
        reader_ ? ReadServed(some, time_us)
                : ComputeFeatures(view_, some, time_us,
                                  project_->Locations({.transformer = transformer_}), execution));
    ARROW_ASSIGN_OR_RAISE(auto documents, DocumentsOf(features, now_us));
    ARROW_ASSIGN_OR_RAISE(const auto refusals, outlet_->Send(std::move(documents), now_us));
    refused += std::ssize(refusals);
    if (const auto now = std::chrono::steady_clock::now();
        !refusals.empty() && now > quiet_until_) {
      history_.Note("refused", Concat(view_.name, ": ", refusals[0]), Log::Level::kWarning);
      quiet_until_ = now + std::chrono::minutes(1);
    }
    ARROW_RETURN_NOT_OK(execution.Advance(0));
  }
  return refused;
}

Result<TablePtr> Exporter::ReadServed(const TablePtr& keys, int64_t time_us) const {
  EntityRows rows{.names = keys->ColumnNames(), .count = keys->num_rows(), .now_us = time_us};
  for (const ColumnPtr& column : keys->columns()) {
    ARROW_ASSIGN_OR_RAISE(rows.columns.emplace_back(), Joined(*column));
  }
  ARROW_ASSIGN_OR_RAISE(const OnlineResponse response, reader_->Read(rows));
  ARROW_ASSIGN_OR_RAISE(const auto batch, response.ToBatch());
  return arrow::Table::FromRecordBatches({batch});
}

Result<std::vector<Document>> Exporter::DocumentsOf(const TablePtr& features,
                                                    int64_t computed_us) const {
  std::vector<std::string> labels;
  std::vector<JsonColumn> columns;
  std::vector<JsonColumn> keys;
  ArrayPtr only_key;
  for (int c = 0; c < features->num_columns(); ++c) {
    const std::string& name = features->field(c)->name();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Joined(*features->column(c)));
    if (!outlet_->takes_any_float()) ARROW_RETURN_NOT_OK(OnlyFinite(values).Value(&values));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), JsonColumn::Of(values, /*is_zoned=*/true));
    AppendJsonString(labels.emplace_back(c == 0 ? "{" : ","), name);
    if (FindNamed(view_.keys, name) == nullptr) continue;
    keys.push_back(columns.back());
    if (view_.keys.size() == 1 && IsText(values->type())) {
      ARROW_RETURN_NOT_OK(Conform(values, arrow::utf8()).Value(&only_key));
    }
  }
  std::string ending = Concat(",\"", kComputedAt, "\":\"");
  AppendRfc3339(ending, ToNanos(computed_us, TimeUnit::MICRO));
  ending += "\"}";
  std::vector<Document> documents(static_cast<size_t>(features->num_rows()));
  for (int64_t row = 0; Document& document : documents) {
    if (only_key) {
      document.id = static_cast<const arrow::StringArray&>(*only_key).GetView(row);
    } else if (keys.size() == 1) {
      keys[0].AppendRow(document.id, row);
    } else {
      AppendJsonItems(document.id, "[]", std::ssize(keys),
                      [&](int64_t k) { keys[static_cast<size_t>(k)].AppendRow(document.id, row); });
    }
    for (size_t c = 0; c < columns.size(); ++c) {
      columns[c].AppendRow((document.json += labels[c]) += ':', row);
    }
    document.json += ending;
    ++row;
  }
  return documents;
}

}  // namespace featurewell::stream
