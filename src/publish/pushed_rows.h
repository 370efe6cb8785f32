#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "publish/view_scan.h"

namespace featurewell {

/// A caller's table as a batch of the archive.
struct PushedRows {
  /// Applies the source's field mapping, and drops encodings that change no value.
  static Result<PushedRows> Of(const TablePtr& given, const Source& source);

  /// Equal for equal rows.
  uint64_t ContentHash() const;

  /// Adds the archive's own columns, and the source's arrival column if it is not there.
  Status Stamp(uint64_t batch, Nanos arrival, const Source& source);
  Status Stamp(const ArrayPtr& ids, Nanos arrival, const Source& source);

  TablePtr table;
};

/// Adds the column, or replaces the one of that name.
Status SetColumn(TablePtr& table, const std::string& name, const ArrayPtr& values);

/// Records that own their bytes.
class KeptRecords {
 public:
  RecordSink Sink();
  const std::vector<Record>& all() const { return records_; }

 private:
  std::shared_ptr<std::mutex> mutex_ = std::make_shared<std::mutex>();
  std::vector<std::shared_ptr<std::string>> bytes_;
  std::vector<Record> records_;
};

/// A batch as one revision of a view stores it. Making it checks every row.
struct EncodedBatch {
  /// `rows` are as the view sees them. `feast` is as for `EncodeKeysFor`.
  static Result<EncodedBatch> Of(LayoutPtr layout, const TablePtr& rows, const FeastRedis* feast,
                                 Nanos arrival, Execution& execution);

  LayoutPtr layout;
  KeptRecords rows;
  KeptRecords events;
  TimeRange times;
  int64_t unplaced = 0;  ///< Rows with a null key or time, which it leaves out.
};

/// Where a field declares no length, the active version's vectors say what it is.
Status RequireVectorLengths(const ViewState& state, const Layout& layout, const arrow::Table& rows);

}  // namespace featurewell
