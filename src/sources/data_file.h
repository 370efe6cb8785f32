#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/arrays.h"
#include "runtime/flat_array.h"

namespace featurewell {

/// Ascending, distinct row numbers within a part; none for all of its rows.
using Rows = std::optional<std::span<const uint32_t>>;

/// The chosen rows of one column of one part, a piece at a time. For one thread.
class ColumnStream {
 public:
  virtual ~ColumnStream() = default;

  /// The next piece, never empty, or null at the end. Its type is whatever is cheapest to give:
  /// callers `Conform` it.
  virtual Result<ArrayPtr> Next() = 0;
};

using ColumnStreams = std::vector<std::unique_ptr<ColumnStream>>;

struct ColumnRequest {
  int index = 0;  ///< Into the file's schema.
  bool keep_dictionary = false;
  Lifetime lifetime = Lifetime::kBrief;
};

/// One file, or what stands in for one, as parts that can be read in any order, any number of
/// times and from many threads at once.
class DataFile {
 public:
  virtual ~DataFile() = default;

  const arrow::Schema& schema() const { return *schema_; }
  const std::vector<int64_t>& part_rows() const { return part_rows_; }

  /// Whether the format has no types, so that every column is stored as text.
  virtual bool is_untyped() const { return false; }

  /// The least and the greatest value of a column in a part, if they are known without reading it.
  virtual ArrayPtr Bounds(size_t /*part*/, int /*column*/) const { return nullptr; }

  /// `rows` must outlive the streams.
  virtual Result<ColumnStreams> Read(size_t part, std::span<const ColumnRequest> columns,
                                     Rows rows) const = 0;

 protected:
  std::shared_ptr<arrow::Schema> schema_;
  std::vector<int64_t> part_rows_;
};

using DataFilePtr = std::shared_ptr<const DataFile>;

}  // namespace featurewell
