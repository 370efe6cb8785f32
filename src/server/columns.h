#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "model/loose_value.h"
#include "online/bound_request.h"
#include "publish/pusher.h"

// The columns of a request: their limits, and what the definitions say of their types.

namespace featurewell::server {

/// In one request, counting the elements of lists.
inline constexpr int64_t kMostValues = 10'000'000;

/// By column.
using DeclaredTypes = std::map<std::string, DType, std::less<>>;

Status CheckRows(int64_t rows, int64_t most_rows);

/// Of the values that stand for every row, once they are repeated.
Status CheckRepeated(int64_t bytes);

/// Of a read, in which a column of length one counts for every row.
Status CheckSize(const EntityRows& rows, int64_t most_rows);

/// Of the views that the push reaches.
Result<DeclaredTypes> TypesFor(const OnlineProject& project, const PushRequest& push);

/// `declared` may be null. If it has entries, they go to the engine as JSON text, which that can
/// turn into whichever form the view stores.
Status AddColumn(std::string_view name, std::span<const LooseValue> values, const DType* declared,
                 EntityRows& rows);

/// For a write, whose columns have one length.
Result<TablePtr> AsTable(const EntityRows& rows, int64_t most_rows);

/// Reads "online", "offline" or "online_and_offline".
Status SetDestination(std::string_view to, PushRequest& push);

}  // namespace featurewell::server
