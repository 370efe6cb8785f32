#pragma once

#include <algorithm>
#include <memory>
#include <utility>
#include <vector>

#include "aggregate/aggregator.h"
#include "aggregate/sliding.h"
#include "aggregate/state_codec.h"
#include "model/float_order.h"

namespace featurewell {

/// How a state's values come from cells, and how its results go back to Arrow.
struct Wiring {
  enum class Reading : uint8_t { kAsItIs, kIntegerAsFloat, kFloatAsRank };

  Cells input;
  Reading reading = Reading::kAsItIs;
  Cells output;
  bool is_list = false;
  std::shared_ptr<const Aggregation> settings;  ///< What a state may point into.

  /// `events` as the state reads them. They may then point into `scratch`.
  Events Read(Events events, std::vector<int64_t>& scratch) const;
  int64_t Read(int64_t word) const {
    if (reading == Reading::kAsItIs) return word;
    return reading == Reading::kFloatAsRank ? RankOf(std::bit_cast<double>(word))
                                            : std::bit_cast<int64_t>(static_cast<double>(word));
  }
  Result<ArrayPtr> Finish(ResultWriter&& out) const;
};

template <typename State>
class StateAccumulator final : public Accumulator {
 public:
  StateAccumulator(const Wiring& wiring, const State& empty)
      : wiring_(&wiring), empty_(&empty), state_(empty) {}

  void Add(Cell value, EventOrder order) override {
    const int64_t word = wiring_->Read(value.word);
    const Events one{.words = {&word, 1}, .bytes = {&value.bytes, 1}};
    state_.Add({one.ValueAt<typename State::Value>(0), order});
  }

  void Merge(std::string_view saved) override {
    StateDecoder io(saved);
    if constexpr (requires { state_.Fields(io); }) {
      State other = *empty_;
      other.Fields(io);
      state_.Merge(other);
    } else {
      state_.Load(io);
    }
    ByteReader::Require(io.is_done());
  }

  std::string Save() override {
    StateEncoder io;
    if constexpr (requires { state_.Fields(io); }) {
      state_.Fields(io);
    } else {
      state_.Save(io);
    }
    state_ = *empty_;
    return std::move(io).Finish();
  }

  void Finish(Nanos now, ResultWriter& out) override {
    FinishState(state_, [now] { return now; }, out);
    state_ = *empty_;
  }

 private:
  const Wiring* wiring_;
  const State* empty_;
  State state_;
};

template <typename State>
class StateAggregator final : public Aggregator {
 public:
  StateAggregator(Wiring wiring, State empty)
      : wiring_(std::move(wiring)), empty_(std::move(empty)) {}

  const Cells& input() const override { return wiring_.input; }
  TypePtr type() const override {
    return wiring_.is_list ? arrow::list(wiring_.output.type()) : wiring_.output.type();
  }

  Result<ArrayPtr> Slide(const Events& events, const Frames& frames) const override {
    std::vector<int64_t> scratch;
    ResultWriter out = Results(frames.size());
    Slider<State>(empty_, wiring_.Read(events, scratch), frames, out).Run();
    return wiring_.Finish(std::move(out));
  }

  std::unique_ptr<Accumulator> Start() const override {
    return std::make_unique<StateAccumulator<State>>(wiring_, empty_);
  }

  ResultWriter Results(size_t rows) const override { return {rows, wiring_.is_list}; }
  Result<ArrayPtr> Finish(ResultWriter&& results) const override {
    return wiring_.Finish(std::move(results));
  }

 private:
  Wiring wiring_;
  State empty_;
};

template <typename State>
AggregatorPtr MakeAggregator(const Wiring& wiring, State empty) {
  return std::make_shared<StateAggregator<State>>(wiring, std::move(empty));
}

/// Calls `make` with a value of the type in which a state holds the wiring's input when all that it
/// does is to copy or compare it.
template <typename Make>
AggregatorPtr ForWordsOrBytes(const Wiring& wiring, const Make& make) {
  return wiring.input.kind() == Cells::Kind::kBytes ? make(std::string_view()) : make(int64_t{0});
}

/// `name` is a function's own, not an alias. Each gives null for the other's functions.
AggregatorPtr MakeSmallAggregator(std::string_view name, const Wiring& wiring, TimeUnit unit);
AggregatorPtr MakeCollectionAggregator(std::string_view name, const Wiring& wiring);

}  // namespace featurewell
