#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "sources/archive.h"
#include "sources/dataset.h"
#include "sources/listing.h"
#include "sources/staging.h"

namespace featurewell {

/// Tables in memory, by the name that `Source::table` gives.
using Tables = std::map<std::string, std::shared_ptr<arrow::Table>>;

/// What definitions refer to that only their caller has.
struct CallerObjects {
  Tables tables;
  Transformer transformer;
};

/// Where sources are found.
struct SourceLocations : CallerObjects {
  std::filesystem::path base_folder;  ///< What relative paths start from.
  std::filesystem::path
      table_folder;  ///< The registry's copies of tables that are not in `tables`.
  std::filesystem::path archive_folder;  ///< Empty if there is no archive.

  std::filesystem::path CopyOf(const std::string& table) const {
    return table_folder / (table + ".parquet");
  }
};

/// Opens the sources of one job, each once however many views read it. For one thread.
class SourceOpener {
 public:
  SourceOpener(SourceLocations locations, Execution& execution)
      : locations_(std::move(locations)), staging_(execution) {}

  Execution& execution() const { return staging_.execution(); }

  const Transformer& transformer() const { return locations_.transformer; }

  /// Whatever its `where` is, all rows.
  Result<DatasetPtr> Open(const Source& source);

  /// Which of its rows a view is to see.
  enum class Rows : uint8_t {
    kAll,
    kBatch,  ///< The source's, and those appended to it.
    kLive,   ///< Every live row in the archive, even if the batch has taken it over.
  };

  /// The rows that a stored view sees: its source's and the archive's, or what its transform makes
  /// of them. Those are already filtered; see `FilterOf`.
  Result<DatasetPtr> Open(const FeatureView& view, Rows rows = Rows::kAll);

  /// What the view's transform, if it has one, makes of `rows`.
  Result<DatasetPtr> Transformed(const FeatureView& view, const DatasetPtr& rows) const;

  /// Differs once the view has other rows. It opens none of the source's files.
  Result<std::string> VersionOf(const FeatureView& view);

  Archive archive() const { return Archive(locations_.archive_folder); }

 private:
  Result<std::vector<StoredFile>> List(const Source& source) const;
  Result<std::vector<Dataset::File>> OpenFiles(const Source& source);
  Result<DatasetPtr> WithArchive(const FeatureView& view, Rows rows);

  SourceLocations locations_;
  Staging staging_;
  std::map<std::tuple<std::string, std::string, std::string, StringMap>, DatasetPtr> opened_;
  std::map<std::pair<std::string, Rows>, DatasetPtr> of_views_;
};

/// The condition that is still to be applied to the rows that `Open` gives for a view.
inline std::string FilterOf(const FeatureView& view) {
  return view.transforms_its_source() ? "" : view.source.where;
}

}  // namespace featurewell
