#include "publish/publisher.h"

#include <algorithm>
#include <deque>
#include <ranges>
#include <utility>

#include "publish/carry_over.h"
#include "publish/event_version.h"
#include "publish/live_writes.h"
#include "publish/row_version.h"
#include "publish/switching.h"
#include "publish/warming.h"

namespace featurewell {
namespace {

using Mode = PublishRequest::Mode;

/// More would hardly be faster: what waits on disk is written and read once, in order.
constexpr int64_t kMostSortingBytes = int64_t{128} * 1024 * 1024;

Result<PartFilter> InPartition(const Dataset& dataset, const StringMap& partition) {
  if (partition.empty()) return PartFilter();
  PartFilter is_wanted = [&dataset, partition](size_t part) {
    const auto& folders = dataset.FileOf(part).partition;
    return std::ranges::all_of(partition, [&](const auto& wanted) {
      const auto found = wanted.first.empty() && folders.size() == 1 ? folders.begin()
                                                                     : folders.find(wanted.first);
      return found != folders.end() && found->second == wanted.second;
    });
  };
  if (std::ranges::any_of(std::views::iota(size_t{0}, dataset.part_count()), is_wanted)) {
    return is_wanted;
  }
  std::string name;
  for (const auto& [key, value] : partition) {
    name += Concat(name.empty() ? "" : "/", key, key.empty() ? "" : "=", value);
  }
  return Error(ErrorKind::kArgument, Quote(dataset.name()), " has no rows in the partition ",
               Quote(name), ". Name one of its folders, as in {'dt': '20260115'}.");
}

/// One view, with its source open.
struct Target {
  const FeatureView* view = nullptr;
  LayoutPtr layout;
  DatasetPtr rows;
  DatasetPtr batch_events;
  RowChoice row_choice;
  RowChoice event_choice;
  Version empty;  ///< What a new version starts as.
};

/// One view going into one store.
struct Load {
  const Target* target;
  const OnlineStore* store;
  Activation activation;
  Version previous;
  Deletions deletions;
  ScanTally rows;
  ScanTally events;
};

class Publisher {
 public:
  Publisher(const OnlineProject& project, const PublishRequest& request, SourceOpener& opener,
            Run& run)
      : project_(&project),
        request_(&request),
        opener_(&opener),
        run_(&run),
        as_of_(request.as_of.value_or(Now())),
        drafts_(std::in_place, project) {}

  Result<std::vector<VersionInfo>> Publish() {
    int64_t rows = 0;
    for (const FeatureView& view : request_->views) {
      ARROW_RETURN_NOT_OK(InView(view.name, Open(view, targets_.emplace_back())));
      ARROW_ASSIGN_OR_RAISE(const auto stores, project_->StoresOf(view));
      for (const OnlineStore* store : stores) {
        loads_.push_back({&targets_.back(), store, {view.name, nullptr, targets_.back().empty}});
        rows += targets_.back().rows->rows();
      }
    }
    ARROW_RETURN_NOT_OK(Begin());
    execution().BeginStage("Publishing", 2 * rows);
    ARROW_RETURN_NOT_OK(execution().ParallelFor(loads_.size(), [&](size_t i) {
      return InView(loads_[i].activation.view, Build(loads_[i]));
    }));
    std::vector<Activation> activations;
    for (const Load& load : loads_) {
      if (load.activation.draft != nullptr) activations.push_back(load.activation);
    }
    ARROW_RETURN_NOT_OK(AnnounceAndWait(activations, *project_, execution()));
    for (Load& load : loads_) {
      if (load.activation.draft == nullptr) continue;
      ARROW_RETURN_NOT_OK(InView(load.activation.view, JoinLiveSide(load)));
    }
    ARROW_RETURN_NOT_OK(execution().Advance(0));
    ARROW_RETURN_NOT_OK(drafts().Switch(activations));
    return Conclude(activations);
  }

 private:
  Execution& execution() const { return opener_->execution(); }
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it is reset only at the very end.
  Drafts& drafts() { return *drafts_; }

  Status Open(const FeatureView& view, Target& target) {
    ARROW_ASSIGN_OR_RAISE(
        target.rows, opener_->Open(view, HasStoredFeatures(view) ? SourceOpener::Rows::kAll
                                                                 : SourceOpener::Rows::kBatch));
    target.view = &view;
    ARROW_ASSIGN_OR_RAISE(target.layout, Layout::Of(view, *target.rows, execution()));
    target.empty = {.revision = target.layout->revision,
                    .as_of_us = ClampToInt64(
                        FloorDivideNanos(std::min(as_of_, request_->times.last), kNanosPerMicro)),
                    .published_us = NowMicros()};
    const auto newest = [&](const Dataset& dataset,
                            RowChoice& choice) -> Result<std::optional<Nanos>> {
      return NewestVisible(view.source, dataset, as_of_, request_->times.last, choice.parts,
                           execution());
    };
    RowChoice& choice =
        target.row_choice = {.times = {-kForever, request_->times.last}, .as_of = as_of_};
    target.event_choice = choice;
    ARROW_ASSIGN_OR_RAISE(choice.parts, InPartition(*target.rows, request_->partition));
    if (view.source.snapshot) {
      ARROW_ASSIGN_OR_RAISE(const auto copy, newest(*target.rows, choice));
      choice.times = copy ? TimeRange{*copy, *copy} : TimeRange();
    }
    if (!target.layout->has_events()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(target.batch_events, opener_->Open(view, SourceOpener::Rows::kBatch));
    if (!request_->partition.empty()) {
      return Error(ErrorKind::kArgument, "its windows need the events of every partition. ",
                   "Publish it with as_of= instead.");
    }
    ARROW_ASSIGN_OR_RAISE(const auto newest_event,
                          newest(*target.batch_events, target.event_choice));
    return SetCut(view.source, newest_event, target.empty);
  }

  static bool HasStoredFeatures(const FeatureView& view) {
    return std::ranges::any_of(view.features,
                               [&](const Field& each) { return IsStored(view, each.name); });
  }

  /// Whether the rows go into the active version, or else into a new one of that many rows.
  bool Adds(const Load& load) const {
    const Target& target = *load.target;
    return request_->mode != Mode::kPublish && !target.layout->has_events() &&
           !target.view->source.snapshot &&
           (load.previous.number == 0 || load.previous.revision == target.layout->revision);
  }

  Status Begin() {
    for (Load& load : loads_) {
      if (load.store->feast() == nullptr) load.activation.draft = &drafts().Of(*load.store);
    }
    for (const auto& draft : std::views::values(drafts().all())) {
      ARROW_RETURN_NOT_OK(draft->Begin([&](Manifest& manifest, Draft& own) {
        for (const Load& load : loads_) {
          if (load.activation.draft != draft.get()) continue;
          ARROW_RETURN_NOT_OK(AddRevision(*load.target->layout, manifest, own));
          if (load.target->layout->has_events()) {
            own.cuts[load.activation.view] = load.target->empty.cut;
          }
        }
        return Status::OK();
      }));
    }
    for (Load& load : loads_) {
      if (load.activation.draft != nullptr) {
        ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, load.store->Load());
        ARROW_ASSIGN_OR_RAISE(const ViewState state,
                              SettledState(*manifest, load.activation.view, *project_));
        load.previous = ActiveOf(state);
      }
      run_->plan.push_back(Describe(load));
    }
    return Status::OK();
  }

  std::string Describe(const Load& load) const {
    const Target& target = *load.target;
    std::string line = Concat(target.view->name, " in ", load.store->name(), ": ");
    if (load.activation.draft == nullptr) {
      line += "write, in Feast's layout, ";
    } else {
      line += Adds(load) && load.previous.number > 0
                  ? Concat("add to version ", load.previous.number, " ")
                  : "make a version of ";
    }
    line += Concat(target.layout->has_events() ? "the events" : "the newest rows", " of ",
                   Quote(target.rows->name()), " as of ",
                   FormatInstant(ToNanos(target.empty.as_of_us, TimeUnit::MICRO)));
    if (Adds(load) && request_->times.first > -kForever) {
      line += ", from " + FormatInstant(request_->times.first);
    }
    return line;
  }

  Progress ProgressOf(const Dataset& dataset) const {
    Progress progress{.latest = ClampToInt64(request_->times.last), .as_of = ClampToInt64(as_of_)};
    for (size_t part = 0; part < dataset.part_count(); ++part) {
      progress.files.push_back(FileHash(dataset, part));
    }
    std::ranges::sort(progress.files);
    progress.files.erase(std::ranges::unique(progress.files).begin(), progress.files.end());
    return progress;
  }

  Status Build(Load& load) const {
    const Target& target = *load.target;
    const int64_t at_once = std::min<int64_t>(execution().threads(), std::ssize(loads_));
    const int64_t budget = std::min(execution().memory_limit() / 4, kMostSortingBytes) / at_once;
    ViewScan scan{*target.layout, target.rows, target.row_choice, execution()};
    const bool is_partial = Adds(load) && request_->mode == Mode::kMaterialize;
    if (is_partial) scan.choice.times.first = request_->times.first;
    const RowLoad rows{scan, budget, request_->restamps ? std::optional(as_of_) : std::nullopt};
    if (load.activation.draft == nullptr) {
      return rows.IntoFeastLayout(*load.store).Value(&load.rows);
    }

    Version& version = load.activation.version;
    if (Adds(load)) load.activation.replaces = load.previous;
    if (Adds(load) && load.previous.number > 0) {
      version = load.previous;
      version.as_of_us = std::max(version.as_of_us, target.empty.as_of_us);
      if (request_->mode == Mode::kIncremental) scan.choice.except = &load.previous.progress;
    }
    if (!is_partial && request_->partition.empty()) version.progress = ProgressOf(*target.rows);
    ARROW_ASSIGN_OR_RAISE(load.deletions, ReadDeletions(*load.store, *target.layout));
    scan.choice.deletions = &load.deletions;
    if (target.layout->has_rows()) {
      ARROW_ASSIGN_OR_RAISE(load.rows, rows.Into(version, *load.activation.draft));
      const Nanos newest = request_->restamps ? as_of_ : load.rows.times.last;
      version.newest_row = std::max(version.newest_row, ClampToInt64(newest));
    }
    if (!target.layout->has_events()) return Status::OK();
    ViewScan events{*target.layout, target.batch_events, target.event_choice, execution()};
    events.choice.deletions = &load.deletions;
    return LoadEvents(events, budget, *load.activation.draft, version).Value(&load.events);
  }

  /// It comes last, so as to see all that was pushed while the version was built.
  Status JoinLiveSide(Load& load) {
    const Target& target = *load.target;
    const Version& version = load.activation.version;
    DatasetPtr live;
    if (target.layout->has_events()) {
      ARROW_ASSIGN_OR_RAISE(live, opener_->Open(*target.view, SourceOpener::Rows::kLive));
      ViewScan batch{*target.layout, target.batch_events, target.event_choice, execution()};
      batch.choice.deletions = &load.deletions;
      if (!request_->force) {
        ARROW_RETURN_NOT_OK(CheckTakeover(
            batch, {*target.layout, live, {.deletions = &load.deletions}, execution()},
            load.previous.cut, version.cut));
      }
    }
    ARROW_ASSIGN_OR_RAISE(const Carried carried,
                          CarryOver(*project_, *load.activation.draft, target.layout, live,
                                    version.live_from, execution()));
    Count("live_rows_carried", carried.rows);
    Count("live_events_kept", carried.events);
    if (!carried.warning.empty()) run_->warnings.push_back(carried.warning);
    return Status::OK();
  }

  void Count(const char* name, int64_t count) {
    if (count > 0) run_->counts[name] += count;
  }

  std::vector<VersionInfo> Conclude(const std::vector<Activation>& activations) {
    std::vector<VersionInfo> versions;
    for (const Activation& each : activations) {
      if (FindVersion(versions, each.view) == nullptr) {
        versions.push_back(VersionInfo::Of(each.view, each.version, true));
      }
    }
    // Ending the drafts collects the versions that are no longer kept.
    drafts_.reset();
    for (const Load& load : loads_) {
      const std::string& view = load.activation.view;
      if (FindVersion(versions, view) == nullptr) {
        versions.push_back({.view = view,
                            .rows = load.rows.taken,
                            .as_of_us = load.target->empty.as_of_us,
                            .published_us = NowMicros(),
                            .active = true});
      }
      run_->counts["rows_read"] += std::max(load.rows.read, load.events.read);
      run_->counts["rows_loaded"] += std::max(load.rows.taken, load.events.taken);
      Count("rows_with_null_key_or_time", std::max(load.rows.unplaced, load.events.unplaced));
      if (load.store->feast() != nullptr || !load.target->layout->has_events()) continue;
      const Status pruned =
          Catching([&] { return LiveWriter(*load.store, load.target->layout).Prune(); });
      if (!pruned.ok()) {
        run_->warnings.push_back("Old live events were not freed. " + pruned.message());
      }
    }
    return versions;
  }

  static const VersionInfo* FindVersion(const std::vector<VersionInfo>& versions,
                                        const std::string& view) {
    const auto found = std::ranges::find(versions, view, &VersionInfo::view);
    return found == versions.end() ? nullptr : &*found;
  }

  const OnlineProject* project_;
  const PublishRequest* request_;
  SourceOpener* opener_;
  Run* run_;
  Nanos as_of_;
  std::optional<Drafts> drafts_;
  std::deque<Target> targets_;
  std::vector<Load> loads_;
};

}  // namespace

Result<std::vector<VersionInfo>> Publish(const OnlineProject& project,
                                         const PublishRequest& request, SourceOpener& opener,
                                         Run& run) {
  constexpr int kMostAttempts = 20;
  if (request.times.empty()) {
    return Error(ErrorKind::kArgument, "start_date (", FormatInstant(request.times.first),
                 ") is after end_date (", FormatInstant(request.times.last), "). Swap them.");
  }
  for (int attempt = 1;; BackOff(attempt++)) {
    run.plan.clear();
    auto versions = Publisher(project, request, opener, run).Publish();
    // Rows that were being added to a version can go into whatever has replaced it.
    const bool is_outdated = IsOvertaken(versions.status()) || IsMissing(versions.status());
    if (!is_outdated || request.mode == Mode::kPublish || attempt == kMostAttempts) return versions;
  }
}

}  // namespace featurewell
