#pragma once

#include <optional>
#include <string>
#include <vector>

#include "online/project.h"

// Which pipelines there are, and which of them run together.

namespace featurewell::stream {

/// A pipeline, declared or implied by its view, with all that running it takes.
struct Route {
  std::string_view sink_name() const {
    return std::string_view(pipeline.name).substr(view.name.size() + 1);
  }
  bool runs() const { return is_on && obstacle.empty(); }

  Pipeline pipeline;
  FeatureView view;
  bool is_on = true;
  std::string obstacle;  ///< Why a stream cannot feed it, if one cannot.
  std::string follows;   ///< Of an export: the pipeline of the store that it reads, if that is on.

  bool operator==(const Route&) const = default;
};

/// What one job does with one source, which it reads once for all.
struct Reading {
  bool is_live() const { return source.kind != SourceKind::kBatch; }

  std::string job;
  std::string reader;  ///< The same for every worker. It is the end of the consumer group's name.
  Source source;
  std::vector<Route> routes;
  /// The stores that its exports follow, where those are another job's. Both jobs write to them.
  std::vector<Route> borrowed;
  std::vector<Route> of_source;  ///< Those of every job.

  /// All the source's that a stream can feed.
  std::vector<FeatureView> Views() const;

  bool operator==(const Reading&) const = default;
};

/// Ordered by job.
Result<std::vector<Reading>> PlanReadings(const OnlineProject& project);

/// Those of the named jobs, and of the jobs that have a source or view of such a name. With no
/// names, all.
Result<std::vector<Reading>> Choose(std::vector<Reading> all,
                                    const std::vector<std::string>& names);

/// One reading of a Kafka or push source for all its pipelines. `name` is that of the source, or of
/// a view or job of it. It may be empty if there is only one such source.
Result<Reading> WholeSource(const std::vector<Reading>& all, const std::string& name);

/// Running workers heed it within a second.
Status Switch(const OnlineProject& project, const std::string& view, const std::string& sink,
              bool is_on);

inline Archive ArchiveOf(const OnlineProject& project) {
  return Archive(project.Locations({}).archive_folder);
}

}  // namespace featurewell::stream
