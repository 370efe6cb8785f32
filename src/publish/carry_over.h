#pragma once

#include <cstdint>
#include <string>

#include "publish/draft.h"

namespace featurewell {

struct Carried {
  int64_t rows = 0;
  int64_t events = 0;
  std::string warning;  ///< Of rows that had to stay behind, if any did.
};

/// Gives a revision that is about to serve what was pushed before it: the rows of the view's other
/// revisions, and the archived events from `live_from` on. `live` is null if there are none.
///
/// Events that it has already are not added again, so this also mends a store that lost them.
Result<Carried> CarryOver(const OnlineProject& project, const StoreDraft& draft,
                          const LayoutPtr& layout, const DatasetPtr& live, int64_t live_from,
                          Execution& execution);

}  // namespace featurewell
