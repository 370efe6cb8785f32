#include "aggregate/small_states.h"
#include "aggregate/state_aggregator.h"

namespace featurewell {
namespace {

template <bool kIsMax>
AggregatorPtr MakeExtreme(const Wiring& wiring) {
  if (wiring.input.kind() == Cells::Kind::kFloat) {
    return MakeAggregator(wiring, states::Extreme<double, kIsMax>());
  }
  return ForWordsOrBytes(
      wiring, [&]<typename V>(V) { return MakeAggregator(wiring, states::Extreme<V, kIsMax>()); });
}

template <bool kIsLast>
AggregatorPtr MakeEndmost(const Wiring& wiring) {
  return ForWordsOrBytes(
      wiring, [&]<typename V>(V) { return MakeAggregator(wiring, states::Endmost<V, kIsLast>()); });
}

}  // namespace

AggregatorPtr MakeSmallAggregator(std::string_view name, const Wiring& wiring, TimeUnit unit) {
  if (name == "count") return MakeAggregator(wiring, states::Count());
  if (name == "sum") {
    return wiring.input.kind() == Cells::Kind::kInteger
               ? MakeAggregator(wiring, states::IntegerSum())
               : MakeAggregator(wiring, states::FloatSum<false>());
  }
  if (name == "avg") return MakeAggregator(wiring, states::FloatSum<true>());
  if (name == "min") return MakeExtreme<false>(wiring);
  if (name == "max") return MakeExtreme<true>(wiring);
  if (name == "variance" || name == "stddev") {
    return MakeAggregator(wiring, states::Variance{.is_stddev = name == "stddev"});
  }
  if (name == "first") return MakeEndmost<false>(wiring);
  if (name == "last") return MakeEndmost<true>(wiring);
  if (name == "time_since_last") {
    return MakeAggregator(wiring, states::TimeSinceLast{NanosPerTick(unit)});
  }
  if (name == "decayed_sum") {
    const double half_life =
        states::Seconds(ToNanos(wiring.settings->half_life_us, TimeUnit::MICRO));
    return MakeAggregator(wiring, states::DecayedSum{NanosPerTick(unit), 1 / half_life});
  }
  return name == "vector_avg" ? MakeAggregator(wiring, states::VectorAverage()) : nullptr;
}

}  // namespace featurewell
