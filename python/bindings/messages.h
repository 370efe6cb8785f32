#pragma once

#include <string>

#include "api/feature_store.h"
#include "offline/report.h"
#include "sources/writer.h"

/// The JSON in which the Python package states its requests and gets its answers.
namespace featurewell::python {

Result<ApplyRequest> ReadApplyRequest(const Json& json);
Result<TrainingRequest> ReadTrainingRequest(const Json& json);
Result<BackfillRequest> ReadBackfillRequest(const Json& json);
Result<Resources> ReadResources(const Json& json);
Destination ReadDestination(const Json& json);

Json Describe(const Revision& revision);
Json Describe(const Report& report);
Json Describe(const BackfillReport& report);

/// Text that is not UTF-8, such as a key quoted in a warning, is replaced rather than refused.
std::string Dump(const Json& json);

}  // namespace featurewell::python
