#include "stream/message_columns.h"

#include <algorithm>
#include <utility>

#include "model/conform.h"
#include "publish/live_targets.h"

namespace featurewell::stream {
namespace {

using Column = Decoder::Column;

/// A worker needs the batch source only for its types, and a store that has the view knows them.
Result<LayoutPtr> LayoutOf(const FeatureView& view, const OnlineProject& project,
                           SourceOpener& opener) {
  const OnlineStore* store = VersionedStoreOf(view, project);
  if (store == nullptr || opener.Open(view, SourceOpener::Rows::kBatch).ok()) {
    return DefinedLayout(view, nullptr, opener);
  }
  ARROW_ASSIGN_OR_RAISE(const LiveTargets targets,
                        LiveTargets::Find(project, *store, view, nullptr, opener));
  return targets.defined;
}

void Add(Column column, std::vector<Column>& columns) {
  if (column.name == kArrivedAt || column.name == kPushId || column.name.empty() ||
      column.type->id() == arrow::Type::NA) {
    return;
  }
  const auto known = std::ranges::find(columns, column.name, &Column::name);
  if (known == columns.end()) return columns.push_back(std::move(column));
  if (column.use == Column::Use::kNone) return;
  known->use = std::max(known->use, column.use);
  known->type = CommonType(known->type, column.type).ValueOr(known->type);
}

}  // namespace

Result<MessageColumns> MessageColumns::Of(const std::vector<FeatureView>& views,
                                          const OnlineProject& project, SourceOpener& opener) {
  MessageColumns all;
  Status failure;
  const Source& source = views.at(0).source;
  for (const std::string& time :
       {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
    Add({time, arrow::timestamp(TimeUnit::NANO), Column::Use::kTime}, all.columns);
  }
  for (const FeatureView& view : views) {
    const Result<LayoutPtr> layout = InView(view.name, LayoutOf(view, project, opener));
    failure &= layout.status();
    if (!layout.ok()) continue;
    for (const auto& input : all.layouts.emplace_back(*layout)->inputs->fields()) {
      const bool is_feature = FindNamed((*layout)->features, input->name()) != nullptr;
      Add({input->name(), PlainType(input->type()),
           is_feature ? Column::Use::kFeature : Column::Use::kRead},
          all.columns);
    }
  }
  const Result<DatasetPtr> batch = opener.Open(views[0], SourceOpener::Rows::kBatch);
  // With no batch source either, nothing says which columns the views that failed are going to
  // need.
  if (all.layouts.empty() || !batch.ok()) ARROW_RETURN_NOT_OK(failure);
  for (const std::string& name :
       batch.ok() ? (*batch)->ColumnNames() : std::vector<std::string>()) {
    if (FindNamed(all.columns, name) != nullptr) continue;
    const Result<ColumnInfo> info = (*batch)->Describe(name, opener.execution());
    if (info.ok()) Add({name, PlainType(info->type)}, all.columns);
  }
  return all;
}

const OnlineStore* VersionedStoreOf(const FeatureView& view, const OnlineProject& project) {
  const auto stores = project.StoresOf(view);
  const bool has_one =
      RequireOnline(view).ok() && stores.ok() && stores->front()->feast() == nullptr;
  return has_one ? stores->front() : nullptr;
}

}  // namespace featurewell::stream
