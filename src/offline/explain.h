#pragma once

#include <string>

#include "offline/training_job.h"

namespace featurewell {

/// What the job will read and by which rules it will match, for people to read.
std::string Explain(const TrainingJob& job);

}  // namespace featurewell
