#include "aggregate/state_aggregator.h"

#include <bit>

namespace featurewell {

Events Wiring::Read(Events events, std::vector<int64_t>& scratch) const {
  if (reading == Reading::kAsItIs) return events;
  scratch.resize(events.words.size());
  if (reading == Reading::kFloatAsRank) {
    std::ranges::transform(events.words, scratch.begin(),
                           [](int64_t word) { return RankOf(std::bit_cast<double>(word)); });
  } else {
    std::ranges::transform(events.words, scratch.begin(), [](int64_t word) {
      return std::bit_cast<int64_t>(static_cast<double>(word));
    });
  }
  events.words = scratch;
  return events;
}

Result<ArrayPtr> Wiring::Finish(ResultWriter&& out) const {
  if (reading == Reading::kFloatAsRank && output.kind() == Cells::Kind::kFloat) {
    for (int64_t& word : out.words()) word = std::bit_cast<int64_t>(FloatOfRank(word));
  }
  return std::move(out).Finish(output);
}

Status AccumulatorBase::Add(const ArrayPtr& values, std::span<const EventOrder> orders) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr cells, wiring_->input.Encode(values));
  Events events;
  std::vector<std::string_view> bytes;
  if (wiring_->input.kind() == Cells::Kind::kBytes) {
    const auto& binary = static_cast<const arrow::BinaryArray&>(*cells);
    bytes.reserve(orders.size());
    for (const auto cell : binary) bytes.push_back(cell.value_or(""));
    events.bytes = bytes;
    memory_.push_back(binary.value_data());
  } else if (wiring_->input.kind() != Cells::Kind::kNone) {
    events.words = cells->data()->GetSpan<int64_t>(1, cells->length());
  }
  std::vector<int64_t> scratch;
  events = wiring_->Read(events, scratch);
  for (size_t i = 0; i < orders.size(); ++i) {
    if (cells->IsValid(static_cast<int64_t>(i))) AddEvent(events, i, orders[i]);
  }
  return Status::OK();
}

Status AccumulatorBase::Load(std::string saved) {
  StateDecoder io(
      std::string_view(*memory_.emplace_back(arrow::Buffer::FromString(std::move(saved)))));
  return Catching([&] {
    if (const int version = io.Read<uint8_t>(); version > kFormatVersion) {
      return Error(ErrorKind::kData, "The state of an aggregation has format version ", version,
                   ", which is newer than this release reads. Upgrade featurewell.");
    }
    LoadState(io);
    StateDecoder::Require(io.is_done());
    return Status::OK();
  });
}

}  // namespace featurewell
