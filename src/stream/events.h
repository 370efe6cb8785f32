#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "publish/pushed_rows.h"

namespace featurewell::stream {

/// Rows as the archive has them, on their way to sinks. For one thread.
class Events {
 public:
  struct Encoded : EncodedBatch {
    std::map<int64_t, std::string> unfit;  ///< The rows that the view cannot take, and why.
  };

  explicit Events(TablePtr rows = nullptr) : rows_(std::move(rows)) {}

  const TablePtr& rows() const { return rows_; }

  /// It is made once for each revision. `feast` is as for `EncodeKeysFor`.
  Result<const Encoded*> For(const LayoutPtr& layout, const FeastRedis* feast,
                             Execution& execution);

 private:
  TablePtr rows_;
  std::map<std::pair<uint64_t, const FeastRedis*>, Encoded> encoded_;
};

/// A column of timestamps in nanoseconds, with the least number for a null. It is empty for rows
/// that were archived before the source took its times from that column.
std::vector<int64_t> TimesOf(const arrow::Table& rows, const std::string& name);

/// The archived rows of some partitions, between two marks of each.
struct Backlog {
  /// Leaves out the partitions that have none. One that `from` lacks starts at its beginning.
  static Backlog Between(const Marks& from, const Positions& to);

  /// Gives the rows in the order of their arrival, many at a time. It may skip those before the
  /// time `events_from`.
  Status Read(const StreamArchive& archive, int64_t events_from, Execution& execution,
              const std::function<Status(Events&)>& visit) const;

  bool empty() const { return places.empty(); }

  /// By `StreamedId::partition`: the first place, and the one after the last.
  std::map<uint64_t, std::pair<int64_t, int64_t>> places;
  int64_t after_file = std::numeric_limits<int64_t>::max();
};

/// Where `marks` have none, the partition's start.
inline int64_t NextIn(const Marks& marks, const std::string& partition) {
  const auto found = marks.find(partition);
  return found == marks.end() ? 0 : found->second.next;
}

Marks MarksOf(const Positions& positions);
int64_t NewestWatermark(const Positions& positions);

}  // namespace featurewell::stream
