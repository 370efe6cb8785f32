#pragma once

#include <string>

#include "model/definitions.h"
#include "sources/source_opener.h"

namespace featurewell {

/// Renames each table in memory, and each source's mention of it, after the table's content. So
/// applying the same rows again changes nothing, and a revision's copy is never written over.
Status NameTablesByContent(Definitions& definitions, Tables& tables);

/// Writes each table that has no copy yet.
Status CopyTables(const SourceLocations& locations, Execution& execution);

}  // namespace featurewell
