#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stream/events.h"

namespace featurewell::stream {

/// Where one pipeline's events go. Writing an event again does no harm. Safe from two threads: the
/// one that consumes, and one that works off a backlog.
class Sink {
 public:
  virtual ~Sink() = default;

  /// Returns how many rows it could not take.
  virtual Result<int64_t> Write(Events& events, Execution& execution) = 0;

  /// How far it has been written; none if it does not know that itself.
  virtual Result<std::optional<Marks>> Load(const std::vector<std::string>& /*partitions*/) {
    return std::nullopt;
  }

  /// Returns false if what was written since `saved` may not all be there.
  virtual Result<bool> Save(const Marks& /*saved*/, const Marks& /*marks*/) { return true; }

  /// It has no use for an event before this time.
  virtual Result<int64_t> OldestUseful(int64_t /*watermark*/) { return kEarliestNanos; }
};

using SinkPtr = std::shared_ptr<Sink>;

}  // namespace featurewell::stream
