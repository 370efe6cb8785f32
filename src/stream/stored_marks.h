#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "online/online_store.h"
#include "registry/job_book.h"

namespace featurewell::stream {

/// How far one revision in one store has been written from one archive. The marks lie in the store
/// itself, so one that goes back to an earlier state takes them back with it.
struct StoredMarks {
  /// It leaves out the partitions that have none.
  Result<Marks> Read(const std::vector<std::string>& partitions) const;

  /// Never moves one back. Returns false, and moves none, if one is behind `saved`.
  Result<bool> Advance(const Marks& saved, const Marks& marks) const;

  const OnlineStore& store;
  uint64_t space = 0;
  uint64_t archive = 0;
};

template <typename Map>
std::vector<std::string> PartitionsOf(const Map& by_partition) {
  std::vector<std::string> names;
  names.reserve(by_partition.size());
  for (const auto& entry : by_partition) names.push_back(entry.first);
  return names;
}

}  // namespace featurewell::stream
