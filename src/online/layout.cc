#include "online/layout.h"

#include <algorithm>
#include <utility>

#include <arrow/table.h>

#include "model/json.h"
#include "online/nested_values.h"
#include "runtime/hash.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

std::vector<Field> StoredFeatures(const FeatureView& view) {
  std::vector<Field> stored = view.features;
  std::erase_if(stored, [&](const Field& feature) { return !IsStored(view, feature.name); });
  return stored;
}

Result<BoundView> BindView(const FeatureView& view, const DatasetPtr& dataset,
                           Execution& execution) {
  BoundView bound;
  if (!StoredFeatures(view).empty()) {
    ARROW_ASSIGN_OR_RAISE(bound.rows, BindRows({.view = view}, false, {}, dataset, execution));
  }
  if (view.aggregations.empty()) return bound;
  ARROW_ASSIGN_OR_RAISE(BoundLookup events, BindRows({.view = view}, true, {}, dataset, execution));
  // Batch and live events share their states, whatever units they came in.
  events.windows->event_time.unit = TimeUnit::NANO;
  events.event_time = events.windows->event_time;
  for (const Aggregation& aggregation : view.aggregations) {
    ARROW_RETURN_NOT_OK(AddAggregation(aggregation, TyperOf(view, *dataset, execution), events));
  }
  bound.events = std::move(events);
  return bound;
}

Status CheckVectorFields(const FeatureView& view) {
  for (const Field& feature : view.features) {
    const DType& dtype = feature.dtype;
    if (!feature.vector_index ||
        (IsStored(view, feature.name) && dtype.name == "Array" &&
         arrow::is_numeric(ResolveType(dtype.children[0], arrow::null())->id()))) {
      continue;
    }
    return Error(ErrorKind::kDefinition,
                 "only a stored list of numbers can have a vector index. Declare ",
                 Quote(feature.name), " as Array(Float32), or remove vector_index.");
  }
  return Status::OK();
}

/// Takes each column in the type of its first use.
class Inputs {
 public:
  Status Add(const std::string& name, const Result<TypePtr>& type) {
    if (std::ranges::count(fields_, name, &arrow::Field::name) > 0) return Status::OK();
    ARROW_RETURN_NOT_OK(type);
    fields_.push_back(arrow::field(name, *type));
    return Status::OK();
  }

  Status AddKey(const std::string& name, const TypePtr& stored) {
    if (arrow::is_floating(stored->id())) return Add(name, arrow::int64());
    return Add(name, IsText(stored) ? arrow::utf8() : PlainType(stored));
  }

  Status AddTimes(const Source& source, const ColumnTyper& type_of) {
    for (const std::string& name :
         {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
      if (!name.empty() && name != kArrivedAt) ARROW_RETURN_NOT_OK(Add(name, type_of(name)));
    }
    return Status::OK();
  }

  std::shared_ptr<arrow::Schema> Finish() && { return arrow::schema(std::move(fields_)); }

 private:
  arrow::FieldVector fields_;
};

}  // namespace

const BoundLookup& BoundView::any() const {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): a view has features of one kind or both.
  return rows ? *rows : *events;
}

Result<LayoutPtr> Layout::Of(const FeatureView& view, const Dataset& dataset,
                             Execution& execution) {
  Inputs inputs;
  for (const Field& key : view.keys) {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, KeyType(key, dataset, execution));
    ARROW_RETURN_NOT_OK(inputs.AddKey(key.name, info.type));
  }
  for (const Field& feature : StoredFeatures(view)) {
    ARROW_RETURN_NOT_OK(inputs.Add(feature.name, FeatureType(feature, dataset, execution)));
  }
  ARROW_ASSIGN_OR_RAISE(const BoundView bound,
                        BindView(view, dataset.shared_from_this(), execution));
  const ColumnTyper type_of = TyperOf(view, dataset, execution);
  for (const WantedColumn& column :
       (bound.events ? *bound.events : bound.any()).expression_columns.wanted()) {
    ARROW_RETURN_NOT_OK(inputs.Add(column.name, type_of(column.name)));
  }
  ARROW_RETURN_NOT_OK(inputs.AddTimes(view.source, [&](const std::string& name) -> Result<TypePtr> {
    ARROW_ASSIGN_OR_RAISE(const ColumnInfo info, dataset.Stored(name));
    return PlainType(info.type);
  }));
  return Make(view, std::move(inputs).Finish());
}

Result<LayoutPtr> Layout::Declared(const FeatureView& view) {
  Inputs inputs;
  for (const Field& key : view.keys) {
    ARROW_RETURN_NOT_OK(inputs.AddKey(key.name, ResolveType(key.dtype, arrow::null())));
  }
  for (const Field& feature : StoredFeatures(view)) {
    ARROW_RETURN_NOT_OK(inputs.Add(feature.name, ResolveType(feature.dtype, arrow::null())));
  }
  ARROW_RETURN_NOT_OK(inputs.AddTimes(view.source, [](const std::string& /*name*/) {
    return arrow::timestamp(TimeUnit::MICRO, "UTC");
  }));
  FeatureView unfiltered = view;
  unfiltered.source.where.clear();
  return Make(std::move(unfiltered), std::move(inputs).Finish());
}

Result<LayoutPtr> Layout::Make(FeatureView view, std::shared_ptr<arrow::Schema> inputs,
                               uint64_t revision) {
  auto layout = std::make_shared<Layout>(Layout{std::move(view), std::move(inputs)});
  const FeatureView& own = layout->view;
  ARROW_RETURN_NOT_OK(CheckVectorFields(own));
  layout->revision = revision != 0 ? revision : HashBytes(layout->inputs->ToString(), ShapeOf(own));
  ARROW_ASSIGN_OR_RAISE(const TablePtr empty, arrow::Table::MakeEmpty(layout->inputs));
  ARROW_ASSIGN_OR_RAISE(layout->no_rows, Dataset::Make(own.name, {{.data = OpenTable(empty)}}, {}));
  const auto column = [&](const Field& field) {
    return WantedColumn{field.name, layout->inputs->GetFieldByName(field.name)->type()};
  };
  std::ranges::transform(StoredFeatures(own), std::back_inserter(layout->features), column);
  layout->row_columns = layout->features;
  for (const Field& key : own.keys) {
    layout->key_types.push_back(column(key).type);
    if (std::ranges::any_of(own.features, &Field::vector_index)) {
      layout->row_columns.push_back(column(key));
    }
  }
  std::vector<TypePtr> types;
  for (const WantedColumn& stored : layout->row_columns) {
    if (HasStoredForm(*types.emplace_back(stored.type))) continue;
    return Error(ErrorKind::kSchema, "the feature ", Quote(stored.name), " is ", *stored.type,
                 ", which an online store cannot hold. Store it as a struct, or leave it out.");
  }
  layout->codec = RowCodec(types);
  if (own.aggregations.empty()) return layout;
  Execution execution({.threads = 1});
  ARROW_ASSIGN_OR_RAISE(const BoundView bound, layout->Bind(layout->no_rows, execution));
  const BoundLookup& events = bound.events.value_or(BoundLookup());
  layout->windows = events.windows;
  layout->aggregations = events.features;
  return layout;
}

Result<BoundView> Layout::Bind(const DatasetPtr& dataset, Execution& execution) const {
  return BindView(view, dataset, execution);
}

uint64_t ShapeOf(const FeatureView& view) {
  const auto bare = [](const std::vector<Field>& fields) {
    std::vector<Field> kept;
    kept.reserve(fields.size());
    for (const Field& field : fields) {
      kept.push_back({{.name = field.name},
                      field.dtype,
                      false,
                      field.vector_index,
                      field.vector_length,
                      field.vector_search_metric});
    }
    return kept;
  };
  FeatureView shape{.keys = bare(view.keys), .features = bare(StoredFeatures(view))};
  shape.source.timestamp_field = view.source.timestamp_field;
  shape.source.created_timestamp_column = view.source.created_timestamp_column;
  shape.source.available_at_column = view.source.available_at_column;
  shape.source.timestamp_format = view.source.timestamp_format;
  shape.source.event_id_column = view.source.event_id_column;
  shape.source.snapshot = view.source.snapshot;
  shape.source.where = view.source.where;
  shape.aggregations = view.aggregations;
  if (view.transforms_its_source()) shape.transform.text = view.transform.text;
  return HashBytes(ToJson(shape).dump());
}

Status RequireOnline(const FeatureView& view) {
  if (view.is_computed()) {
    return Error(
        ErrorKind::kArgument, "The view ", Quote(view.name),
        " is computed for each request, and stores nothing. Name the views that it reads.");
  }
  if (!view.on.empty() || view.match == Match::kExact) {
    return Error(ErrorKind::kArgument, "The view ", Quote(view.name),
                 " has on= or match='exact', so it is offline only. Leave it out.");
  }
  if (view.online) return Status::OK();
  return Error(ErrorKind::kArgument, "The view ", Quote(view.name),
               " is not online. Set online=True, and apply it.");
}

}  // namespace featurewell
