#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "offline/binding.h"
#include "offline/match.h"

namespace featurewell {

struct ViewReport {
  std::string name;
  int64_t rows_total = 0;
  int64_t rows_read = 0;     ///< Those that statistics did not rule out.
  int64_t rows_skipped = 0;  ///< Of those read, the ones with a null key or time.
  int64_t labels = 0;        ///< With a list for a key, each element counts as one.
  int64_t labels_skipped = 0;
  int64_t labels_matched = 0;
  int64_t labels_expired = 0;  ///< Their newest visible row is older than the ttl.
  /// Parts older than the ttl were left unread, so more labels may have only an expired row.
  bool expired_is_lower_bound = false;
  std::string warning;  ///< If no label matched: that, and the likely cause.
};

struct Report {
  int64_t labels = 0;
  int64_t chunks = 0;
  double seconds = 0;
  std::vector<ViewReport> views;
};

/// `label_times` is the range of all the labels' times.
Result<ViewReport> ReportOn(const BoundLookup& lookup, const MatchTally& tally,
                            const BoundLabels& labels, const TimeRange& label_times);

}  // namespace featurewell
