#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "model/json.h"

namespace featurewell {

/// One operation that changed, or tried to change, what is served.
struct Run {
  int64_t number = 0;
  std::string operation;
  std::string subject;  ///< The view, service, source or entity that it was given.
  std::vector<std::string> plan;
  std::map<std::string, int64_t> counts;
  std::vector<std::string> warnings;
  std::string state = "running";  ///< Then "succeeded", "failed" or "killed".
  std::string error;
  std::string author;
  std::string process;
  int64_t started_us = 0;
  double seconds = 0;
};

Json ToJson(const Run& run);
Run RunFromJson(const Json& json);

/// A project's newest runs, and what they are known to have left in each online store. It is an
/// SQLite file beside the registry, so that a busy writer never holds up an `apply`.
class RunLog {
 public:
  static constexpr int64_t kKeptRuns = 10'000;

  RunLog(std::filesystem::path path, std::string project)
      : path_(std::move(path)), project_(std::move(project)) {}

  /// Adds a run that has no number yet, and gives it one. Replaces one that has.
  Status Record(Run& run) const;

  /// Newest first.
  Result<std::vector<Run>> Newest(int64_t limit) const;

  /// For each view, the newest change that the store has been seen to hold. A store that holds
  /// less has lost data.
  Result<std::map<std::string, int64_t>> SeenChanges(const std::string& store) const;
  Status NoteChange(const std::string& store, const std::string& view, int64_t change) const;
  Status ForgetChanges(const std::string& store, const std::string& view) const;

 private:
  std::filesystem::path path_;
  std::string project_;
};

}  // namespace featurewell
