#pragma once

#include <cstdint>
#include <string>

#include "server/columns.h"

// The values of a request in JSON, as columns.

namespace featurewell::server {

/// Python writes NaN and Infinity bare, which is not JSON. This makes them strings that
/// `ReadColumns` knows, and says whether there were any.
bool QuoteBareNumbers(std::string& json);

/// As `RequestBody::Columns`. It uses up `columns`.
Result<EntityRows> ReadColumns(LooseValue::Entries& columns, const DeclaredTypes* declared,
                               int64_t most_rows);

}  // namespace featurewell::server
