#pragma once

#include "aggregate/aggregator.h"

namespace featurewell {

/// For each frame, a map from each category that it covers, in ascending order, to the result over
/// that category's events. `categories` has the events' categories as `cells`, which are no floats.
Result<ArrayPtr> SlideByCategory(const Aggregator& aggregator, const Events& events,
                                 const Events& categories, const Cells& cells,
                                 const Frames& frames);

}  // namespace featurewell
