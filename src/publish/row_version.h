#pragma once

#include <cstdint>
#include <optional>

#include "clients/resp.h"
#include "publish/draft.h"
#include "publish/view_scan.h"

namespace featurewell {

/// Loads the newest of the rows that a scan takes, for each key.
struct RowLoad {
  /// Adds them to `version`, which may have others already. They go into a new segment, together
  /// with the segments that are not many times larger. So a small addition costs little, and a
  /// version has only a few segments.
  Result<ScanTally> Into(Version& version, const StoreDraft& draft) const;

  Result<ScanTally> IntoFeastLayout(const OnlineStore& store) const;

  const ViewScan& scan;
  int64_t memory_budget;
  std::optional<Nanos> restamp;  ///< The event time to give every row, in place of its own.
};

/// The commands that write the newest of each key's `rows`.
Result<resp::Commands> FeastWrites(const FeastRedis& feast, const Layout& layout,
                                   std::vector<Record> rows);

}  // namespace featurewell
