#include "registry/registry.h"

#include <array>
#include <system_error>

#include "model/time.h"
#include "registry/sqlite.h"

namespace featurewell {
namespace {

using Rows = std::vector<Sqlite::Row>;

constexpr int kFormatVersion = 1;

constexpr std::array<std::string_view, 3> kTables{
    "CREATE TABLE definitions (project TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,"
    " body TEXT NOT NULL, PRIMARY KEY (project, kind, name))",
    "CREATE TABLE revisions (project TEXT NOT NULL, number INTEGER NOT NULL, author TEXT NOT NULL,"
    " time_us INTEGER NOT NULL, PRIMARY KEY (project, number))",
    "CREATE TABLE changes (project TEXT NOT NULL, revision INTEGER NOT NULL, kind TEXT NOT NULL,"
    " name TEXT NOT NULL, old_body TEXT NOT NULL, new_body TEXT NOT NULL,"
    " UNIQUE (project, revision, kind, name))",
};

constexpr std::string_view kSelectAll =
    "SELECT kind, name, body FROM definitions WHERE project = ?";

/// Whether the tables exist yet. A newer format is refused.
Result<bool> IsInitialised(Sqlite& database, const std::filesystem::path& path) {
  ARROW_ASSIGN_OR_RAISE(const Rows rows, database.Query("PRAGMA user_version"));
  const int version = std::stoi(rows.at(0).at(0));
  if (version > kFormatVersion) {
    return Error(ErrorKind::kRegistry, "The registry ", Quote(path.string()),
                 " has format version ", version, ", and this release reads up to ", kFormatVersion,
                 ". Upgrade featurewell.");
  }
  return version > 0;
}

/// A registry that does not exist yet reads as empty.
Result<Rows> Read(const std::filesystem::path& path, std::string_view sql,
                  std::initializer_list<Sqlite::Parameter> parameters) {
  if (std::error_code error; !std::filesystem::exists(path, error) && !error) return Rows();
  ARROW_ASSIGN_OR_RAISE(Sqlite database, Sqlite::Open(path, /*create=*/false));
  ARROW_ASSIGN_OR_RAISE(const bool is_initialised, IsInitialised(database, path));
  return is_initialised ? database.Query(sql, parameters) : Rows();
}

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
  ARROW_ASSIGN_OR_RAISE(const Rows rows, Read(path_, kSelectAll, {project_}));
  return RecordsOf(rows);
}

Result<std::vector<Json>> Registry::Get(const Kind& kind,
                                        const std::vector<std::string>& names) const {
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      Read(path_,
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
  return BodiesOf(Read(path_,
                       "SELECT body FROM definitions WHERE project = ? AND kind = ? ORDER BY name",
                       {project_, kind.key}));
}

Result<Revision> Registry::Update(std::string_view author,
                                  const std::function<Status(Records&)>& edit) const {
  std::error_code reported_by_open;
  std::filesystem::create_directories(path_.parent_path(), reported_by_open);
  ARROW_ASSIGN_OR_RAISE(Sqlite database, Sqlite::Open(path_, /*create=*/true));
  Revision revision{.author = std::string(author)};
  ARROW_RETURN_NOT_OK(database.InTransaction([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool is_initialised, IsInitialised(database, path_));
    if (!is_initialised) {
      for (const std::string_view table : kTables) {
        ARROW_RETURN_NOT_OK(database.Run(table));
      }
      ARROW_RETURN_NOT_OK(database.Run(Concat("PRAGMA user_version = ", kFormatVersion)));
    }
    ARROW_ASSIGN_OR_RAISE(const Rows rows, database.Query(kSelectAll, {project_}));
    ARROW_ASSIGN_OR_RAISE(const Records before, RecordsOf(rows));
    Records after = before;
    ARROW_RETURN_NOT_OK(edit(after));
    revision.changes = Compare(before, after);
    if (revision.changes.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const Rows last,
        database.Query("SELECT coalesce(max(number), 0) FROM revisions WHERE project = ?",
                       {project_}));
    revision.number = std::stoll(last.at(0).at(0)) + 1;
    revision.time_us = static_cast<int64_t>(Now() / kNanosPerMicro);
    return Store(database, project_, revision);
  }));
  return revision;
}

Result<std::vector<Revision>> Registry::Revisions() const {
  ARROW_ASSIGN_OR_RAISE(
      const Rows rows,
      Read(path_,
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
      Read(path_,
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
