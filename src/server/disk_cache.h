#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>

#include "online/bucket_cache.h"

namespace featurewell::server {

/// A RocksDB database that drops its oldest files to stay near `most_bytes`. What it holds is still
/// good after a restart. It takes the folder for one process.
Result<std::shared_ptr<const BucketCache::Disk>> OpenDiskCache(const std::filesystem::path& folder,
                                                               size_t most_bytes);

}  // namespace featurewell::server
