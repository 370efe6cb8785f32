#include "sources/source_opener.h"

#include <utility>
#include <vector>

#include <arrow/table.h>

#include "sources/formats.h"
#include "sources/listing.h"
#include "sources/source_expression.h"

namespace featurewell {
namespace {

std::string ToString(const StoredFile::Version& version) {
  return Concat(version.bytes, " ", version.modified_seconds, " ", version.modified_nanos);
}

/// For a push source with no batch source: no rows, in the columns that the view declares.
Result<DatasetPtr> NoRowsOf(const FeatureView& view) {
  SchemaUnion columns;
  for (const auto* fields : {&view.keys, &view.features, &view.source.schema}) {
    for (const Field& field : *fields) {
      if (fields == &view.features && !IsStored(view, field.name)) continue;
      const TypePtr type = ResolveType(field.dtype, arrow::null());
      if (type->id() == arrow::Type::NA) {
        if (FindNamed(view.source.schema, field.name) != nullptr) continue;
        return Error(ErrorKind::kDefinition, "with no batch source, nothing says what type ",
                     Quote(field.name), " has. Add it to the view's schema.");
      }
      ARROW_RETURN_NOT_OK(columns.Add({arrow::field(field.name, type)}));
    }
  }
  ARROW_ASSIGN_OR_RAISE(const TablePtr empty,
                        arrow::Table::MakeEmpty(arrow::schema(columns.fields())));
  return Dataset::Make(Concat("the schema of ", view.name), {{.data = OpenTable(empty)}}, {});
}

}  // namespace

Result<DatasetPtr> SourceOpener::Open(const Source& source) {
  DatasetPtr& dataset =
      opened_[{source.path, source.table, source.file_format, source.field_mapping}];
  if (!dataset) {
    ARROW_ASSIGN_OR_RAISE(auto files, OpenFiles(source));
    const std::string& name = source.path.empty() ? source.name : source.path;
    ARROW_ASSIGN_OR_RAISE(dataset, Dataset::Make(name, files, source.field_mapping));
  }
  return dataset;
}

Result<DatasetPtr> SourceOpener::Open(const FeatureView& view, Rows rows) {
  DatasetPtr& dataset = of_views_[{view.name, rows}];
  if (!dataset) {
    ARROW_ASSIGN_OR_RAISE(DatasetPtr untransformed, WithArchive(view, rows));
    if (rows == Rows::kLive && untransformed->rows() == 0) return untransformed;
    ARROW_ASSIGN_OR_RAISE(dataset, Transformed(view, untransformed));
  }
  return dataset;
}

Result<DatasetPtr> SourceOpener::WithArchive(const FeatureView& view, Rows rows) {
  ARROW_ASSIGN_OR_RAISE(const DatasetPtr source,
                        view.source.schema.empty() ? Open(view.source) : NoRowsOf(view));
  ARROW_ASSIGN_OR_RAISE(const auto appended, archive().Appended(view, execution()));
  ARROW_ASSIGN_OR_RAISE(DatasetPtr batch, source->With(appended));
  if (rows == Rows::kBatch) return batch;
  ARROW_ASSIGN_OR_RAISE(auto live_files, archive().Live(view, execution()));
  ARROW_ASSIGN_OR_RAISE(DatasetPtr live, source->WithOnly(live_files));
  if (rows == Rows::kLive) return live;
  if (!live_files.empty() && !view.aggregations.empty()) {
    ARROW_ASSIGN_OR_RAISE(live_files, BeyondTheCut(view.source, *batch, *live, execution()));
  }
  return batch->With(live_files);
}

Result<DatasetPtr> SourceOpener::Transformed(const FeatureView& view,
                                             const DatasetPtr& rows) const {
  if (!view.transforms_its_source()) return rows;
  ARROW_ASSIGN_OR_RAISE(TablePtr table, ReadFiltered(rows, view.source.where, execution()));
  ARROW_ASSIGN_OR_RAISE(table, transformer()(view, table));
  const std::string name = Concat("the transformed rows of ", rows->name());
  return Dataset::Make(name, {{.name = name, .data = OpenTable(table), .version = rows->version()}},
                       {});
}

Result<std::string> SourceOpener::VersionOf(const FeatureView& view) {
  ARROW_ASSIGN_OR_RAISE(const auto stored, List(view.source));
  ARROW_ASSIGN_OR_RAISE(const auto appended, archive().Appended(view, execution()));
  ARROW_ASSIGN_OR_RAISE(const auto live, archive().Live(view, execution()));
  int64_t live_rows = 0;
  for (const Dataset::File& file : live) {
    for (const int64_t rows : file.data->part_rows()) live_rows += rows;
  }
  std::string version = Concat(appended.size(), " ", live_rows);
  for (const StoredFile& file : stored) {
    version += Concat("\n", file.path, " ", ToString(file.version));
  }
  return version;
}

Result<std::vector<StoredFile>> SourceOpener::List(const Source& source) const {
  constexpr std::string_view kLocalScheme = "file://";
  const std::string path =
      source.path.substr(source.path.starts_with(kLocalScheme) ? kLocalScheme.size() : 0);
  if (path.find("://") != std::string::npos) {
    // The rest of a URL may hold credentials.
    return Error(ErrorKind::kSourceUnreadable, "Only local files can be read, not ",
                 Quote(path.substr(0, path.find("://") + 3)), " URLs. Copy or mount the data.");
  }
  return ListFiles(path.empty() ? locations_.CopyOf(source.table) : locations_.base_folder / path);
}

Result<std::vector<Dataset::File>> SourceOpener::OpenFiles(const Source& source) {
  if (const auto table = locations_.tables.find(source.table); table != locations_.tables.end()) {
    return std::vector<Dataset::File>{{.name = source.name, .data = OpenTable(table->second)}};
  }
  ARROW_ASSIGN_OR_RAISE(const auto stored, List(source));
  int64_t bytes = 0;
  for (const StoredFile& file : stored) bytes += file.version.bytes;
  execution().BeginStage("Opening files", bytes);
  std::vector<Dataset::File> files(stored.size());
  ARROW_RETURN_NOT_OK(execution().ParallelFor(stored.size(), [&](size_t i) {
    const auto data =
        Catching([&] { return OpenDataFile(stored[i], source.file_format, staging_); });
    if (!data.ok()) return Unreadable(data.status(), stored[i].path);
    files[i] = {stored[i].path, *data, stored[i].partition, ToString(stored[i].version)};
    return Status::OK();
  }));
  return files;
}

}  // namespace featurewell
