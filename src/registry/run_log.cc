#include "registry/run_log.h"

#include <array>

#include "registry/sqlite.h"
#include "runtime/process.h"

namespace featurewell {

// NOLINTNEXTLINE(readability-identifier-naming): nlohmann looks these up.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Run, number, operation, subject, plan, counts,
                                                warnings, state, error, author, process, started_us,
                                                seconds)

namespace {

constexpr std::array<std::string_view, 2> kTables{
    "CREATE TABLE runs (project TEXT NOT NULL, number INTEGER NOT NULL, body TEXT NOT NULL,"
    " PRIMARY KEY (project, number))",
    "CREATE TABLE seen_changes (project TEXT NOT NULL, store TEXT NOT NULL, view TEXT NOT NULL,"
    " change INTEGER NOT NULL, PRIMARY KEY (project, store, view))",
};
constexpr SqliteFormat kFormat{1, kTables};

}  // namespace

Json ToJson(const Run& run) { return run; }
Run RunFromJson(const Json& json) { return json.get<Run>(); }

Status RunLog::Record(Run& run) const {
  return kFormat.Write(path_, [&](Sqlite& database) -> Status {
    if (run.number == 0) {
      ARROW_ASSIGN_OR_RAISE(
          const auto last,
          database.Query("SELECT coalesce(max(number), 0) FROM runs WHERE project = ?",
                         {project_}));
      run.number = std::stoll(last.at(0).at(0)) + 1;
      ARROW_RETURN_NOT_OK(database.Run("DELETE FROM runs WHERE project = ? AND number <= ?",
                                       {project_, run.number - kKeptRuns}));
    }
    const std::string body = Dump(ToJson(run));
    return database.Run("REPLACE INTO runs VALUES (?, ?, ?)", {project_, run.number, body});
  });
}

Result<std::vector<Run>> RunLog::Newest(int64_t limit) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      kFormat.Read(path_, "SELECT body FROM runs WHERE project = ? ORDER BY number DESC LIMIT ?",
                   {project_, limit}));
  std::vector<Run> runs;
  for (const auto& row : rows) {
    Run& run = runs.emplace_back(RunFromJson(Json::parse(row[0])));
    if (run.state == "running" && HasEnded(run.process)) run.state = "killed";
  }
  return runs;
}

Result<std::map<std::string, int64_t>> RunLog::SeenChanges(const std::string& store) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      kFormat.Read(path_, "SELECT view, change FROM seen_changes WHERE project = ? AND store = ?",
                   {project_, store}));
  std::map<std::string, int64_t> changes;
  for (const auto& row : rows) changes[row[0]] = std::stoll(row[1]);
  return changes;
}

Status RunLog::NoteChange(const std::string& store, const std::string& view, int64_t change) const {
  return kFormat.Write(path_, [&](Sqlite& database) {
    return database.Run(
        "INSERT INTO seen_changes VALUES (?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE SET change = max(change, excluded.change)",
        {project_, store, view, change});
  });
}

Status RunLog::ForgetChanges(const std::string& store, const std::string& view) const {
  return kFormat.Write(path_, [&](Sqlite& database) {
    return database.Run("DELETE FROM seen_changes WHERE project = ? AND store = ? AND view = ?",
                        {project_, store, view});
  });
}

}  // namespace featurewell
