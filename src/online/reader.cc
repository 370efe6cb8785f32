#include "online/reader.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <ranges>
#include <utility>

#include <arrow/compute/initialize.h>

namespace featurewell {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::seconds kRegistryInterval{1};
constexpr size_t kUsualCacheBytes = size_t{64} << 20U;

Result<bool> HasSwitched(const Session& session) {
  for (const auto& [store, snapshot, is_down] : session.stores) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, is_down ? store->LastKnown() : store->Load());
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

Status PrepareForThreads() {
  const ForkGuard guard;
  return arrow::compute::Initialize();
}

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

/// The features as one revision of the registry has them, and a session for each outage.
class OnlineReader::Defined {
 public:
  using CompiledPtr = std::shared_ptr<const Compiled>;

  static Result<DefinedPtr> Read(const OnlineReader& reader) {
    ARROW_RETURN_NOT_OK(PrepareForThreads());
    auto defined = std::make_shared<Defined>();
    defined->updates_seen_ = Registry::UpdatesInThisProcess();
    ARROW_ASSIGN_OR_RAISE(defined->revision_, reader.project_->registry().LastRevision());
    ARROW_ASSIGN_OR_RAISE(defined->features, reader.request_.Resolve(*reader.project_));
    const FeatureRequest& own = defined->features;
    defined->patience = PatienceOf(own, reader.request_.deadline);
    defined->cache = reader.cache_;
    if (!defined->cache && std::ranges::count(own.fallback, kCacheFallback) > 0) {
      defined->cache = reader.own_cache_;
    }
    return defined;
  }

  Result<bool> IsCurrent(const Registry& registry) const {
    const uint64_t updates = Registry::UpdatesInThisProcess();
    const auto now = Clock::now();
    auto due = next_check_.load();
    // One thread looks for all.
    if (updates == updates_seen_ &&
        (now < due || !next_check_.compare_exchange_strong(due, now + kRegistryInterval))) {
      return true;
    }
    ARROW_ASSIGN_OR_RAISE(const int64_t revision, registry.LastRevision());
    if (revision != revision_ || rests_on_source_) return false;
    updates_seen_ = updates;
    return true;
  }

  Result<CompiledPtr> SessionFor(const Outage& outage, const OnlineReader& reader) const {
    constexpr std::chrono::milliseconds kFailureLasts{100};
    if (const std::scoped_lock lock(mutex_); sessions_.contains(outage)) {
      const Made& known = sessions_.at(outage);
      if (known.compiled.ok() || Clock::now() < known.time + kFailureLasts) return known.compiled;
    }
    const Result<CompiledPtr> made = Catching([&]() -> Result<CompiledPtr> {
      ARROW_ASSIGN_OR_RAISE(Session session,
                            Session::Make(features, *reader.project_, reader.transformer_, outage));
      // The source of a view that was never published may get its first events.
      for (const ServedView& view : std::views::values(session.views)) {
        if (view.version.number == 0 && view.layout->has_events()) rests_on_source_ = true;
      }
      return std::make_shared<const Compiled>(std::move(session));
    });
    // While a fallback serves, each read need not find out anew that the store cannot.
    const bool is_outage = KindOf(made.status()) == ErrorKind::kStore && !IsMissing(made.status());
    if (made.ok() || (is_outage && !features.fallback.empty())) {
      const std::scoped_lock lock(mutex_);
      sessions_.insert_or_assign(outage, Made{made, Clock::now()});
    }
    return made;
  }

  FeatureRequest features;
  std::chrono::milliseconds patience{0};
  std::shared_ptr<const BucketCache> cache;

 private:
  struct Made {
    Result<CompiledPtr> compiled;
    Clock::time_point time;
  };

  int64_t revision_ = 0;
  mutable std::atomic<uint64_t> updates_seen_ = 0;
  mutable std::atomic<Clock::time_point> next_check_ = Clock::now() + kRegistryInterval;
  mutable std::atomic<bool> rests_on_source_ = false;
  mutable std::mutex mutex_;
  mutable std::map<Outage, Made> sessions_;
};

OnlineReader::OnlineReader(ProjectPtr project, ReaderRequest request, Transformer transformer,
                           std::shared_ptr<const BucketCache> cache)
    : project_(std::move(project)),
      request_(std::move(request)),
      transformer_(std::move(transformer)),
      cache_(std::move(cache)),
      own_cache_(cache_ ? nullptr : std::make_shared<BucketCache>(kUsualCacheBytes)) {}

void OnlineReader::Replace(const DefinedPtr& old, DefinedPtr fresh) const {
  const std::scoped_lock lock(latest_->mutex);
  if (latest_->defined == old) latest_->defined.swap(fresh);
}

Result<OnlineReader::DefinedPtr> OnlineReader::Current() const {
  DefinedPtr known;
  {
    const std::scoped_lock lock(latest_->mutex);
    known = latest_->defined;
  }
  if (known) {
    ARROW_ASSIGN_OR_RAISE(const bool is_current, known->IsCurrent(project_->registry()));
    if (is_current) return known;
    Replace(known, nullptr);
  }
  ARROW_ASSIGN_OR_RAISE(DefinedPtr fresh, Defined::Read(*this));
  Replace(nullptr, fresh);
  return fresh;
}

Status OnlineReader::Attempt(const Outage& outage, DefinedPtr& defined,
                             const std::function<Status(const Compiled&)>& work) const {
  constexpr int kMostSwitches = 200;
  constexpr int kMostUnopened = 5;
  for (int attempt = 0, unopened = 0; attempt < kMostSwitches; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(defined, Catching([&] { return Current(); }));
    const StorePatience patience(defined->patience);
    const auto compiled = defined->SessionFor(outage, *this);
    // A file can be collected between reading the manifest and opening it.
    if (IsMissing(compiled.status()) && ++unopened < kMostUnopened) continue;
    if (!compiled.ok() && KindOf(compiled.status()) != ErrorKind::kStore) {
      Replace(defined, nullptr);
      // The views may have changed since the service was read.
      if (attempt == 0 && !request_.service.empty() && !compiled.status().IsCancelled()) continue;
    }
    ARROW_RETURN_NOT_OK(compiled);
    Status outcome = Catching([&] { return work(**compiled); });
    const bool may_be_outdated = IsMissing(outcome) || KindOf(outcome) != ErrorKind::kStore;
    if (outcome.ok() || outcome.IsCancelled() || !may_be_outdated) return outcome;
    const Result<bool> has_switched = HasSwitched((*compiled)->session());
    if (!has_switched.ok() && IsMissing(outcome)) return has_switched.status();
    if (!has_switched.ValueOr(false)) return outcome;
    Replace(defined, nullptr);
  }
  return Error(ErrorKind::kStore, "The versions switched ", kMostSwitches,
               " times during one read. Publish less often, or ask for fewer rows.");
}

Status OnlineReader::WithSession(const std::function<Status(const Compiled&)>& work) const {
  DefinedPtr defined;
  return Attempt({}, defined, work);
}

Result<OnlineResponse> OnlineReader::Read(const EntityRows& rows, Outage outage) const {
  OnlineResponse response;
  DefinedPtr defined;
  const auto read = [&](const Compiled& compiled) -> Status {
    const auto run = [&](const EntityRows& whole) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto bound, compiled.BindTo(whole));
      return bound->Run(whole, transformer_, defined->cache.get()).Value(&response);
    };
    return rows.count == 0 ? run(WithEveryColumn(rows, compiled.session().plan)) : run(rows);
  };
  Status first_failure;
  while (true) {
    const Status outcome = Attempt(outage, defined, std::cref(read));
    if (outcome.ok()) break;
    if (KindOf(outcome) != ErrorKind::kStore || defined->features.fallback.empty()) return outcome;
    const std::string_view culprit = CulpritOf(outcome);
    if (culprit.empty() || !outage.down.emplace(culprit).second) {
      if (first_failure.ok()) return outcome;
      return first_failure.WithMessage(first_failure.message(), " ", outcome.message());
    }
    first_failure &= outcome;
  }
  response.store_failure = std::move(first_failure);
  return response;
}

}  // namespace featurewell
