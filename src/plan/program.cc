#include "plan/program.h"

#include <set>
#include <utility>

namespace featurewell {
namespace {

Columns Pick(const Columns& slots, const std::vector<size_t>& chosen) {
  Columns columns;
  columns.reserve(chosen.size());
  for (const size_t slot : chosen) columns.push_back(slots[slot]);
  return columns;
}

void Place(Columns columns, const std::vector<size_t>& chosen, Columns& slots) {
  for (size_t i = 0; i < chosen.size(); ++i) slots[chosen[i]] = std::move(columns[i]);
}

Status FetchRound(const Program& program, size_t round, Fetcher& fetcher, Columns& slots) {
  std::vector<const Program::Fetch*> due;
  std::vector<Fetcher::Request> requests;
  for (const Program::Fetch& fetch : program.fetches) {
    if (fetch.round != round) continue;
    due.push_back(&fetch);
    requests.push_back({fetch.step, Pick(slots, fetch.keys), slots[fetch.times]});
  }
  if (due.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(std::vector<Columns> fetched, fetcher.Fetch(requests));
  for (size_t i = 0; i < due.size(); ++i) Place(std::move(fetched[i]), due[i]->outputs, slots);
  return Status::OK();
}

}  // namespace

int64_t Program::CountKeySets() const {
  std::set<std::set<size_t>> sets;
  for (const Fetch& fetch : fetches) sets.emplace(fetch.keys.begin(), fetch.keys.end());
  return std::ssize(sets);
}

Result<Columns> Program::Run(const Columns& callers, ColumnPtr times, Fetcher& fetcher,
                             const Context& context) const {
  Columns slots(slot_types.size());
  slots[kTimes] = std::move(times);
  for (size_t i = 0; i < callers.size(); ++i) slots[caller_columns[i].second] = callers[i];
  for (size_t round = 0; round <= rounds; ++round) {
    ARROW_RETURN_NOT_OK(FetchRound(*this, round, fetcher, slots));
    for (const Operation& operation : operations) {
      if (operation.round != round) continue;
      ARROW_ASSIGN_OR_RAISE(Columns made,
                            InContext(operation.run(Pick(slots, operation.inputs), context),
                                      ErrorKind::kData, operation.context));
      Place(std::move(made), operation.outputs, slots);
    }
  }
  return Pick(slots, outputs);
}

}  // namespace featurewell
