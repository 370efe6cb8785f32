#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "model/error.h"

namespace featurewell {

/// The tightest limits that a control group and its ancestors put on a process.
struct CgroupLimits {
  std::optional<int64_t> memory_bytes;
  std::optional<int> cores;
};

/// `membership` has the form of /proc/self/cgroup; `root` is where the groups are mounted.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& membership,
                              const std::filesystem::path& root);

/// Half of the memory that this process may use.
int64_t DefaultMemoryLimit();

/// The size of Arrow's pool, or fewer if the control group allows fewer cores.
int DefaultThreads();

/// Reads "2GB", "512 MiB" or a bare number of bytes.
Result<int64_t> ParseByteSize(std::string_view text);

/// For a process that does the same work again and again. By default each large block is memory
/// fresh from the kernel, with a fault for every page.
void KeepFreedMemory(int largest);

}  // namespace featurewell
