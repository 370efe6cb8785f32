#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/definitions.h"
#include "model/time_column.h"
#include "runtime/execution.h"
#include "sources/data_file.h"
#include "sources/schema_union.h"

namespace featurewell {

struct ColumnInfo {
  TypePtr type;
  /// Stored as bare text, in CSV or a folder's name, so that `type` is only what the values
  /// suggest.
  bool is_untyped = false;
  std::string displayed_number;  ///< See `TextTypeGuess::DisplayedNumber`.
};

/// Two columns that the archive adds to each batch: when it arrived, and what tells each row from
/// every other.
inline const std::string kArrivedAt = "_arrived_at";
inline const std::string kPushId = "__push_id";

enum class RowOrigin : uint8_t { kSource, kAppended, kLive };

/// A column to read, and the type that the reader is going to make of it, if it knows.
struct WantedColumn {
  std::string name;
  TypePtr type;
  Lifetime lifetime = Lifetime::kBrief;  ///< Of the pieces.
  /// If set, `type` is a timestamp, and this is how stored values become one.
  std::optional<TimeFormat> time_format;
};

/// The files of a source as one table: columns by name, after `field_mapping`, with Hive partitions
/// among them. A column that some files lack is null there. Parts are in reading order.
/// Safe from many threads.
///
/// Files of the archive have no say in what the columns are, apart from the archive's own two.
/// Their names are already mapped, and their values are converted as they are read.
class Dataset : public std::enable_shared_from_this<Dataset> {
 public:
  struct File {
    std::string name;  ///< As messages show it.
    DataFilePtr data;
    std::map<std::string, std::optional<std::string>> partition;
    std::string version;  ///< Differs once the file has been written again.
    RowOrigin origin = RowOrigin::kSource;
  };

  static Result<std::shared_ptr<Dataset>> Make(std::string name, const std::vector<File>& files,
                                               const StringMap& field_mapping);

  /// This one with more files after its own.
  Result<std::shared_ptr<const Dataset>> With(const std::vector<File>& more) const;

  /// The same columns, with only the rows of `archived`.
  Result<std::shared_ptr<const Dataset>> WithOnly(const std::vector<File>& archived) const;

  const std::string& name() const { return name_; }
  /// Differs once a file has been added, removed or written again.
  const std::string& version() const { return version_; }
  size_t file_count() const { return files_.size(); }
  size_t part_count() const { return parts_.size(); }
  int64_t rows() const { return rows_; }
  int64_t PartRows(size_t part) const { return parts_[part].rows; }
  int64_t FirstRow(size_t part) const { return parts_[part].first_row; }
  const File& FileOf(size_t part) const { return files_[parts_[part].file].file; }
  bool has_live_rows() const { return has_live_rows_; }

  /// The types in which files of the archive have the column.
  std::vector<TypePtr> ArchivedTypes(const std::string& column) const;

  std::vector<std::string> ColumnNames() const;
  bool Has(const std::string& column) const { return schema_.Find(column) != nullptr; }

  bool IsPartition(const std::string& column) const {
    return !files_.empty() && files_.front().partition.contains(column);
  }

  /// Fails, with a suggestion, unless every file that has rows has the column.
  Status RequireEverywhere(const std::string& column) const;

  /// The type of the stored values, which for an untyped column is text. Reads nothing.
  Result<ColumnInfo> Stored(const std::string& column) const;

  /// As `Stored`, but an untyped column is read, once, to find the type that fits all its values.
  Result<ColumnInfo> Describe(const std::string& column, Execution& execution) const;

  /// The least and greatest stored value in a part, or its one value; null if unknown.
  ArrayPtr Bounds(size_t part, const std::string& column) const;

  /// Each stream gives exactly the chosen rows or fails, naming the file.
  Result<ColumnStreams> Read(size_t part, std::span<const WantedColumn> columns, Rows rows) const;

  /// "column 'x' of 'file'", for a message about a value in `part`.
  std::string Locate(size_t part, const std::string& column) const;

 private:
  struct MappedFile {
    File file;
    std::unordered_map<std::string, int> columns;
    std::map<std::string, ArrayPtr> partition;
  };
  struct Part {
    size_t file;
    size_t index;
    int64_t first_row;
    int64_t rows;
  };

  std::shared_ptr<Dataset> CopyColumns() const;
  Status AddAll(const std::vector<File>& files, const StringMap& field_mapping);
  Status Add(const File& file, const StringMap& field_mapping);
  Result<ColumnInfo> GuessType(const std::string& column, Execution& execution) const;

  std::string name_;
  std::string version_;
  std::vector<MappedFile> files_;
  std::vector<Part> parts_;
  int64_t rows_ = 0;
  bool has_live_rows_ = false;
  SchemaUnion schema_;
  std::set<std::string> untyped_columns_;  ///< In at least one file.

  /// The dataset without the archive, whose text alone decides the type of an untyped column.
  std::shared_ptr<const Dataset> source_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, ColumnInfo> guessed_types_;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

/// Says that `file` cannot be read and why. Where a library gave the reason, it adds the cure.
Status Unreadable(const Status& reason, std::string_view file);

}  // namespace featurewell
