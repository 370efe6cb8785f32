#include "sources/source_opener.h"

#include <utility>
#include <vector>

#include "sources/formats.h"
#include "sources/listing.h"
#include "sources/source_expression.h"

namespace featurewell {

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

Result<DatasetPtr> SourceOpener::Open(const FeatureView& view) {
  ARROW_ASSIGN_OR_RAISE(DatasetPtr source, Open(view.source));
  if (!view.transforms_its_source()) return source;
  DatasetPtr& dataset = transformed_[view.name];
  if (!dataset) {
    ARROW_ASSIGN_OR_RAISE(TablePtr rows, ReadFiltered(source, view.source.where, execution()));
    ARROW_ASSIGN_OR_RAISE(rows, transformer()(view, rows));
    const std::string name = Concat("the transformed rows of ", source->name());
    ARROW_ASSIGN_OR_RAISE(
        dataset,
        Dataset::Make(name, {{.name = name, .data = OpenTable(rows), .version = source->version()}},
                      {}));
  }
  return dataset;
}

Result<std::vector<Dataset::File>> SourceOpener::OpenFiles(const Source& source) {
  if (const auto table = locations_.tables.find(source.table); table != locations_.tables.end()) {
    return std::vector<Dataset::File>{{.name = source.name, .data = OpenTable(table->second)}};
  }
  constexpr std::string_view kLocalScheme = "file://";
  const std::string path =
      source.path.substr(source.path.starts_with(kLocalScheme) ? kLocalScheme.size() : 0);
  if (path.find("://") != std::string::npos) {
    // The rest of a URL may hold credentials.
    return Error(ErrorKind::kSourceUnreadable, "Only local files can be read, not ",
                 Quote(path.substr(0, path.find("://") + 3)), " URLs. Copy or mount the data.");
  }
  ARROW_ASSIGN_OR_RAISE(const auto stored, ListFiles(path.empty() ? locations_.CopyOf(source.table)
                                                                  : locations_.base_folder / path));
  int64_t bytes = 0;
  for (const StoredFile& file : stored) bytes += file.version.bytes;
  execution().BeginStage("Opening files", bytes);
  std::vector<Dataset::File> files(stored.size());
  ARROW_RETURN_NOT_OK(execution().ParallelFor(stored.size(), [&](size_t i) {
    const auto data =
        Catching([&] { return OpenDataFile(stored[i], source.file_format, staging_); });
    if (!data.ok()) return Unreadable(data.status(), stored[i].path);
    const StoredFile::Version& version = stored[i].version;
    files[i] = {stored[i].path, *data, stored[i].partition,
                Concat(version.bytes, " ", version.modified_seconds, " ", version.modified_nanos)};
    return Status::OK();
  }));
  return files;
}

}  // namespace featurewell
