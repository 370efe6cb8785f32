#pragma once

#include <future>
#include <map>
#include <memory>
#include <string>

#include "stream/follower.h"

namespace featurewell::stream {

/// The followers of one reading's pipelines. For one thread.
class Followers {
 public:
  struct Progress {
    std::map<std::string, Marks> moved;  ///< By pipeline, what `Follower::Checkpoint` gave.
    std::map<std::string, Marks> done;
    StringMap problems;
  };

  explicit Followers(const Workplace& place) : place_(&place) {}

  /// Those whose routes have not changed carry on.
  void Adopt(const Reading& reading);

  /// It returns once the stores have the events or, with `overlaps`, once they have those before.
  /// Every other call waits for that first.
  void Deliver(Events events, StreamArchive::Addition addition, bool overlaps);
  bool is_delivering() const { return delivery_.valid(); }

  /// An export waits for the store that it reads.
  void CatchUp(const Positions& owned);

  Progress Checkpoint();

  /// Whether all have everything, or why one cannot get it.
  Result<bool> HaveAll(const Positions& owned);

 private:
  using ByName = std::map<std::string, std::unique_ptr<Follower>>;

  ByName& All();

  const Workplace* place_;
  ByName all_;
  std::future<void> delivery_;
};

}  // namespace featurewell::stream
