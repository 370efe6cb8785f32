#include "aggregate/summary.h"

#include "runtime/bytes.h"

namespace featurewell {

Summary::Summary(const Aggregator& aggregator, const Cells& categories, size_t rows)
    : aggregator_(&aggregator),
      categories_(&categories),
      only_state_(has_categories() ? nullptr : aggregator.Start()),
      results_(aggregator.Results(has_categories() ? 0 : rows)) {}

Accumulator& Summary::StateOf(Cell category) {
  if (only_state_) return *only_state_;
  std::unique_ptr<Accumulator>& state = states_[category];
  if (!state) state = aggregator_->Start();
  return *state;
}

void Summary::Merge(std::string_view saved) {
  if (only_state_) return only_state_->Merge(saved);
  for (ByteReader entries(saved); !entries.is_done();) {
    const int64_t word = UnZigZag(entries.Varint());
    Accumulator& state = StateOf({word, entries.Sized()});
    state.Merge(entries.Sized());
  }
}

std::string Summary::Save() {
  if (only_state_) return only_state_->Save();
  std::string saved;
  for (const auto& [category, state] : std::exchange(states_, {})) {
    AppendVarint(saved, ZigZag(category.word));
    AppendSized(saved, category.bytes);
    AppendSized(saved, state->Save());
  }
  return saved;
}

void Summary::EndRow(Nanos now) {
  if (only_state_) return only_state_->Finish(now, results_);
  results_.AddRows(states_.size());
  for (const auto& [category, state] : std::exchange(states_, {})) {
    if (categories_->kind() == Cells::Kind::kBytes) {
      keys_.Element(category.bytes);
    } else {
      keys_.Element(category.word);
    }
    state->Finish(now, results_);
  }
  keys_.EndList();
}

Result<ArrayPtr> Summary::Finish() {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr results, aggregator_->Finish(std::move(results_)));
  if (only_state_) return results;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, std::move(keys_).Finish(*categories_));
  const auto& keys = static_cast<const arrow::ListArray&>(*lists);
  return std::make_shared<arrow::MapArray>(arrow::map(keys.value_type(), results->type()),
                                           keys.length(), keys.value_offsets(), keys.values(),
                                           results);
}

}  // namespace featurewell
