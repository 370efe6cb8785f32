#include "offline/bound_windows.h"

#include <algorithm>
#include <utility>

#include "expr/value_types.h"

namespace featurewell {
namespace {

size_t FindOrAdd(std::vector<Lane>& lanes, Lane lane) {
  const auto is_same = [&](const Lane& known) {
    const auto* one = std::get_if<SourceExpression>(&known.source);
    const auto* other = std::get_if<SourceExpression>(&lane.source);
    // Any cells also say which values are there, and that is all that a count needs.
    const bool has_cells =
        lane.cells.kind() == Cells::Kind::kNone || known.cells.EncodesLike(lane.cells);
    return one != nullptr && other != nullptr && one->text() == other->text() && has_cells &&
           known.is_condition == lane.is_condition && known.guard == lane.guard;
  };
  const auto index = static_cast<size_t>(std::ranges::find_if(lanes, is_same) - lanes.begin());
  if (index == lanes.size()) lanes.push_back(std::move(lane));
  return index;
}

size_t AddValues(BoundWindows& windows, const SourceExpression& source, const Cells& cells,
                 std::optional<size_t> guard) {
  const bool can_fail = !source.expression().is_column() || cells.is_list();
  return FindOrAdd(windows.lanes,
                   {.source = source, .cells = cells, .guard = can_fail ? guard : std::nullopt});
}

/// Cells for values that are only told apart.
Result<Cells> LabelCells(const TypePtr& type, std::string_view role) {
  // pandas turns a column of integers into floats for the sake of one null.
  Cells cells = Cells::Exact(arrow::is_floating(type->id()) ? arrow::int64() : type);
  if (cells.kind() != Cells::Kind::kNone && !cells.is_list()) return cells;
  return Error(ErrorKind::kDefinition, role, " is a ", expr::NameOf(*type),
               ". Use integers, text, booleans or times.");
}

Status BindAggregation(const Aggregation& aggregation, const ColumnTyper& type_of,
                       BoundLookup& lookup) {
  BoundWindows& windows = *lookup.windows;
  const auto compile = [&](std::string_view option, const std::string& text) {
    return InContext(SourceExpression::Compile(text, option == "where", *lookup.dataset, type_of,
                                               lookup.expression_columns),
                     ErrorKind::kDefinition, option);
  };
  BoundAggregation bound{.definition = aggregation};
  Selection& selection = bound.selection;
  if (!aggregation.where.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto condition, compile("where", aggregation.where));
    selection.condition = FindOrAdd(windows.lanes, {.source = condition, .is_condition = true});
  }
  std::optional<SourceExpression> values;
  if (!aggregation.column.empty()) {
    ARROW_ASSIGN_OR_RAISE(values, compile("column", aggregation.column));
  }
  ARROW_ASSIGN_OR_RAISE(
      bound.aggregator,
      Aggregator::Make(aggregation, values ? values->expression().type() : nullptr,
                       lookup.time_unit()));
  if (values) {
    selection.value = AddValues(windows, *values, bound.aggregator->input(), selection.condition);
  }
  TypePtr type = bound.aggregator->type();
  if (!aggregation.by.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto categories, compile("by", aggregation.by));
    ARROW_ASSIGN_OR_RAISE(bound.categories, LabelCells(categories.expression().type(), "by"));
    selection.category = AddValues(windows, categories, bound.categories, selection.condition);
    type = arrow::map(bound.categories.type(), type);
  }

  ARROW_ASSIGN_OR_RAISE(const Window window, Window::Of(aggregation));
  bound.window =
      static_cast<size_t>(std::ranges::find(windows.windows, window) - windows.windows.begin());
  if (bound.window == windows.windows.size()) windows.windows.push_back(window);
  lookup.max_age = std::max(lookup.max_age, window.reach());
  lookup.features.push_back({aggregation.name, std::move(type)});
  windows.aggregations.push_back(std::move(bound));
  return Status::OK();
}

}  // namespace

Status BindEvents(const Source& source, const ColumnTyper& type_of, BoundLookup& lookup) {
  lookup.max_age = 0;
  lookup.windows = std::make_shared<BoundWindows>();
  BoundWindows& windows = *lookup.windows;
  windows.event_time = lookup.event_time.value_or(TimeColumn());
  const auto add_time = [&](const TimeColumn& column) {
    return FindOrAdd(windows.lanes, {.source = column, .cells = Cells::Exact(arrow::int64())});
  };
  if (lookup.created_time) windows.created_time = add_time(*lookup.created_time);
  for (const TimeColumn& arrival : lookup.arrivals) windows.arrivals.push_back(add_time(arrival));
  if (source.event_id_column.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(lookup.dataset->Stored(source.event_id_column));
  ARROW_ASSIGN_OR_RAISE(const auto ids, SourceExpression::Compile(
                                            source.event_id_column, /*is_condition=*/false,
                                            *lookup.dataset, type_of, lookup.expression_columns));
  ARROW_ASSIGN_OR_RAISE(const Cells cells, LabelCells(ids.expression().type(), "event_id_column"));
  windows.event_id = AddValues(windows, ids, cells, std::nullopt);
  return Status::OK();
}

Status AddAggregation(const Aggregation& aggregation, const ColumnTyper& type_of,
                      BoundLookup& lookup) {
  return About("aggregation", aggregation.name, ErrorKind::kDefinition,
               BindAggregation(aggregation, type_of, lookup));
}

}  // namespace featurewell
