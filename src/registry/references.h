#pragma once

#include "model/definitions.h"

namespace featurewell {

/// Checks that a project's definitions agree: services name features that exist, and each view
/// holds the same entities and source as the project does.
Status CheckReferences(const Definitions& definitions);

}  // namespace featurewell
