#pragma once

#include <string>

#include <nanobind/stl/string.h>

#include "api/feature_store.h"
#include "interop.h"
#include "offline/report.h"
#include "sources/writer.h"

/// The JSON in which the Python package states its requests and gets its answers.
namespace featurewell::python {

Result<ApplyRequest> ReadApplyRequest(const Json& json);
Result<FeatureRequest> ReadFeatureRequest(const Json& json);
Result<TrainingRequest> ReadTrainingRequest(const Json& json);
Result<BackfillRequest> ReadBackfillRequest(const Json& json);
Result<Resources> ReadResources(const Json& json);
Destination ReadDestination(const Json& json);
Result<Subject> ReadSubject(const Json& json);
PublishRequest ReadPublishRequest(const Json& json);

/// From microseconds, or null.
std::optional<Nanos> ReadInstant(const Json& json);

Json Describe(const Revision& revision);
Json Describe(const Report& report);
Json Describe(const BackfillReport& report);

/// Runs `work(request, objects, execution)` for one call from Python, which is a `_engine.Call`.
template <typename Work>
auto Serve(const nb::object& call, const Work& work) {
  const Json json = Json::parse(nb::cast<std::string>(call.attr("request")));
  CallerObjects objects{.transformer = TransformWith(call.attr("transform"))};
  for (const auto [name, table] : nb::cast<nb::dict>(call.attr("tables"))) {
    objects.tables[nb::cast<std::string>(name)] = ImportTable(table);
  }
  Execution execution(Check(ReadResources(json)), Observe(call.attr("on_progress")));
  return RunEngine([&] { return work(json, objects, execution); });
}

}  // namespace featurewell::python
