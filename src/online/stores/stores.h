#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include "clients/redis_settings.h"
#include "model/definitions.h"
#include "online/store.h"

// Nothing is opened, created or connected to until a store is first used.

namespace featurewell {

/// Segments are files in `folder`, and cells are in LMDB there.
std::unique_ptr<Store> MakeEmbeddedStore(std::filesystem::path folder);

/// Each bucket and each cell is a string whose key starts with "fw:<project>:".
std::unique_ptr<Store> MakeRedisStore(RedisSettings settings, const std::string& project,
                                      int64_t key_ttl_seconds);

/// Each segment is a table, and all cells share another. `keywords` are libpq's.
std::unique_ptr<Store> MakePostgresStore(StringMap keywords, int64_t most_queries,
                                         const std::string& schema, const std::string& project);

}  // namespace featurewell
