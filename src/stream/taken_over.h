#pragma once

#include <cstdint>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "online/project.h"
#include "publish/pushed_rows.h"

namespace featurewell::stream {

/// Tells apart the events of one view that come too far before its cut to count: those that the
/// batch source has are repeats, and the rest are late. Where an event has no id, the batch has it
/// if it has one of that key and time. For one thread.
class TakenOver {
 public:
  struct Split {
    int64_t repeats = 0;
    std::vector<int64_t> late;  ///< Their rows, as `batch` was given them.
  };

  Result<Split> Sort(const EncodedBatch& batch, int64_t cut, const OnlineProject& project,
                     Execution& execution);

 private:
  using Identities = absl::flat_hash_set<uint64_t>;

  /// Removes from `wanted` what the batch source has, and remembers some of what follows them: a
  /// stream that is catching up asks for that next.
  Status Scan(const Layout& layout, TimeRange times, Identities& wanted, SourceOpener& opener);

  int64_t cut_ = 0;
  TimeRange known_times_;
  Identities known_;
  Nanos lookahead_ = Nanos{3600} * kNanosPerSecond;
};

}  // namespace featurewell::stream
