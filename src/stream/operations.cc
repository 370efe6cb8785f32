#include "stream/operations.h"

#include <algorithm>
#include <utility>

#include <arrow/util/string.h>

#include "stream/exporter.h"
#include "stream/recovery.h"
#include "stream/snapshot.h"

namespace featurewell::stream {
namespace {

using Names = std::vector<std::string>;
using Work = std::function<Status(const std::vector<Reading>&, SourceOpener&, Outcome&)>;

Result<Outcome> Perform(const char* operation, const Serving& serving, const Names& names,
                        const Serving::Caller& caller, const Work& work) {
  ARROW_RETURN_NOT_OK(PrepareForThreads());
  ARROW_ASSIGN_OR_RAISE(std::vector<Reading> readings, PlanReadings(*serving.project()));
  ARROW_ASSIGN_OR_RAISE(readings, Choose(std::move(readings), names));
  const std::string subject = names.empty() ? "(all)" : arrow::internal::JoinStrings(names, ", ");
  Result<Outcome> outcome = serving.Record(operation, subject, caller, true, [&](Outcome& own) {
    SourceOpener opener = serving.OpenerFor(caller);
    return work(readings, opener, own);
  });
  for (size_t i = 0; i < readings.size(); ++i) {
    if (i > 0 && readings[i].job == readings[i - 1].job) continue;
    std::ignore = ArchiveOf(*serving.project())
                      .jobs()
                      .Note(readings[i].job, operation,
                            outcome.ok() ? "succeeded" : outcome.status().message());
  }
  return outcome;
}

Result<std::vector<FeatureView>> StreamedViews(const std::vector<Reading>& readings,
                                               const Names& names, const Archive& archive) {
  const auto is_named = [&](const std::string& name) {
    return std::ranges::count(names, name) > 0;
  };
  std::vector<FeatureView> views;
  for (const Reading& reading : readings) {
    const Source& source = reading.source;
    if (source.kind != SourceKind::kKafka &&
        !(reading.is_live() && archive.StreamOf(source.name).Exists())) {
      continue;
    }
    for (const Route& route : reading.routes) {
      const bool is_meant = names.empty() || is_named(route.view.name) || is_named(reading.job) ||
                            is_named(source.name);
      if (is_meant && route.pipeline.kind == SinkKind::kOnline && route.obstacle.empty() &&
          FindNamed(views, route.view.name) == nullptr) {
        views.push_back(route.view);
      }
    }
  }
  if (!views.empty()) return views;
  return Error(ErrorKind::kArgument, "No stream feeds an online view",
               names.empty() ? "" : " of these",
               ". A view of a batch source comes back with `featurewell publish`.");
}

Status ExportAll(const ProjectPtr& project, const Reading& reading, SourceOpener& opener,
                 Run& run) {
  for (const Route& route : reading.routes) {
    if (!route.is_on || !route.pipeline.is_export()) continue;
    const auto send = [&]() -> Result<int64_t> {
      ARROW_ASSIGN_OR_RAISE(const auto exporter,
                            Exporter::Open(project, route, {opener.archive().jobs(), reading.job},
                                           opener.transformer()));
      return exporter->SendAll(opener);
    };
    run.plan.push_back(route.pipeline.name + ": send every key");
    ARROW_ASSIGN_OR_RAISE(const int64_t keys,
                          About("Pipeline", route.pipeline.name, ErrorKind::kServer, send()));
    run.counts["keys_sent"] += keys;
  }
  return Status::OK();
}

}  // namespace

Result<Outcome> RefreshJobs(const Serving& serving, const Names& names,
                            const Serving::Caller& caller) {
  const auto refresh = [&](const std::vector<Reading>& readings, SourceOpener& opener,
                           Outcome& outcome) -> Status {
    PublishRequest request;
    for (const Reading& reading : readings) {
      for (const Route& route : reading.routes) {
        if (route.is_on && route.pipeline.kind == SinkKind::kOnline &&
            FindNamed(request.views, route.view.name) == nullptr) {
          request.views.push_back(route.view);
        }
      }
    }
    if (!request.views.empty()) {
      ARROW_RETURN_NOT_OK(
          Publish(*serving.project(), request, opener, outcome.run).Value(&outcome.versions));
    }
    for (const Reading& reading : readings) {
      ARROW_RETURN_NOT_OK(ExportAll(serving.project(), reading, opener, outcome.run));
    }
    return Status::OK();
  };
  return Perform("run_job", serving, names, caller, refresh);
}

Result<Outcome> TakeSnapshots(const Serving& serving, const Names& names,
                              const Serving::Caller& caller) {
  const OnlineProject& project = *serving.project();
  const auto take = [&](const std::vector<Reading>& readings, SourceOpener& opener,
                        Outcome& outcome) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto views, StreamedViews(readings, names, opener.archive()));
    for (const FeatureView& view : views) {
      ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(view));
      for (const OnlineStore* store : stores) {
        if (store->feast() != nullptr) continue;
        ARROW_ASSIGN_OR_RAISE(
            const bool is_taken,
            InView(view.name, Snapshotter(project, view, *store).Refresh(0, opener.execution())));
        outcome.run.plan.push_back(Concat(view.name, " in ", store->name(),
                                          is_taken ? ": take a snapshot" : ": nothing to keep"));
      }
    }
    return Status::OK();
  };
  return Perform("snapshot", serving, names, caller, take);
}

Result<Outcome> RecoverStores(const Serving& serving, const Names& names,
                              const Serving::Caller& caller) {
  const auto recover = [&](const std::vector<Reading>& readings, SourceOpener& opener,
                           Outcome& outcome) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto views, StreamedViews(readings, names, opener.archive()));
    return Recover(*serving.project(), views, opener, outcome.run);
  };
  return Perform("recover", serving, names, caller, recover);
}

}  // namespace featurewell::stream
