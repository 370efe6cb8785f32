#pragma once

#include <cstdint>
#include <string>

#include "server/columns.h"

// The values of a request in JSON, as columns.

namespace featurewell::server {

/// As `RequestBody::Columns`. It uses up `columns`.
Result<EntityRows> ReadColumns(LooseValue::Entries& columns, const DeclaredTypes* declared,
                               int64_t most_rows);

}  // namespace featurewell::server
