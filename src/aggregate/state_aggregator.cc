#include "aggregate/state_aggregator.h"

#include <bit>

namespace featurewell {

Events Wiring::Read(Events events, std::vector<int64_t>& scratch) const {
  if (reading == Reading::kAsItIs) return events;
  scratch.resize(events.words.size());
  std::ranges::transform(events.words, scratch.begin(),
                         [this](int64_t word) { return Read(word); });
  events.words = scratch;
  return events;
}

Result<ArrayPtr> Wiring::Finish(ResultWriter&& out) const {
  if (reading == Reading::kFloatAsRank && output.kind() == Cells::Kind::kFloat) {
    for (int64_t& word : out.words()) word = std::bit_cast<int64_t>(FloatOfRank(word));
  }
  return std::move(out).Finish(output);
}

}  // namespace featurewell
