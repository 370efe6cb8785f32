#include "registry/registry.h"

#include <array>
#include <atomic>

#include "model/time.h"
#include "registry/sqlite.h"

namespace featurewell {
namespace {

using Rows = std::vector<Sqlite::Row>;

constexpr std::array<std::string_view, 3> kTables{
    "CREATE TABLE definitions (project TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,"
    " body TEXT NOT NULL, PRIMARY KEY (project, kind, name))",
    "CREATE TABLE revisions (project TEXT NOT NULL, number INTEGER NOT NULL, author TEXT NOT NULL,"
    " time_us INTEGER NOT NULL, PRIMARY KEY (project, number))",
    "CREATE TABLE changes (project TEXT NOT NULL, revision INTEGER NOT NULL, kind TEXT NOT NULL,"
    " name TEXT NOT NULL, old_body TEXT NOT NULL, new_body TEXT NOT NULL,"
    " UNIQUE (project, revision, kind, name))",
};
constexpr SqliteFormat kFormat{1, kTables};

constexpr std::string_view kSelectAll =
    "SELECT kind, name, body FROM definitions WHERE project = ?";

constexpr std::string_view kSelectLast =
    "SELECT coalesce(max(number), 0) FROM revisions WHERE project = ?";

std::atomic<uint64_t> updates = 0;

Result<Json> ParseBody(const std::string& body) {
  Json json = Json::parse(body, nullptr, /*allow_exceptions=*/false);
  if (json.is_object() || json.is_null()) return json;
  return Error(
      ErrorKind::kRegistry, "A definition in the registry is damaged: ", Quote(body),
      ". Restore the registry from a backup, or move it away and run `featurewell apply`.");
}

Result<Records> RecordsOf(const Rows& rows) {
  Records records;
  for (const auto& row : rows) {
    ARROW_ASSIGN_OR_RAISE(records[row[0]][row[1]], ParseBody(row[2]));
  }
  return records;
}

Result<std::vector<Json>> BodiesOf(const Result<Rows>& rows) {
  ARROW_RETURN_NOT_OK(rows);
  std::vector<Json> definitions;
  for (const auto& row : *rows) {
    ARROW_ASSIGN_OR_RAISE(definitions.emplace_back(), ParseBody(row[0]));
  }
  return definitions;
}

Status Store(Sqlite& database, std::string_view project, const Revision& revision) {
  ARROW_RETURN_NOT_OK(database.Run("INSERT INTO revisions VALUES (?, ?, ?, ?)",
                                   {project, revision.number, revision.author, revision.time_us}));
  for (const Change& change : revision.changes) {
    const std::string body = change.after.dump();
    ARROW_RETURN_NOT_OK(database.Run(
        "INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?)",
        {project, revision.number, change.kind, change.name, change.before.dump(), body}));
    ARROW_RETURN_NOT_OK(
        change.after.is_null()
            ? database.Run("DELETE FROM definitions WHERE project = ? AND kind = ? AND name = ?",
                           {project, change.kind, change.name})
            : database.Run("REPLACE INTO definitions VALUES (?, ?, ?, ?)",
                           {project, change.kind, change.name, body}));
  }
  return Status::OK();
}

}  // namespace

Result<Records> Registry::Load() const {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, kFormat.Read(path_, kSelectAll, {project_}));
  return RecordsOf(rows);
}

Result<std::vector<Json>> Registry::Get(const Kind& kind,
                                        const std::vector<std::string>& names) const {
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      kFormat.Read(path_,
                   "SELECT kind, name, body FROM definitions WHERE project = ? AND kind = ?"
                   " AND name IN (SELECT value FROM json_each(?))",
                   {project_, kind.key, Json(names).dump()}));
  ARROW_ASSIGN_OR_RAISE(Records records, RecordsOf(rows));
  const auto& found = records[std::string(kind.key)];
  std::vector<Json> definitions;
  for (const std::string& name : names) {
    if (!found.contains(name)) {
      ARROW_ASSIGN_OR_RAISE(const auto all, List(kind));
      std::vector<std::string> known;
      known.reserve(all.size());
      for (const Json& definition : all) known.push_back(definition.value("name", ""));
      return NotFound(kind, name, known);
    }
    definitions.push_back(found.at(name));
  }
  return definitions;
}

Result<std::vector<Json>> Registry::List(const Kind& kind) const {
  return BodiesOf(kFormat.Read(
      path_, "SELECT body FROM definitions WHERE project = ? AND kind = ? ORDER BY name",
      {project_, kind.key}));
}

Result<Revision> Registry::Update(std::string_view author,
                                  const std::function<Status(Records&)>& edit) const {
  Revision revision{.author = std::string(author)};
  ARROW_RETURN_NOT_OK(kFormat.Write(path_, [&](Sqlite& database) -> Status {
    ARROW_ASSIGN_OR_RAISE(const Rows rows, database.Query(kSelectAll, {project_}));
    ARROW_ASSIGN_OR_RAISE(const Records before, RecordsOf(rows));
    Records after = before;
    ARROW_RETURN_NOT_OK(edit(after));
    revision.changes = Compare(before, after);
    if (revision.changes.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Rows last, database.Query(kSelectLast, {project_}));
    revision.number = std::stoll(last.at(0).at(0)) + 1;
    revision.time_us = NowMicros();
    return Store(database, project_, revision);
  }));
  ++updates;
  return revision;
}

uint64_t Registry::UpdatesInThisProcess() { return updates; }

Result<int64_t> Registry::LastRevision() const {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, kFormat.Read(path_, kSelectLast, {project_}));
  return rows.empty() ? 0 : std::stoll(rows[0][0]);
}

Result<std::vector<Revision>> Registry::Revisions() const {
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      kFormat.Read(path_,
                   "SELECT number, author, time_us, kind, name, old_body, new_body FROM revisions r"
                   " JOIN changes c ON c.project = r.project AND revision = number"
                   " WHERE r.project = ? ORDER BY number, c.rowid",
                   {project_}));
  std::vector<Revision> revisions;
  for (const auto& row : rows) {
    const int64_t number = std::stoll(row[0]);
    if (revisions.empty() || revisions.back().number != number) {
      revisions.push_back({.number = number, .author = row[1], .time_us = std::stoll(row[2])});
    }
    Change& change = revisions.back().changes.emplace_back(Change{.kind = row[3], .name = row[4]});
    ARROW_ASSIGN_OR_RAISE(change.before, ParseBody(row[5]));
    ARROW_ASSIGN_OR_RAISE(change.after, ParseBody(row[6]));
  }
  return revisions;
}

Result<std::vector<Json>> Registry::Projects() const {
  return BodiesOf(
      kFormat.Read(path_,
                   "SELECT coalesce(max(iif(kind = ?, body, NULL)), json_object('name', project))"
                   " FROM definitions GROUP BY project ORDER BY project",
                   {kProjects.key}));
}

Status Registry::NotFound(const Kind& kind, std::string_view name,
                          const std::vector<std::string>& known) const {
  return Error(kind.not_found, "The project ", Quote(project_), " has no ", kind.noun, " ",
               Quote(name), ". ",
               known.empty() ? "It has none at all: have the definitions been applied?"
                             : Suggest(name, known));
}

}  // namespace featurewell
