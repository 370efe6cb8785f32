#include "messages.h"

#include "runtime/limits.h"

namespace featurewell::python {
namespace {

TimeRange ReadRange(const Json& json) {
  return {ReadInstant(json.at("start_us")).value_or(-kForever),
          ReadInstant(json.at("end_us")).value_or(kForever)};
}

}  // namespace

std::optional<Nanos> ReadInstant(const Json& json) {
  return json.is_null() ? std::nullopt : std::optional(ToNanos(json, TimeUnit::MICRO));
}

Result<ApplyRequest> ReadApplyRequest(const Json& json) {
  ApplyRequest request{.deletions = json.at("deletions"),
                       .prune = json.at("prune"),
                       .check_sources = json.at("check_sources"),
                       .dry_run = json.at("dry_run")};
  ARROW_ASSIGN_OR_RAISE(request.definitions, FromJson<Definitions>(json.at("definitions")));
  return request;
}

Result<FeatureRequest> ReadFeatureRequest(const Json& json) {
  FeatureRequest request{.defaults = json.value("defaults", StringMap()),
                         .full_feature_names = json.value("full_feature_names", false),
                         .include_event_timestamps = json.value("include_event_timestamps", false),
                         .fallback = json.value("fallback", std::vector<std::string>()),
                         .deadline_us = json.value("deadline_us", int64_t{0})};
  for (const Json& feature : json.at("features")) {
    ARROW_ASSIGN_OR_RAISE(request.projections.emplace_back(),
                          feature.is_string() ? ParseReference(feature.get<std::string>())
                                              : FromJson<Projection>(feature));
  }
  return request;
}

Result<TrainingRequest> ReadTrainingRequest(const Json& json) {
  TrainingRequest request{
      .options = {.timestamp_field = json.at("timestamp_field"),
                  .timestamp_format = json.at("timestamp_format"),
                  .strict_pit = json.at("strict_pit"),
                  .filter_by_created_timestamp = json.at("filter_by_created_timestamp")}};
  ARROW_ASSIGN_OR_RAISE(request.features, ReadFeatureRequest(json));
  if (json.contains("labels")) {
    ARROW_ASSIGN_OR_RAISE(request.labels, FromJson<Source>(json.at("labels")));
  } else {
    request.range = ReadRange(json);
  }
  return request;
}

Result<BackfillRequest> ReadBackfillRequest(const Json& json) {
  BackfillRequest request{.start_us = json.at("start_us"),
                          .end_us = json.at("end_us"),
                          .every_us = json.at("every_us"),
                          .folder = json.at("folder").get<std::string>()};
  ARROW_ASSIGN_OR_RAISE(request.view, FromJson<Projection>(json.at("view")));
  return request;
}

Result<Resources> ReadResources(const Json& json) {
  Resources resources{.threads = json.value("threads", 0)};
  if (json.contains("memory_limit")) {
    ARROW_ASSIGN_OR_RAISE(resources.memory_limit,
                          ParseByteSize(json.at("memory_limit").get<std::string>()));
  }
  return resources;
}

Destination ReadDestination(const Json& json) {
  return {.path = json.at("path").get<std::string>(),
          .partition = json.at("partition"),
          .format = json.at("format"),
          .overwrite = json.at("overwrite")};
}

Result<Subject> ReadSubject(const Json& json) {
  ARROW_ASSIGN_OR_RAISE(FeatureRequest request, ReadFeatureRequest(json));
  return Subject{json.at("name"), std::move(request.projections)};
}

PublishRequest ReadPublishRequest(const Json& json) {
  using enum PublishRequest::Mode;
  const std::string mode = json.at("mode");
  return {.mode = mode == "publish"       ? kPublish
                  : mode == "materialize" ? kMaterialize
                                          : kIncremental,
          .as_of = ReadInstant(json.at("as_of_us")),
          .times = ReadRange(json),
          .partition = json.at("partition"),
          .force = json.at("force"),
          .restamps = json.at("restamps")};
}

Json Describe(const Revision& revision) {
  Json changes = Json::array();
  for (const Change& change : revision.changes) {
    const bool is_update = !change.before.is_null() && !change.after.is_null();
    const char* otherwise = change.before.is_null() ? "create" : "delete";
    changes.push_back({{"action", is_update ? "update" : otherwise},
                       {"kind", KindNamed(change.kind).ValueOr(Kind{.noun = change.kind}).noun},
                       {"name", change.name},
                       {"details", is_update ? Json(DescribeUpdate(change.before, change.after))
                                             : Json::array()}});
  }
  return {{"number", revision.number},
          {"author", revision.author},
          {"time_us", revision.time_us},
          {"changes", changes}};
}

Json Describe(const Report& report) {
  Json views = Json::array();
  for (const ViewReport& view : report.views) {
    views.push_back({{"name", view.name},
                     {"rows_total", view.rows_total},
                     {"rows_read", view.rows_read},
                     {"rows_skipped", view.rows_skipped},
                     {"labels", view.labels},
                     {"labels_skipped", view.labels_skipped},
                     {"labels_matched", view.labels_matched},
                     {"labels_expired", view.labels_expired},
                     {"expired_is_lower_bound", view.expired_is_lower_bound},
                     {"warning", view.warning}});
  }
  return {{"labels", report.labels},
          {"chunks", report.chunks},
          {"seconds", report.seconds},
          {"views", views}};
}

Json Describe(const BackfillReport& report) {
  return {{"partitions_written", report.partitions_written},
          {"partitions_resumed", report.partitions_resumed},
          {"rows", report.rows}};
}

}  // namespace featurewell::python
