#include "sources/stream_index.h"

#include <array>
#include <chrono>
#include <iomanip>
#include <system_error>

#include <arrow/table.h>

#include "runtime/process.h"
#include "sources/formats.h"
#include "sources/writer.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 8> kTables{
    "CREATE TABLE archive (id INTEGER NOT NULL, last_file INTEGER NOT NULL)",
    "INSERT INTO archive VALUES (max(random() & 0x7FFFFFFFFFFFFFFF, 1), 0)",
    "CREATE TABLE files (first INTEGER NOT NULL, last INTEGER PRIMARY KEY, day TEXT NOT NULL,"
    " bytes INTEGER NOT NULL, newest_event INTEGER NOT NULL, is_sealed INTEGER NOT NULL)",
    "CREATE INDEX by_sealing ON files (is_sealed)",
    "CREATE TABLE retired (path TEXT PRIMARY KEY)",
    "CREATE TABLE positions (part TEXT PRIMARY KEY, next INTEGER NOT NULL, base INTEGER NOT NULL,"
    " watermark INTEGER NOT NULL, previous INTEGER NOT NULL, first_print INTEGER NOT NULL,"
    " last_print INTEGER NOT NULL, began_after_file INTEGER NOT NULL)",
    "CREATE TABLE dead_letters (id TEXT PRIMARY KEY) WITHOUT ROWID",
    "CREATE TABLE deletions (view TEXT NOT NULL, signature TEXT NOT NULL, time INTEGER NOT NULL,"
    " keys TEXT NOT NULL)",
};
constexpr SqliteFormat kFormat{1, kTables};

}  // namespace

fs::path StreamFile::PathIn(const fs::path& folder) const {
  const auto digits = [](int64_t number) {
    return Concat(std::setfill('0'), std::setw(12), number);
  };
  return folder / ("arrival_date=" + day) / Concat(digits(first), "-", digits(last), ".parquet");
}

Result<std::vector<Sqlite::Row>> StreamIndex::Read(
    std::string_view sql, std::initializer_list<Sqlite::Parameter> parameters) const {
  return kFormat.Read(path(), sql, parameters);
}

Status StreamIndex::Write(const std::function<Status(Sqlite&)>& body) const {
  // A new index would number its files from one again, and so replace those.
  if (!fs::exists(path()) && ListFiles(folder_).ok()) {
    return Error(ErrorKind::kRegistry, "The archive ", Quote(folder_.string()), " has lost ",
                 Quote(path().filename().string()), ". Restore that, or move the folder away.");
  }
  return kFormat.Write(path(), body);
}

Result<std::vector<StreamFile>> StreamIndex::Files(
    std::string_view condition, std::initializer_list<Sqlite::Parameter> parameters) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      Read(Concat("SELECT * FROM files WHERE ", condition, " ORDER BY last"), parameters));
  std::vector<StreamFile> files;
  files.reserve(rows.size());
  for (const auto& row : rows) {
    files.push_back({std::stoll(row[0]), std::stoll(row[1]), row[2], std::stoll(row[3]),
                     std::stoll(row[4]), row[5] == "1"});
  }
  return files;
}

Result<Dataset::File> StreamIndex::Open(const StreamFile& file) const {
  const std::string name = file.PathIn(folder_);
  const auto data = Catching([&]() -> Result<DataFilePtr> {
    ARROW_ASSIGN_OR_RAISE(auto stored, ListFiles(name));
    if (!file.is_sealed) {
      ARROW_ASSIGN_OR_RAISE(const auto input, stored[0].Open());
      ARROW_ASSIGN_OR_RAISE(stored[0].content, input->ReadAt(0, stored[0].version.bytes));
    }
    return OpenParquet(stored[0]);
  });
  // Never as a source that is missing: callers go on without those.
  if (!data.ok()) return Unreadable(WithKind(data.status(), ErrorKind::kSourceUnreadable), name);
  return Dataset::File{.name = name, .data = *data, .origin = RowOrigin::kLive};
}

Result<bool> StreamIndex::Add(const TablePtr& rows, StreamFile& file,
                              const std::function<Result<bool>(Sqlite&)>& admit,
                              Execution& execution) const {
  const fs::path draft = folder_ / Concat(".", ToHex(RandomId()), ".parquet");
  const bool has_rows = rows && rows->num_rows() > 0;
  if (has_rows) {
    Destination destination{.path = draft};
    for (const auto& field : rows->fields()) {
      if (!IsText(field->type())) destination.varied_columns.push_back(field->name());
    }
    ARROW_RETURN_NOT_OK(WriteTable(std::move(destination), rows, execution));
  }
  bool is_wanted = false;
  const Status added = Write([&](Sqlite& index) -> Status {
    ARROW_ASSIGN_OR_RAISE(is_wanted, admit(index));
    // Failing undoes what `admit` did before it found out.
    if (!is_wanted) return Status::AlreadyExists("");
    if (!has_rows) return Status::OK();
    const fs::path place = file.PathIn(folder_);
    file.bytes = static_cast<int64_t>(fs::file_size(draft));
    if (fs::create_directory(place.parent_path())) ARROW_RETURN_NOT_OK(Sync(folder_));
    fs::rename(draft, place);
    ARROW_RETURN_NOT_OK(Sync(place.parent_path()));
    const bool is_sealed =
        file.is_sealed || file.bytes >= kSealedBytes / (file.first == file.last ? 4 : 1);
    return index.Run(
        "INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)",
        {file.first, file.last, file.day, file.bytes, file.newest_event, int64_t{is_sealed}});
  });
  if (added.ok()) return true;
  std::error_code left_to_sweep;
  fs::remove(draft, left_to_sweep);
  if (added.IsAlreadyExists()) return false;
  return InContext(added, ErrorKind::kOutput, "Cannot archive in " + Quote(folder_.string()));
}

Result<bool> StreamIndex::Retire(const StreamFile& file, Sqlite& index) {
  ARROW_ASSIGN_OR_RAISE(
      const auto gone,
      index.Query("DELETE FROM files WHERE first = ? AND last = ? AND is_sealed = ? RETURNING 1",
                  {file.first, file.last, int64_t{file.is_sealed}}));
  if (gone.empty()) return false;
  ARROW_RETURN_NOT_OK(index.Run("REPLACE INTO retired VALUES (?)", {file.PathIn("").native()}));
  return true;
}

Status StreamIndex::Sweep() const {
  ARROW_ASSIGN_OR_RAISE(const auto retired, Read("SELECT path FROM retired"));
  std::error_code gone_already;
  const auto abandoned = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_, gone_already)) {
    if (entry.path().filename().native().starts_with('.') &&
        entry.last_write_time(gone_already) < abandoned) {
      fs::remove(entry, gone_already);
    }
  }
  if (retired.empty()) return Status::OK();
  // Before the lock is taken, so that workers do not wait for it.
  for (const auto& row : retired) fs::remove(folder_ / row[0], gone_already);
  return Write([&](Sqlite& index) {
    for (const auto& row : retired) {
      ARROW_RETURN_NOT_OK(index.Run("DELETE FROM retired WHERE path = ?", {row[0]}));
    }
    return Status::OK();
  });
}

}  // namespace featurewell
