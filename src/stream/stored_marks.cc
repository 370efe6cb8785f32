#include "stream/stored_marks.h"

#include <utility>

#include "runtime/hash.h"

namespace featurewell::stream {
namespace {

struct Cell {
  std::string key;
  uint64_t tag = 0;
  Mark mark;
};

Result<std::vector<Cell>> ReadCells(const StoredMarks& own,
                                    const std::vector<std::string>& partitions) {
  std::vector<Cell> cells(partitions.size());
  if (cells.empty()) return cells;
  Store::Wanted wanted;
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i].key = ToHex(HashBytes(partitions[i], own.archive));
    wanted.cells.push_back({own.space, cells[i].key});
  }
  ARROW_ASSIGN_OR_RAISE(const Store::Found found, own.store.Named(own.store.bytes().Read(wanted)));
  for (size_t i = 0; i < cells.size(); ++i) {
    cells[i].tag = TagOf(found.cells[i]);
    ByteReader in(WithoutTag(found.cells[i]));
    if (!in.is_done()) cells[i].mark = {in.Fixed<int64_t>(), in.Fixed<int64_t>()};
  }
  return cells;
}

}  // namespace

Result<Marks> StoredMarks::Read(const std::vector<std::string>& partitions) const {
  ARROW_ASSIGN_OR_RAISE(const auto cells, ReadCells(*this, partitions));
  Marks marks;
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i].tag != 0) marks[partitions[i]] = cells[i].mark;
  }
  return marks;
}

Result<bool> StoredMarks::Advance(const Marks& saved, const Marks& marks) const {
  const std::vector<std::string> partitions = PartitionsOf(marks);
  ARROW_ASSIGN_OR_RAISE(auto cells, ReadCells(*this, partitions));
  std::vector<Store::Change> changes;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Mark& stored = cells[i].mark;
    const Mark& mark = marks.at(partitions[i]);
    if (saved.contains(partitions[i]) && stored.next < saved.at(partitions[i]).next) return false;
    if (std::pair(mark.next, mark.file) <= std::pair(stored.next, stored.file)) continue;
    std::string value;
    AppendFixed(value, mark.next);
    AppendFixed(value, mark.file);
    changes.push_back({std::move(cells[i].key), cells[i].tag, Tagged(value)});
  }
  if (changes.empty()) return true;
  // If another writer gets in between, the next call makes up for it.
  ARROW_RETURN_NOT_OK(store.Named(store.bytes().Swap(space, changes, Store::Expiry::kNever)));
  return true;
}

}  // namespace featurewell::stream
