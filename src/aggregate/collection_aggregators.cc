#include "aggregate/collection_states.h"
#include "aggregate/state_aggregator.h"

namespace featurewell {

AggregatorPtr MakeCollectionAggregator(std::string_view name, const Wiring& wiring) {
  const Aggregation& settings = *wiring.settings;
  if (name == "histogram") return MakeAggregator(wiring, states::Histogram(settings.edges));
  if (name == "percentile" || name == "approx_percentile") {
    return MakeAggregator(
        wiring, states::Percentiles(settings.q, settings.q_is_list, name == "approx_percentile"));
  }
  return ForWordsOrBytes(wiring, [&]<typename V>(V) -> AggregatorPtr {
    if (name == "count_distinct") return MakeAggregator(wiring, states::CountDistinct<V>());
    if (name == "approx_count_distinct") {
      return MakeAggregator(wiring, states::ApproxCountDistinct<V>());
    }
    if (name == "top_k") return MakeAggregator(wiring, states::TopK<V>(settings.k));
    if (name == "most_frequent_k") {
      return MakeAggregator(wiring, states::MostFrequentK<V>(settings.k));
    }
    if (name != "first_k" && name != "last_k") return nullptr;
    return MakeAggregator(wiring, states::EndmostK<V>(settings.k, name == "last_k"));
  });
}

}  // namespace featurewell
