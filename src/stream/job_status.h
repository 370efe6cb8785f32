#pragma once

#include <string>
#include <vector>

#include "stream/jobs.h"

namespace featurewell::stream {

/// A list of the jobs that `Choose` gives, with their sources, pipelines, workers and history. It
/// asks the brokers how far each topic goes; a lag that they do not tell is null.
Result<Json> DescribeJobs(const OnlineProject& project, const std::vector<std::string>& names);

}  // namespace featurewell::stream
