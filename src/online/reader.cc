#include "online/reader.h"

#include <algorithm>
#include <utility>

namespace featurewell {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kRegistryInterval{1};

Result<bool> HasSwitched(const Session& session) {
  for (const auto& [store, snapshot] : session.manifests) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, store->Load());
    if (latest->tag != snapshot->tag) return true;
  }
  return false;
}

/// An empty list of rows has no columns, and still lacks none.
EntityRows WithEveryColumn(EntityRows no_rows, const Plan& plan) {
  const auto add = [&](const auto& use) {
    if (use.origin.step || std::ranges::count(no_rows.names, use.origin.name) > 0) return;
    no_rows.names.push_back(use.origin.name);
    no_rows.columns.push_back(std::make_shared<arrow::NullArray>(0));
  };
  for (const Step& step : plan.steps) {
    std::ranges::for_each(step.keys, add);
    std::ranges::for_each(step.inputs, add);
  }
  return no_rows;
}

}  // namespace

Result<std::shared_ptr<const BoundRequest>> OnlineReader::Compiled::BindTo(
    const EntityRows& rows) const {
  constexpr size_t kMostKept = 32;
  const std::scoped_lock lock(mutex_);
  for (const auto& bound : bound_) {
    if (bound->Fits(rows)) return bound;
  }
  ARROW_ASSIGN_OR_RAISE(auto bound, BoundRequest::Make(session_, rows));
  if (bound_.size() == kMostKept) bound_.erase(bound_.begin());
  return bound_.emplace_back(std::move(bound));
}

Result<bool> OnlineReader::IsStillDefined(const Compiled& compiled) const {
  const uint64_t updates = Registry::UpdatesInThisProcess();
  const auto now = Clock::now();
  if (updates == compiled.updates_seen_ && now < compiled.next_check_.load()) return true;
  ARROW_ASSIGN_OR_RAISE(const int64_t revision, project_->registry().LastRevision());
  // The source of a view that was never published may have got its first events.
  const auto rests_on_source = [](const auto& entry) {
    return entry.second.version.number == 0 && entry.second.layout->has_events();
  };
  if (revision != compiled.session_.registry_revision ||
      std::ranges::any_of(compiled.session_.views, rests_on_source)) {
    return false;
  }
  compiled.updates_seen_ = updates;
  compiled.next_check_ = now + kRegistryInterval;
  return true;
}

void OnlineReader::Replace(const CompiledPtr& old, CompiledPtr fresh) const {
  const std::scoped_lock lock(latest_->mutex);
  if (latest_->compiled == old) latest_->compiled.swap(fresh);
}

Result<OnlineReader::CompiledPtr> OnlineReader::Current() const {
  CompiledPtr known;
  {
    const std::scoped_lock lock(latest_->mutex);
    known = latest_->compiled;
  }
  if (known) {
    ARROW_ASSIGN_OR_RAISE(const bool is_current, IsStillDefined(*known));
    if (is_current) return known;
  }
  const uint64_t updates = Registry::UpdatesInThisProcess();
  ARROW_ASSIGN_OR_RAISE(Session session, Session::Make(request_, *project_, transformer_));
  auto fresh = std::make_shared<const Compiled>(std::move(session));
  fresh->updates_seen_ = updates;
  fresh->next_check_ = Clock::now() + kRegistryInterval;
  Replace(known, fresh);
  return fresh;
}

Status OnlineReader::WithSession(const std::function<Status(const Compiled&)>& work) const {
  constexpr int kMostSwitches = 200;
  constexpr int kMostUnopened = 5;
  for (int attempt = 0, unopened = 0; attempt < kMostSwitches; ++attempt) {
    const Result<CompiledPtr> compiled = Catching([&] { return Current(); });
    // A file can be collected between reading the manifest and opening it.
    if (IsMissing(compiled.status()) && ++unopened < kMostUnopened) continue;
    ARROW_RETURN_NOT_OK(compiled);
    Status outcome = Catching([&] { return work(**compiled); });
    const bool may_be_outdated = IsMissing(outcome) || KindOf(outcome) != ErrorKind::kStore;
    if (outcome.ok() || outcome.IsCancelled() || !may_be_outdated) return outcome;
    ARROW_ASSIGN_OR_RAISE(const bool has_switched, HasSwitched((*compiled)->session()));
    if (!has_switched) return outcome;
    Replace(*compiled, nullptr);
  }
  return Error(ErrorKind::kStore, "The versions switched ", kMostSwitches,
               " times during one read. Publish less often, or ask for fewer rows.");
}

Result<OnlineResponse> OnlineReader::Read(const EntityRows& rows) const {
  OnlineResponse response;
  const auto read = [&](const Compiled& compiled) -> Status {
    const auto run = [&](const EntityRows& whole) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto bound, compiled.BindTo(whole));
      return bound->Run(whole, transformer_, cache_.get()).Value(&response);
    };
    return rows.count == 0 ? run(WithEveryColumn(rows, compiled.session().plan)) : run(rows);
  };
  ARROW_RETURN_NOT_OK(WithSession(std::cref(read)));
  return response;
}

}  // namespace featurewell
