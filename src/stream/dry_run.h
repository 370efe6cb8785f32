#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "stream/dead_letters.h"
#include "stream/jobs.h"

namespace featurewell::stream {

struct DryRun {
  int64_t messages = 0;
  int64_t as_of_us = 0;  ///< Just after the sample's newest event.
  /// By view: each key of the sample, with the features that the sample alone gives it then.
  std::map<std::string, TablePtr> features;
  std::vector<DeadLetter> dead_letters;
};

/// Tries the first `count` lines of `input` or, if that is empty, the newest messages of the topic.
/// It writes nothing, and joins no consumer group.
Result<DryRun> TrySample(const ProjectPtr& project, const Reading& reading,
                         const std::string& input, int64_t count, Execution& execution);

}  // namespace featurewell::stream
