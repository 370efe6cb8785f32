#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "stream/followers.h"
#include "stream/intake.h"

namespace featurewell::stream {

/// What became of some messages.
struct Tally {
  void Add(const Tally& other);

  int64_t messages = 0;
  int64_t archived = 0;
  int64_t repeats = 0;
  std::map<std::string, int64_t> dead_letters;  ///< By reason.
  StringMap examples;                           ///< Likewise.
  std::set<std::string> letters_in;
};

Json ToJson(const Tally& tally);

/// Keeps one feed's tally and its metrics. For one thread.
class Meter {
 public:
  /// Where the input stands.
  struct Reach {
    std::vector<std::string> partitions;  ///< Those that it reads.
    Positions owned;
    std::map<std::string, int64_t> ends;
  };

  /// With `notes_letters`, the first dead letter for each reason goes in the job's history.
  Meter(const Workplace& place, std::string source, bool notes_letters);

  const Tally& tally() const { return tally_; }

  /// `letters_in` says where its dead letters are.
  void Count(const Verdict& verdict, const std::string& letters_in);

  /// Gauges that it is not given again are removed.
  void Measure(const std::string& job, Reach reach, const Followers::Progress& progress);

 private:
  const Workplace* place_;
  std::string source_;
  bool notes_letters_;
  Tally tally_;
  std::set<std::pair<Metrics::Gauge, StringMap>> gauges_;
  Log log_;
};

}  // namespace featurewell::stream
