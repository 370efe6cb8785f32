#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "online/project.h"

namespace featurewell {

struct PushRequest {
  std::string push_source;  ///< One of these two is empty.
  std::string view;
  TablePtr rows;
  bool to_online = true;
  bool to_offline = false;
  bool transforms = true;  ///< False if a view's function has been applied to the rows already.
  std::string idempotency_key;
};

/// Writes batches of rows. Safe from many threads and after fork.
class Pusher {
 public:
  /// Checks all of the batch, for every view and store, before it writes any. It archives first, so
  /// whatever a store has, the archive has too.
  ///
  /// The same rows with the same idempotency key count once. Without a key, they count once if the
  /// last attempt through this object failed while writing.
  Status Push(const OnlineProject& project, const PushRequest& request, SourceOpener& opener,
              Run& run) const;

 private:
  struct Unfinished {
    std::mutex mutex;
    std::multimap<uint64_t, uint64_t> batch_of_content;
  };

  PerProcess<Unfinished> unfinished_;
};

}  // namespace featurewell
