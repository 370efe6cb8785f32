#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "registry/job_book.h"
#include "sources/dataset.h"

namespace featurewell {

/// The newest time that two events in a row have reached, so that no one event can move it.
struct Watermark {
  static constexpr int64_t kNone = std::numeric_limits<int64_t>::min();

  void Observe(int64_t event_time) {
    time = std::max(time, std::min(event_time, previous));
    previous = event_time;
  }

  int64_t time = kNone;
  int64_t previous = kNone;
};

/// How far one partition has been archived. A message's *place* is its offset plus `base`. Places
/// never go back, even if a topic is made anew.
struct Position : Mark {
  int64_t base = 0;
  Watermark watermark;
  /// Hashes of the message at offset zero and of the last one; zero if unknown. They tell whether
  /// the partition is still the one that was read.
  uint64_t first_print = 0;
  uint64_t last_print = 0;
  int64_t began_after_file = 0;
};

using Positions = std::map<std::string, Position>;

/// Every event that was taken from one source's streams, each once: numbered Parquet files in a
/// folder for each day of arrival. An SQLite index lists them with each partition's position, and
/// both change in one step. So of any workers that read a message, exactly one archives it, and
/// its verdict is final. Any number of processes may use it.
class StreamArchive {
 public:
  struct Standing {
    /// One that has had no message is at its start.
    Position Of(const std::string& partition) const;

    uint64_t id = 0;  ///< Zero if there is no archive yet.
    int64_t last_file = 0;
    Positions positions;
  };

  struct Addition {
    TablePtr rows;
    int64_t arrived_us = 0;
    int64_t newest_event = 0;
    Positions before;
    Positions after;
    std::vector<std::string> dead;     ///< The ids of new dead letters that may be replayed.
    std::vector<std::string> revived;  ///< Of those that are among the rows now.
  };

  /// Which files to open. By default, all.
  struct Choice {
    int64_t after_file = 0;
    int64_t events_from = std::numeric_limits<int64_t>::min();
  };

  struct Deletion {
    std::string signature;
    int64_t time = 0;
    std::vector<std::string> keys;
  };

  explicit StreamArchive(std::filesystem::path folder) : folder_(std::move(folder)) {}

  bool Exists() const;
  Status Create() const;
  Result<Standing> Read() const;

  /// Durable once it returns true, and then `after` has the number of the file. It returns false,
  /// and does nothing, if a partition has moved on from `before` or a letter was revived before.
  Result<bool> Append(Addition& addition, Execution& execution) const;

  /// Makes `offset` the partition's next one, unless it has moved on from `known`.
  Status Rebase(const std::string& partition, const Position& known, int64_t offset) const;

  /// In the order of arrival. Those that `Compact` may remove are read at once.
  Result<std::vector<Dataset::File>> Open(const Choice& choice, Execution& execution) const;

  /// Merges small files, so that each row is rewritten only a few times. With `is_final` it leaves
  /// no more than one small file.
  Status Compact(bool is_final, Execution& execution) const;

  Status DropUpTo(int64_t file) const;

  Result<int64_t> CountDeadLetters() const;

  /// Those of `ids` that are still waiting to be replayed.
  Result<std::set<std::string>> DeadAmong(const std::vector<std::string>& ids) const;

  Status NoteDeletion(const std::string& view, const Deletion& deletion) const;
  Result<std::vector<Deletion>> DeletionsOf(const std::string& view) const;

 private:
  std::filesystem::path folder_;
};

/// A streamed row's `kPushId`. Those of one partition order as their places do.
struct StreamedId {
  static constexpr size_t kBytes = 12;

  static uint64_t HashOf(std::string_view partition);
  static StreamedId Parse(std::string_view bytes);
  void WriteTo(char* bytes) const;

  uint64_t partition = 0;  ///< What `HashOf` gives.
  int64_t place = 0;
};

}  // namespace featurewell
