#pragma once

#include <string>

#include "online/project.h"

namespace featurewell {

/// Hides the rows and events that the keys have up to now, in every version of the view.
Status DeleteKeys(const OnlineProject& project, const std::string& view, const TablePtr& keys,
                  SourceOpener& opener, Run& run);

}  // namespace featurewell
