#include "sources/stream_archive.h"

#include <algorithm>
#include <bit>
#include <ranges>
#include <system_error>

#include <arrow/util/base64.h>

#include "runtime/bytes.h"
#include "runtime/hash.h"
#include "runtime/process.h"
#include "sources/stream_index.h"

namespace featurewell {
namespace {

constexpr uint64_t kHalfIdBits = 48;

Result<bool> Move(const std::string& partition, const Position& from, const Position& to,
                  Sqlite& index) {
  ARROW_ASSIGN_OR_RAISE(
      const auto now, index.Query("SELECT next, base FROM positions WHERE part = ?", {partition}));
  if (!now.empty() && (std::stoll(now[0][0]) != from.next || std::stoll(now[0][1]) != from.base)) {
    return false;
  }
  ARROW_RETURN_NOT_OK(index.Run("REPLACE INTO positions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                                {partition, to.next, to.base, to.watermark.time,
                                 to.watermark.previous, std::bit_cast<int64_t>(to.first_print),
                                 std::bit_cast<int64_t>(to.last_print), from.began_after_file}));
  return true;
}

}  // namespace

Position StreamArchive::Standing::Of(const std::string& partition) const {
  const auto found = positions.find(partition);
  if (found != positions.end()) return found->second;
  Position start{{.file = last_file}};
  start.began_after_file = last_file;
  return start;
}

bool StreamArchive::Exists() const {
  std::error_code error;
  return std::filesystem::exists(StreamIndex(folder_).path(), error) || error;
}

Status StreamArchive::Create() const {
  return StreamIndex(folder_).Write([](Sqlite& /*index*/) { return Status::OK(); });
}

Result<StreamArchive::Standing> StreamArchive::Read() const {
  ARROW_ASSIGN_OR_RAISE(const auto rows,
                        StreamIndex(folder_).Read("SELECT * FROM archive LEFT JOIN positions"));
  Standing standing;
  for (const auto& row : rows) {
    const auto number = [&](size_t column) -> int64_t { return std::stoll(row[column]); };
    standing.id = static_cast<uint64_t>(number(0));
    standing.last_file = number(1);
    if (row[2].empty()) continue;
    standing.positions[row[2]] = {{number(3), standing.last_file},
                                  number(4),
                                  {number(5), number(6)},
                                  std::bit_cast<uint64_t>(number(7)),
                                  std::bit_cast<uint64_t>(number(8)),
                                  number(9)};
  }
  return standing;
}

Result<bool> StreamArchive::Append(Addition& addition, Execution& execution) const {
  const std::string arrival = FormatInstant(ToNanos(addition.arrived_us, TimeUnit::MICRO));
  StreamFile file{.day = arrival.substr(0, arrival.find(' ')),
                  .newest_event = addition.newest_event};
  const auto admit = [&](Sqlite& index) -> Result<bool> {
    for (const auto& [partition, after] : addition.after) {
      ARROW_ASSIGN_OR_RAISE(const bool has_moved,
                            Move(partition, addition.before.at(partition), after, index));
      if (!has_moved) return false;
    }
    ARROW_ASSIGN_OR_RAISE(
        const auto revived,
        index.Query(
            "DELETE FROM dead_letters WHERE id IN (SELECT value FROM json_each(?)) RETURNING 1",
            {Dump(addition.revived)}));
    if (revived.size() != addition.revived.size()) return false;
    ARROW_RETURN_NOT_OK(index.Run("REPLACE INTO dead_letters SELECT value FROM json_each(?)",
                                  {Dump(addition.dead)}));
    // A file that a killed worker put in place but never listed has this number, and is replaced.
    ARROW_ASSIGN_OR_RAISE(
        const auto last,
        index.Query("UPDATE archive SET last_file = last_file + 1 RETURNING last_file"));
    file.first = file.last = std::stoll(last.at(0).at(0));
    return true;
  };
  ARROW_ASSIGN_OR_RAISE(const bool is_added,
                        StreamIndex(folder_).Add(addition.rows, file, admit, execution));
  for (Position& after : std::views::values(addition.after)) after.file = file.last;
  return is_added;
}

Status StreamArchive::Rebase(const std::string& partition, const Position& known,
                             int64_t offset) const {
  Position rebased{{known.next}, known.next - offset};
  if (offset > 0) {
    rebased.watermark = known.watermark;
    rebased.first_print = known.first_print;
  }
  return StreamIndex(folder_).Write(
      [&](Sqlite& index) { return Move(partition, known, rebased, index).status(); });
}

Result<std::vector<Dataset::File>> StreamArchive::Open(const Choice& choice,
                                                       Execution& execution) const {
  const StreamIndex index(folder_);
  const auto list = [&] {
    return index.Files("last > ? AND newest_event >= ?", {choice.after_file, choice.events_from});
  };
  ARROW_ASSIGN_OR_RAISE(std::vector<StreamFile> listed, list());
  while (true) {
    std::vector<Dataset::File> files(listed.size());
    // The newest are the likeliest to be merged meanwhile.
    const Status opened = execution.ParallelFor(listed.size(), [&](size_t i) {
      return index.Open(listed[listed.size() - 1 - i]).Value(&files[listed.size() - 1 - i]);
    });
    if (opened.ok()) return files;
    ARROW_ASSIGN_OR_RAISE(std::vector<StreamFile> again, list());
    const auto span = [](const StreamFile& file) { return std::pair(file.last, file.first); };
    if (std::ranges::includes(again, listed, {}, span, span)) return opened;
    listed = std::move(again);
  }
}

Status StreamArchive::DropUpTo(int64_t file) const {
  const StreamIndex index(folder_);
  ARROW_ASSIGN_OR_RAISE(const auto old, index.Files("last <= ?", {file}));
  if (old.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(index.Write([&](Sqlite& open) {
    for (const StreamFile& each : old) ARROW_RETURN_NOT_OK(StreamIndex::Retire(each, open));
    return Status::OK();
  }));
  return index.Sweep();
}

Result<int64_t> StreamArchive::CountDeadLetters() const {
  ARROW_ASSIGN_OR_RAISE(const auto rows,
                        StreamIndex(folder_).Read("SELECT count(*) FROM dead_letters"));
  return rows.empty() ? 0 : std::stoll(rows[0][0]);
}

Result<std::set<std::string>> StreamArchive::DeadAmong(const std::vector<std::string>& ids) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows,
      StreamIndex(folder_).Read(
          "SELECT id FROM dead_letters WHERE id IN (SELECT value FROM json_each(?))", {Dump(ids)}));
  std::set<std::string> dead;
  for (const auto& row : rows) dead.insert(row[0]);
  return dead;
}

Status StreamArchive::NoteDeletion(const std::string& view, const Deletion& deletion) const {
  std::string keys;
  for (const std::string& key : deletion.keys) AppendSized(keys, key);
  return StreamIndex(folder_).Write([&](Sqlite& index) {
    return index.Run("INSERT INTO deletions VALUES (?, ?, ?, ?)",
                     {view, deletion.signature, deletion.time, arrow::util::base64_encode(keys)});
  });
}

Result<std::vector<StreamArchive::Deletion>> StreamArchive::DeletionsOf(
    const std::string& view) const {
  ARROW_ASSIGN_OR_RAISE(
      const auto rows, StreamIndex(folder_).Read("SELECT * FROM deletions WHERE view = ?", {view}));
  std::vector<Deletion> deletions;
  for (const auto& row : rows) {
    Deletion& deletion = deletions.emplace_back(Deletion{row[1], std::stoll(row[2])});
    ARROW_ASSIGN_OR_RAISE(const std::string keys,
                          Result<std::string>(arrow::util::base64_decode(row[3])));
    for (ByteReader in(keys); !in.is_done();) deletion.keys.emplace_back(in.Sized());
  }
  return deletions;
}

uint64_t StreamedId::HashOf(std::string_view partition) {
  return HashBytes(partition) >> (64 - kHalfIdBits);
}

StreamedId StreamedId::Parse(std::string_view bytes) {
  const auto half = [bytes](size_t start) {
    uint64_t number = 0;
    for (const char byte : bytes.substr(start, kBytes / 2)) {
      number = (number << 8U) | static_cast<uint8_t>(byte);
    }
    return number;
  };
  return {half(0), static_cast<int64_t>(half(kBytes / 2))};
}

void StreamedId::WriteTo(char* bytes) const {
  for (const uint64_t half : {partition, static_cast<uint64_t>(place)}) {
    for (uint64_t left = kHalfIdBits; left > 0; left -= 8) {
      *bytes++ = static_cast<char>(half >> (left - 8));
    }
  }
}

}  // namespace featurewell
