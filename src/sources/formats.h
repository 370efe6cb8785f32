#pragma once

#include <memory>
#include <string_view>

#include <arrow/type_fwd.h>

#include "sources/data_file.h"
#include "sources/listing.h"
#include "sources/staging.h"

namespace featurewell {

enum class Format : uint8_t { kParquet, kArrow, kCsv, kJsonLines };

/// The format that a `file_format` or a file's extension names, if any.
std::optional<Format> FormatNamed(std::string_view name);

/// Opens `file` as `declared_format` or, if that is empty, by its extension or its first bytes.
Result<DataFilePtr> OpenDataFile(const StoredFile& file, std::string_view declared_format,
                                 Staging& staging);

Result<DataFilePtr> OpenParquet(const StoredFile& file);
Result<DataFilePtr> OpenArrow(const StoredFile& file, Staging& staging);
Result<DataFilePtr> OpenCsv(const StoredFile& file, Staging& staging);
Result<DataFilePtr> OpenJsonLines(const StoredFile& file, Staging& staging);

/// Reads `table` in place.
DataFilePtr OpenTable(std::shared_ptr<arrow::Table> table);

/// Whether `file` begins with `magic`.
Result<bool> StartsWith(const StoredFile& file, std::string_view magic);

inline constexpr std::string_view kArrowFileMagic = "ARROW1";

}  // namespace featurewell
