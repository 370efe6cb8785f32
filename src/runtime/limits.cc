#include "runtime/limits.h"

#include <malloc.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <fstream>
#include <string>

#include <arrow/util/string.h>
#include <arrow/util/thread_pool.h>

#include "model/arrays.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

template <typename T>
void Tighten(std::optional<T>& limit, T candidate) {
  if (candidate > 0) limit = std::min(limit.value_or(candidate), candidate);
}

/// Reads one group's files, of either version. "max" and missing files read as zero: no limit.
void TightenBy(const fs::path& group, CgroupLimits& limits) {
  for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
    int64_t bytes = 0;
    std::ifstream(group / file) >> bytes;
    Tighten(limits.memory_bytes, bytes);
  }
  int64_t quota = 0;
  int64_t period = 0;
  std::ifstream(group / "cpu.max") >> quota >> period;
  std::ifstream(group / "cpu.cfs_quota_us") >> quota;
  std::ifstream(group / "cpu.cfs_period_us") >> period;
  if (period > 0) Tighten(limits.cores, static_cast<int>((quota + period - 1) / period));
}

const CgroupLimits& OwnLimits() {
  static const CgroupLimits limits = ReadCgroupLimits("/proc/self/cgroup", "/sys/fs/cgroup");
  return limits;
}

}  // namespace

CgroupLimits ReadCgroupLimits(const fs::path& membership, const fs::path& root) {
  CgroupLimits limits;
  std::ifstream lines(membership);
  for (std::string line; std::getline(lines, line);) {
    // Each line is "id:controllers:path"; version 2 has one line, with no controllers.
    const auto items = arrow::internal::SplitString(line, ':', 3);
    if (items.size() != 3) continue;
    fs::path group = root / items[1];
    TightenBy(group, limits);
    for (const auto& step : fs::path(items[2]).relative_path()) TightenBy(group /= step, limits);
  }
  return limits;
}

int64_t DefaultMemoryLimit() {
  const int64_t machine = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(machine, OwnLimits().memory_bytes.value_or(machine)) / 2;
}

int DefaultThreads() {
  const int pool = arrow::GetCpuThreadPoolCapacity();
  return std::min(pool, OwnLimits().cores.value_or(pool));
}

Result<int64_t> ParseByteSize(std::string_view text) {
  constexpr double kLargest = 0x1p62;
  constexpr std::string_view kPrefixes = "kmgt";
  const std::string_view trimmed = Trim(text);
  double bytes = 0;
  const char* rest = std::from_chars(trimmed.begin(), trimmed.end(), bytes).ptr;
  std::string unit = arrow::internal::AsciiToLower(Trim({rest, trimmed.end()}));
  if (unit.ends_with('b')) unit.pop_back();
  if (const size_t power = kPrefixes.find(unit[0]); power != std::string_view::npos) {
    const bool is_binary = unit.ends_with('i');
    bytes *= std::pow(is_binary ? 1024.0 : 1000.0, static_cast<double>(power + 1));
    unit.erase(0, is_binary ? 2 : 1);
  }
  if (unit.empty() && bytes >= 1) return static_cast<int64_t>(std::min(bytes, kLargest));
  return Error(ErrorKind::kArgument, "memory_limit is ", Quote(text),
               ". Give a positive size such as '2GB' or '512MiB', or a number of bytes.");
}

void KeepFreedMemory(int largest) {
  mallopt(M_MMAP_THRESHOLD, largest);
  mallopt(M_TRIM_THRESHOLD, 2 * largest);
}

}  // namespace featurewell
