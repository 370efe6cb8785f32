#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/json.h"

namespace featurewell {

/// A place in one partition of a stream's archive.
struct Mark {
  int64_t next = 0;  ///< The place of the first message after it.
  int64_t file = 0;  ///< No message from there on is in a file up to this number.

  bool operator==(const Mark&) const = default;
};

/// By partition.
using Marks = std::map<std::string, Mark>;

/// What a project's stream workers share besides their data: which pipelines are off, how far each
/// has got, who is running, and what has happened. Any number of processes may use it.
class JobBook {
 public:
  using Names = std::set<std::string>;

  /// One process that reads one source for one job.
  struct Member {
    std::string reader;
    std::string process;
    int64_t seen_us = 0;
    std::vector<std::string> partitions;
    StringMap problems;  ///< By pipeline; under the empty name, of the reading itself.
  };

  struct Event {
    int64_t time_us = 0;
    std::string job;
    std::string process;
    std::string event;
    std::string detail;
  };

  explicit JobBook(std::filesystem::path path) : path_(std::move(path)) {}

  Result<Names> SwitchedOff() const;
  Status Switch(const Pipeline& pipeline, bool is_on) const;
  Status ForgetView(const std::string& view) const;

  /// Says that the member is alive, and how far its pipelines have got in the archive with that id.
  Status Report(const Member& member, uint64_t archive,
                const std::map<std::string, Marks>& progress) const;
  Status Leave(const Member& member) const;

  /// Those that are not known to have ended, and have not been silent for long.
  Result<std::vector<Member>> Members() const;
  Result<Marks> ProgressOf(const std::string& pipeline, uint64_t archive) const;

  /// Only the newest are kept.
  Status Note(const std::string& job, const std::string& event, const std::string& detail) const;

  /// Newest first.
  Result<std::vector<Event>> HistoryOf(const std::string& job, int64_t limit) const;

 private:
  std::filesystem::path path_;
};

}  // namespace featurewell
