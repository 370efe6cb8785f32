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
  Result<ArrayPtr> Finish(ResultWriter&& out) const;
};

/// What all accumulators do alike.
class AccumulatorBase : public Accumulator {
 public:
  static constexpr uint8_t kFormatVersion = 1;

  explicit AccumulatorBase(const Wiring& wiring) : wiring_(&wiring) {}

  Status Add(const ArrayPtr& values, std::span<const EventOrder> orders) final;
  Status Load(std::string saved);

 protected:
  virtual void AddEvent(const Events& events, size_t position, EventOrder order) = 0;
  virtual void LoadState(StateDecoder& io) = 0;

  const Wiring& wiring() const { return *wiring_; }
  void ShareMemoryOf(const AccumulatorBase& other) {
    memory_.insert(memory_.end(), other.memory_.begin(), other.memory_.end());
  }

 private:
  const Wiring* wiring_;
  arrow::BufferVector memory_;  ///< What the state's values point into.
};

template <typename State>
class StateAccumulator final : public AccumulatorBase {
 public:
  StateAccumulator(const Wiring& wiring, State empty)
      : AccumulatorBase(wiring), state_(std::move(empty)) {}

  void Merge(const Accumulator& other) override {
    ShareMemoryOf(static_cast<const StateAccumulator&>(other));
    state_.Merge(static_cast<const StateAccumulator&>(other).state_);
  }

  Result<ArrayPtr> Finish(Nanos now) override {
    ResultWriter out(1, wiring().is_list);
    FinishState(state_, [now] { return now; }, out);
    return wiring().Finish(std::move(out));
  }

  std::string Save() override {
    StateEncoder io;
    io(kFormatVersion);
    if constexpr (requires { state_.Fields(io); }) {
      state_.Fields(io);
    } else {
      state_.Save(io);
    }
    return std::move(io).Finish();
  }

 protected:
  void AddEvent(const Events& events, size_t position, EventOrder order) override {
    state_.Add({events.ValueAt<typename State::Value>(position), order});
  }

  void LoadState(StateDecoder& io) override {
    if constexpr (requires { state_.Fields(io); }) {
      state_.Fields(io);
    } else {
      state_.Load(io);
    }
  }

 private:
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
    ResultWriter out(frames.size(), wiring_.is_list);
    Slider<State>(empty_, wiring_.Read(events, scratch), frames, out).Run();
    return wiring_.Finish(std::move(out));
  }

  std::unique_ptr<Accumulator> Start() const override {
    return std::make_unique<StateAccumulator<State>>(wiring_, empty_);
  }

  Result<std::unique_ptr<Accumulator>> Load(std::string saved) const override {
    auto state = std::make_unique<StateAccumulator<State>>(wiring_, empty_);
    ARROW_RETURN_NOT_OK(state->Load(std::move(saved)));
    return state;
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
