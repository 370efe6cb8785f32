#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <arrow/io/interfaces.h>

#include "model/error.h"

namespace featurewell {

/// A file as it was when it was listed.
struct StoredFile {
  struct Version {
    uint64_t inode = 0;
    int64_t bytes = 0;
    int64_t modified_seconds = 0;
    int64_t modified_nanos = 0;

    bool operator==(const Version&) const = default;
  };

  std::string path;
  Version version;
  /// From the `name=value` folders above the file. Hive's default partition is null.
  std::map<std::string, std::optional<std::string>> partition;
  std::shared_ptr<arrow::Buffer> content;  ///< If it has been read already.

  /// A job reads a file more than once, and must not mix two versions of it: this fails if the
  /// file has changed.
  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open() const;
};

inline constexpr std::string_view kHiveNull = "__HIVE_DEFAULT_PARTITION__";

/// The files that `path` names, in path order: one file, all below a folder, or the matches of a
/// glob with `*`, `?`, `[]` or `**`. Names led by "." or "_" are left out, as in Hadoop.
/// Finding none is an error.
Result<std::vector<StoredFile>> ListFiles(const std::filesystem::path& path);

}  // namespace featurewell
