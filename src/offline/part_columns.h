#pragma once

#include <map>
#include <string>
#include <vector>

#include "offline/bound_windows.h"

namespace featurewell {

/// The columns that a scan of one part reads for a lookup, and how to get keys and times from a
/// run.
class PartColumns {
 public:
  /// Starts with the keys and with what the lookup's expressions read.
  PartColumns(const BoundLookup& lookup, size_t part);

  void AddTime(const TimeColumn& column) { times_[column.name] = columns_.Add(column.name); }
  /// Returns its place in a run.
  size_t Add(const std::string& column) { return columns_.Add(column); }
  const std::vector<WantedColumn>& wanted() const { return columns_.wanted(); }

  /// In the form that the labels' index takes.
  Result<arrow::ArrayVector> Keys(const arrow::ArrayVector& run) const;
  Result<ArrayPtr> Times(const TimeColumn& column, const arrow::ArrayVector& run) const;

  /// `needed` is the cells of the lane's guard, or null.
  Result<ArrayPtr> Cells(const Lane& lane, const arrow::ArrayVector& run, int64_t rows,
                         const ArrayPtr& needed) const;

 private:
  Result<ArrayPtr> Located(Result<ArrayPtr> values, const std::string& column) const;

  const BoundLookup* lookup_;
  size_t part_;
  ScanColumns columns_;
  std::vector<size_t> keys_;
  std::map<std::string, size_t> times_;
};

/// The rows with a null key or time, among those for which `is_kept` is true. Both may be null.
int64_t CountUnplaced(arrow::ArrayVector keys, const ArrayPtr& times, const ArrayPtr& is_kept);

}  // namespace featurewell
