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

/// A column to read, and the type that the reader is going to make of it, if it knows.
struct WantedColumn {
  std::string name;
  TypePtr type;
  Lifetime lifetime = Lifetime::kBrief;  ///< Of the pieces.
};

/// The files of a source as one table: columns by name, after `field_mapping`, with Hive partitions
/// among them. A column that some files lack is null there. Parts are in reading order.
/// Safe from many threads.
class Dataset {
 public:
  struct File {
    std::string name;  ///< As messages show it.
    DataFilePtr data;
    std::map<std::string, std::optional<std::string>> partition;
    std::string version;  ///< Differs once the file has been written again.
  };

  static Result<std::shared_ptr<Dataset>> Make(std::string name, const std::vector<File>& files,
                                               const StringMap& field_mapping);

  const std::string& name() const { return name_; }
  /// Differs once a file has been added, removed or written again.
  const std::string& version() const { return version_; }
  size_t file_count() const { return files_.size(); }
  size_t part_count() const { return parts_.size(); }
  int64_t rows() const { return rows_; }
  int64_t PartRows(size_t part) const { return parts_[part].rows; }
  int64_t FirstRow(size_t part) const { return parts_[part].first_row; }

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
    std::string name;
    DataFilePtr data;
    std::unordered_map<std::string, int> columns;
    std::map<std::string, ArrayPtr> partition;
  };
  struct Part {
    size_t file;
    size_t index;
    int64_t first_row;
    int64_t rows;
  };

  Status Add(const File& file, const StringMap& field_mapping);
  Result<ColumnInfo> GuessType(const std::string& column, Execution& execution) const;

  std::string name_;
  std::string version_;
  std::vector<MappedFile> files_;
  std::vector<Part> parts_;
  int64_t rows_ = 0;
  SchemaUnion schema_;
  std::set<std::string> untyped_columns_;  ///< In at least one file.

  mutable std::mutex mutex_;
  mutable std::map<std::string, ColumnInfo> guessed_types_;
};

using DatasetPtr = std::shared_ptr<const Dataset>;

/// Says that `file` cannot be read and why. Where a library gave the reason, it adds the cure.
Status Unreadable(const Status& reason, std::string_view file);

}  // namespace featurewell
