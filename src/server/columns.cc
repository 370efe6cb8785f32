#include "server/columns.h"

#include <algorithm>
#include <utility>

#include <arrow/table.h>
#include <arrow/util/byte_size.h>

namespace featurewell::server {
namespace {

constexpr size_t kMostColumns = 10'000;

/// Null unless it has entries, or is a list of such.
TypePtr TextTypeFor(const DType& dtype) {
  if (IsCollection(dtype)) {
    const TypePtr element = TextTypeFor(dtype.children[0]);
    return element ? arrow::list(element) : nullptr;
  }
  const bool has_entries = dtype.name == "Map" || dtype.name == "ScalarMap" ||
                           dtype.name == "Struct" || dtype.name == "Json";
  return has_entries ? arrow::utf8() : nullptr;
}

Status CheckColumnCount(size_t count, size_t most) {
  if (count <= most) return Status::OK();
  return Error(ErrorKind::kTooLarge, "This request may have ",
               FormatCount(static_cast<int64_t>(most)), " columns. Send only those that it needs.");
}

}  // namespace

Status CheckRows(int64_t rows, int64_t most_rows) {
  if (rows <= most_rows) return Status::OK();
  return Error(ErrorKind::kTooLarge, "The request has ", FormatCount(rows),
               " rows, over the limit of ", FormatCount(most_rows), ". Split it.");
}

Status CheckRepeated(int64_t bytes) {
  constexpr int64_t kMostRepeatedBytes = int64_t{256} * 1024 * 1024;
  if (bytes <= kMostRepeatedBytes) return Status::OK();
  return Error(ErrorKind::kTooLarge, "The columns of length one would take over 256 MiB once they ",
               "are repeated for every row. Send fewer rows at a time.");
}

Status CheckSize(const EntityRows& rows, int64_t most_rows) {
  constexpr size_t kMostKeysAndFields = 1'000;
  ARROW_RETURN_NOT_OK(CheckColumnCount(rows.columns.size(), kMostKeysAndFields));
  int64_t count = rows.columns.empty() ? rows.count : 1;
  for (const ArrayPtr& column : rows.columns) count = std::max(count, column->length());
  ARROW_RETURN_NOT_OK(CheckRows(count, most_rows));
  int64_t bytes = 0;
  for (const ArrayPtr& column : rows.columns) {
    if (count == 1 || column->length() != 1) continue;
    bytes +=
        arrow::util::ReferencedBufferSize(*column).ValueOr(arrow::util::TotalBufferSize(*column));
    if (column->num_fields() == 1) bytes += column->data()->child_data[0]->length / 8;
  }
  return CheckRepeated(bytes * count);
}

Result<DeclaredTypes> TypesFor(const OnlineProject& project, const PushRequest& push) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, push.view.empty()
                                               ? project.registry().List(kViews)
                                               : project.registry().Get(kViews, {push.view}));
  DeclaredTypes types;
  for (const Json& json : stored) {
    if (push.view.empty() && json.value("push_source", "") != push.push_source) continue;
    ARROW_ASSIGN_OR_RAISE(const FeatureView view, FromJson<FeatureView>(json));
    if (push.transforms && view.transforms_its_source()) continue;
    for (const Field& key : view.keys) types.emplace(key.name, key.dtype);
    for (const Field& feature : view.features) {
      if (IsStored(view, feature.name)) types.emplace(feature.name, feature.dtype);
    }
    for (const auto& [raw, mapped] : view.source.field_mapping) {
      if (types.contains(mapped)) types.emplace(raw, types.at(mapped));
    }
  }
  return types;
}

Status AddColumn(std::string_view name, std::span<const LooseValue> values, const DType* declared,
                 EntityRows& rows) {
  ARROW_RETURN_NOT_OK(CheckColumnCount(rows.columns.size() + 1, kMostColumns));
  const TypePtr type = declared != nullptr ? TextTypeFor(*declared) : nullptr;
  ARROW_ASSIGN_OR_RAISE(rows.columns.emplace_back(),
                        About("The column", name, ErrorKind::kData, ToArray(values, type)));
  rows.names.emplace_back(name);
  return Status::OK();
}

Result<TablePtr> AsTable(const EntityRows& rows, int64_t most_rows) {
  ARROW_RETURN_NOT_OK(CheckColumnCount(rows.columns.size(), kMostColumns));
  arrow::FieldVector fields;
  for (size_t c = 0; c < rows.columns.size(); ++c) {
    const int64_t length = rows.columns[c]->length();
    ARROW_RETURN_NOT_OK(CheckRows(length, most_rows));
    if (length != rows.columns[0]->length()) {
      return Error(ErrorKind::kArgument, Quote(rows.names[0]), " has ", rows.columns[0]->length(),
                   " values and ", Quote(rows.names[c]), " has ", length,
                   ". Give each column a value for every row.");
    }
    fields.push_back(arrow::field(rows.names[c], rows.columns[c]->type()));
  }
  return arrow::Table::Make(arrow::schema(std::move(fields)), rows.columns);
}

Status SetDestination(std::string_view to, PushRequest& push) {
  push.to_online = to.empty() || to == "online" || to == "online_and_offline";
  push.to_offline = to == "offline" || to == "online_and_offline";
  if (push.to_online || push.to_offline) return Status::OK();
  return Error(ErrorKind::kArgument, "'to' is ", Quote(to),
               ". Use online, offline or online_and_offline.");
}

}  // namespace featurewell::server
