#include "registry/job_book.h"

#include <array>

#include "model/time.h"
#include "registry/sqlite.h"
#include "runtime/process.h"

namespace featurewell {
namespace {

constexpr std::array<std::string_view, 4> kTables{
    "CREATE TABLE switched_off (pipeline TEXT PRIMARY KEY, view TEXT NOT NULL)",
    "CREATE TABLE members (reader TEXT NOT NULL, process TEXT NOT NULL, seen_us INTEGER NOT NULL,"
    " partitions TEXT NOT NULL, problems TEXT NOT NULL, PRIMARY KEY (reader, process))",
    "CREATE TABLE progress (pipeline TEXT NOT NULL, archive TEXT NOT NULL, part TEXT NOT NULL,"
    " next INTEGER NOT NULL, file INTEGER NOT NULL, PRIMARY KEY (pipeline, archive, part))",
    "CREATE TABLE history (number INTEGER PRIMARY KEY, time_us INTEGER NOT NULL, job TEXT NOT NULL,"
    " process TEXT NOT NULL, event TEXT NOT NULL, detail TEXT NOT NULL)",
};
constexpr SqliteFormat kFormat{1, kTables};

constexpr int64_t kLongestSilenceUs = 60'000'000;
constexpr int64_t kKeptEvents = 10'000;

}  // namespace

Result<JobBook::Names> JobBook::SwitchedOff() const {
  ARROW_ASSIGN_OR_RAISE(const auto rows,
                        kFormat.Read(path_, "SELECT pipeline FROM switched_off", {}));
  Names names;
  for (const auto& row : rows) names.insert(row[0]);
  return names;
}

Status JobBook::Switch(const Pipeline& pipeline, bool is_on) const {
  return kFormat.Write(path_, [&](Sqlite& book) {
    return book.Run(is_on ? "DELETE FROM switched_off WHERE pipeline = ? AND view = ?"
                          : "REPLACE INTO switched_off VALUES (?, ?)",
                    {pipeline.name, pipeline.view});
  });
}

Status JobBook::ForgetView(const std::string& view) const {
  if (!std::filesystem::exists(path_)) return Status::OK();
  return kFormat.Write(path_, [&](Sqlite& book) {
    return book.Run("DELETE FROM switched_off WHERE view = ?", {view});
  });
}

Status JobBook::Report(const Member& member, uint64_t archive,
                       const std::map<std::string, Marks>& progress) const {
  const std::string id = ToHex(archive);
  return kFormat.Write(path_, [&](Sqlite& book) {
    for (const auto& [pipeline, marks] : progress) {
      for (const auto& [partition, mark] : marks) {
        ARROW_RETURN_NOT_OK(book.Run("REPLACE INTO progress VALUES (?, ?, ?, ?, ?)",
                                     {pipeline, id, partition, mark.next, mark.file}));
      }
    }
    ARROW_RETURN_NOT_OK(
        book.Run("DELETE FROM members WHERE seen_us < ?", {NowMicros() - kLongestSilenceUs}));
    return book.Run("REPLACE INTO members VALUES (?, ?, ?, ?, ?)",
                    {member.reader, member.process, NowMicros(), Dump(member.partitions),
                     Dump(member.problems)});
  });
}

Status JobBook::Leave(const Member& member) const {
  return kFormat.Write(path_, [&](Sqlite& book) {
    return book.Run("DELETE FROM members WHERE reader = ? AND process = ?",
                    {member.reader, member.process});
  });
}

Result<std::vector<JobBook::Member>> JobBook::Members() const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      kFormat.Read(path_, "SELECT * FROM members WHERE seen_us >= ? ORDER BY process",
                   {NowMicros() - kLongestSilenceUs}));
  std::vector<Member> members;
  for (const auto& row : rows) {
    if (HasEnded(row[1])) continue;
    members.push_back(
        {row[0], row[1], std::stoll(row[2]), Json::parse(row[3]), Json::parse(row[4])});
  }
  return members;
}

Result<Marks> JobBook::ProgressOf(const std::string& pipeline, uint64_t archive) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      kFormat.Read(path_,
                   "SELECT part, next, file FROM progress WHERE pipeline = ? AND archive = ?",
                   {pipeline, ToHex(archive)}));
  Marks marks;
  for (const auto& row : rows) marks[row[0]] = {std::stoll(row[1]), std::stoll(row[2])};
  return marks;
}

Status JobBook::Note(const std::string& job, const std::string& event,
                     const std::string& detail) const {
  return kFormat.Write(path_, [&](Sqlite& book) {
    ARROW_RETURN_NOT_OK(book.Run("INSERT INTO history VALUES (NULL, ?, ?, ?, ?, ?)",
                                 {NowMicros(), job, ThisProcess(), event, detail}));
    return book.Run("DELETE FROM history WHERE number <= last_insert_rowid() - ?", {kKeptEvents});
  });
}

Result<std::vector<JobBook::Event>> JobBook::HistoryOf(const std::string& job,
                                                       int64_t limit) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      kFormat.Read(path_, "SELECT * FROM history WHERE job = ? ORDER BY number DESC LIMIT ?",
                   {job, limit}));
  std::vector<Event> events;
  events.reserve(rows.size());
  for (const auto& row : rows) {
    events.push_back({std::stoll(row[1]), row[2], row[3], row[4], row[5]});
  }
  return events;
}

}  // namespace featurewell
