#pragma once

#include <vector>

#include "publish/versions.h"

namespace featurewell {

/// What one change to the online stores did.
struct Outcome {
  Run run;
  std::vector<VersionInfo> versions;
};

inline Json ToJson(const Outcome& outcome) {
  return {{"run", ToJson(outcome.run)}, {"versions", ToJson(outcome.versions)}};
}

}  // namespace featurewell
