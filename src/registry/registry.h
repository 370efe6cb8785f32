#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "registry/changes.h"

namespace featurewell {

struct Revision {
  int64_t number = 0;  ///< From one, within its project.
  std::string author;
  int64_t time_us = 0;
  std::vector<Change> changes;
};

/// One project's definitions and every change to them, in an SQLite file that any number of
/// projects, threads and processes may share. Nothing is cached, and reading creates nothing.
class Registry {
 public:
  Registry(std::filesystem::path path, std::string project)
      : path_(std::move(path)), project_(std::move(project)) {}

  Result<Records> Load() const;

  /// The definitions of one kind with these names, all from one revision. An unknown name is an
  /// error with a suggestion.
  Result<std::vector<Json>> Get(const Kind& kind, const std::vector<std::string>& names) const;
  Result<std::vector<Json>> List(const Kind& kind) const;

  /// Lets `edit` change the current definitions, as the only writer, and stores what it changed as
  /// one revision. If it fails, nothing is stored. With no changes, the revision's number is zero.
  Result<Revision> Update(std::string_view author,
                          const std::function<Status(Records&)>& edit) const;

  /// These two tell whoever keeps definitions when to read them again. The first costs nothing.
  static uint64_t UpdatesInThisProcess();
  Result<int64_t> LastRevision() const;

  /// Oldest first.
  Result<std::vector<Revision>> Revisions() const;

  /// Every project in the file that has a definition, by name.
  Result<std::vector<Json>> Projects() const;

  Status NotFound(const Kind& kind, std::string_view name,
                  const std::vector<std::string>& known) const;

 private:
  std::filesystem::path path_;
  std::string project_;
};

}  // namespace featurewell
