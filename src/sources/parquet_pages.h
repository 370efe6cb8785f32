#pragma once

#include <memory>

#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include "sources/data_file.h"

namespace featurewell {

/// Reads the chosen `rows` of a column straight from its pages. Arrow's reader builds every row
/// before any can be chosen; this skips pages with no chosen row and copies no other value.
///
/// Handles numbers, times, booleans and strings, and lists of those; null for other columns.
/// The stream throws ParquetException on damage.
std::unique_ptr<ColumnStream> ReadPages(parquet::RowGroupReader& row_group,
                                        const parquet::arrow::SchemaField& field, Rows rows,
                                        Lifetime lifetime);

}  // namespace featurewell
