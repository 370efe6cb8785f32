#include "stream/jobs.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>
#include <utility>

namespace featurewell::stream {
namespace {

const std::string& SourceNameOf(const FeatureView& view) {
  return view.push_source.empty() ? view.source.name : view.push_source;
}

std::vector<Pipeline> PipelinesOf(const FeatureView& view, const Definitions& all) {
  std::map<std::string, Pipeline> by_name;
  const auto imply = [&](SinkKind kind, const std::string& target) {
    const std::string name = PipelineName(view.name, kind, target);
    by_name[name] = {{.name = name}, view.name, kind, {.name = target}};
  };
  if (!view.push_source.empty()) imply(SinkKind::kArchive, "");
  for (const std::string& store : StoreNamesOf(view)) {
    if (RequireOnline(view).ok()) imply(SinkKind::kOnline, store);
  }
  for (const Pipeline& declared : all.pipelines) {
    if (declared.view == view.name) by_name[declared.name] = declared;
  }
  const auto values = std::views::values(by_name);
  return {values.begin(), values.end()};
}

Route RouteOf(Pipeline pipeline, const FeatureView& view, const Source& source,
              const JobBook::Names& off) {
  Route route{std::move(pipeline), view};
  Endpoint& sink = route.pipeline.sink;
  route.is_on = !off.contains(route.pipeline.name) ||
                (route.pipeline.kind == SinkKind::kArchive && !view.aggregations.empty());
  if (source.kind != SourceKind::kBatch && !view.transform.mode.empty()) {
    route.obstacle =
        "A stream runs no Python or Spark function. Say the same with where=, derived= or "
        "aggregations.";
  }
  if (route.pipeline.kind == SinkKind::kKafka && sink.address.empty()) {
    sink.address = source.topic.address;
    sink.settings.insert(source.topic.settings.begin(), source.topic.settings.end());
  }
  const std::string store = PipelineName(view.name, SinkKind::kOnline, StoreNamesOf(view).front());
  if (route.pipeline.is_export() && RequireOnline(view).ok() && !off.contains(store)) {
    route.follows = store;
  }
  return route;
}

/// For each source, its job. That is named after the first of the groups that join its sources, or
/// else after the one source.
StringMap SharedJobs(const std::map<std::string, std::vector<Route>>& of_sources) {
  std::map<std::string, std::set<std::string>> sources_of_groups;
  for (const auto& [source, routes] : of_sources) {
    for (const Route& route : routes) {
      if (!route.pipeline.group.empty()) sources_of_groups[route.pipeline.group].insert(source);
    }
  }
  StringMap jobs;
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const auto& [group, sources] : sources_of_groups) {
      std::string first = group;
      for (const std::string& source : sources) {
        first = std::min(first, jobs.try_emplace(source, group).first->second);
      }
      for (const std::string& source : sources) {
        if (std::exchange(jobs[source], first) != first) has_changed = true;
      }
    }
  }
  for (const std::string& source : std::views::keys(of_sources)) jobs.try_emplace(source, source);
  return jobs;
}

void Borrow(Reading& reading) {
  const auto name_of = [](const Route& route) { return route.pipeline.name; };
  for (const Route& route : reading.routes) {
    if (route.follows.empty() || std::ranges::count(reading.routes, route.follows, name_of) > 0) {
      continue;
    }
    if (std::ranges::count(reading.borrowed, route.follows, name_of) > 0) continue;
    reading.borrowed.push_back(*std::ranges::find(reading.of_source, route.follows, name_of));
  }
}

bool Answers(const Reading& reading, const std::string& name) {
  return reading.job == name || reading.source.name == name ||
         std::ranges::any_of(reading.routes,
                             [&](const Route& route) { return route.view.name == name; });
}

}  // namespace

std::vector<FeatureView> Reading::Views() const {
  std::vector<FeatureView> views;
  for (const Route& route : of_source) {
    if (route.obstacle.empty() && FindNamed(views, route.view.name) == nullptr) {
      views.push_back(route.view);
    }
  }
  return views;
}

Result<std::vector<Reading>> PlanReadings(const OnlineProject& project) {
  ARROW_ASSIGN_OR_RAISE(const Records records, project.registry().Load());
  ARROW_ASSIGN_OR_RAISE(const Definitions all, FromRecords(records));
  ARROW_ASSIGN_OR_RAISE(const JobBook::Names off, ArchiveOf(project).jobs().SwitchedOff());
  std::map<std::string, Source> sources;
  for (const Source& source : all.data_sources) sources[source.name] = source;
  std::map<std::string, std::vector<Route>> of_sources;
  for (const FeatureView& view : all.feature_views) {
    if (view.is_computed()) continue;
    const std::string& name = SourceNameOf(view);
    for (Pipeline& pipeline : PipelinesOf(view, all)) {
      of_sources[name].push_back(RouteOf(std::move(pipeline), view, sources.at(name), off));
    }
  }
  const StringMap shared = SharedJobs(of_sources);
  std::map<std::pair<std::string, std::string>, Reading> by_job;
  for (const auto& [source, routes] : of_sources) {
    for (const Route& route : routes) {
      const Pipeline& pipeline = route.pipeline;
      const std::string& job = pipeline.standalone ? pipeline.name : shared.at(source);
      const auto [entry, is_new] = by_job.try_emplace({job, source});
      if (is_new) {
        entry->second = {job,   pipeline.standalone ? job : source, sources.at(source), {}, {},
                         routes};
      }
      entry->second.routes.push_back(route);
    }
  }
  std::vector<Reading> readings;
  for (Reading& reading : std::views::values(by_job)) {
    Borrow(readings.emplace_back(std::move(reading)));
  }
  return readings;
}

Result<std::vector<Reading>> Choose(std::vector<Reading> all,
                                    const std::vector<std::string>& names) {
  std::set<std::string> every_job;
  for (const Reading& reading : all) every_job.insert(reading.job);
  std::set<std::string> jobs;
  for (const std::string& name : names) {
    const auto is_meant = [&](const Reading& reading) {
      return every_job.contains(name) ? reading.job == name : Answers(reading, name);
    };
    for (const Reading& reading : all | std::views::filter(is_meant)) jobs.insert(reading.job);
    if (std::ranges::any_of(all, is_meant)) continue;
    return Error(ErrorKind::kArgument, "No job, and no source or view of one, is named ",
                 Quote(name), ". ", Suggest(name, std::vector(every_job.begin(), every_job.end())));
  }
  std::erase_if(
      all, [&](const Reading& reading) { return !names.empty() && !jobs.contains(reading.job); });
  return all;
}

Result<Reading> WholeSource(const std::vector<Reading>& all, const std::string& name) {
  std::map<std::string, const Reading*> found;
  for (const Reading& reading : all) {
    if (reading.is_live() && (name.empty() || Answers(reading, name))) {
      found.emplace(reading.source.name, &reading);
    }
  }
  if (found.size() != 1 && !found.contains(name)) {
    const auto names = std::views::keys(found);
    return found.empty()
               ? Error(ErrorKind::kArgument, "No view reads a KafkaSource or a PushSource",
                       name.empty() ? "" : " by the name " + Quote(name), ". Apply one that does.")
               : Error(ErrorKind::kArgument, "Name one of the sources ",
                       QuoteAll(std::vector(names.begin(), names.end())), ".");
  }
  const Reading& one = *(found.contains(name) ? found.at(name) : found.begin()->second);
  const auto shared = std::ranges::find(all, one.source.name, &Reading::reader);
  return Reading{shared == all.end() ? one.job : shared->job,
                 one.source.name,
                 one.source,
                 one.of_source,
                 {},
                 one.of_source};
}

Status Switch(const OnlineProject& project, const std::string& view, const std::string& sink,
              bool is_on) {
  ARROW_RETURN_NOT_OK(project.FindView(view));
  ARROW_ASSIGN_OR_RAISE(const auto readings, PlanReadings(project));
  std::vector<std::string> sinks;
  for (const Reading& reading : readings) {
    for (const Route& route : reading.routes) {
      if (route.view.name != view || sinks.emplace_back(route.sink_name()) != sink) continue;
      if (!is_on && route.pipeline.kind == SinkKind::kArchive && !route.view.aggregations.empty()) {
        return Error(ErrorKind::kArgument, "The windows of ", Quote(view),
                     " need their events in the archive, for ",
                     "training sets and publishes. Switch off its other pipelines instead.");
      }
      const JobBook book = ArchiveOf(project).jobs();
      ARROW_RETURN_NOT_OK(book.Switch(route.pipeline, is_on));
      return book.Note(reading.job, is_on ? "switched on" : "switched off", route.pipeline.name);
    }
  }
  return Error(ErrorKind::kArgument, "The view ", Quote(view), " has no sink ", Quote(sink), ". ",
               Suggest(sink, sinks));
}

}  // namespace featurewell::stream
