#include <atomic>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "online/segment_file.h"
#include "online/stores/lmdb.h"
#include "online/stores/stores.h"
#include "runtime/process.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

/// The space, whether it is a root, the key and the node.
void NameCell(const Store::Cell& cell, std::string& name) {
  name.clear();
  AppendFixed(name, cell.space);
  name.append(1, cell.node.empty() ? 'r' : 'n').append(cell.key).append(cell.node);
}

class EmbeddedStore final : public Store {
 public:
  explicit EmbeddedStore(fs::path folder) : folder_(std::move(folder)) {}

  std::string Describe() const override { return folder_.string(); }
  size_t bucket_bytes() const override { return 1; }
  bool is_remote() const override { return false; }

  Result<Found> Read(const Wanted& wanted) const override {
    ARROW_ASSIGN_OR_RAISE(const Lmdb* cells, Cells());
    ARROW_ASSIGN_OR_RAISE(const auto reading, cells->BeginReading());
    Found found;
    found.cells.reserve(wanted.cells.size());
    size_t bytes = 0;
    std::string name;
    for (const Cell& cell : wanted.cells) {
      NameCell(cell, name);
      ARROW_ASSIGN_OR_RAISE(const std::string_view value, reading.Get(name));
      bytes += found.cells.emplace_back(value).size();
    }
    // Copying ends the transaction at once, so that no reader holds on to old pages.
    const auto copies = std::make_shared<std::string>();
    copies->reserve(bytes);
    for (std::string_view& cell : found.cells) {
      cell = std::string_view(copies->append(cell)).substr(copies->size() - cell.size());
    }
    found.memory.push_back(copies);
    return found;
  }

  Result<std::vector<bool>> Swap(uint64_t space, std::span<const Change> changes,
                                 Expiry /*expiry*/) const override {
    ARROW_ASSIGN_OR_RAISE(const Lmdb* cells, Cells());
    ARROW_ASSIGN_OR_RAISE(auto writing, cells->BeginWriting());
    std::vector<bool> is_made;
    std::string name;
    for (const Change& change : changes) {
      NameCell({space, change.key}, name);
      ARROW_ASSIGN_OR_RAISE(const std::string_view root, writing.Get(name));
      is_made.push_back(TagOf(root) == change.expected_tag);
      if (!is_made.back()) continue;
      ARROW_RETURN_NOT_OK(writing.Put(name, change.root));
      for (const auto& [node, value] : change.nodes) {
        NameCell({space, change.key, node}, name);
        ARROW_RETURN_NOT_OK(writing.Put(name, value));
      }
    }
    ARROW_RETURN_NOT_OK(writing.Commit());
    return is_made;
  }

  Status Scan(uint64_t space, const RootVisitor& visit) const override {
    std::string prefix;
    NameCell({space}, prefix);
    return ForEachPage(prefix, [&](const Page& page) {
      for (const auto& [name, root] : page) {
        ARROW_RETURN_NOT_OK(visit(std::string_view(name).substr(prefix.size()), root));
      }
      return Status::OK();
    });
  }

  Result<std::unique_ptr<SegmentWriter>> Write(const Segment& segment) const override {
    ARROW_RETURN_NOT_OK(Cells());
    return SegmentFile::Write(PathOf(segment), segment);
  }

  Result<std::shared_ptr<const SegmentFile>> Map(const Segment& segment) const override {
    const std::scoped_lock lock(open_->mutex);
    std::erase_if(open_->files, [](const auto& entry) { return entry.second.expired(); });
    std::weak_ptr<const SegmentFile>& known = open_->files[segment.id];
    if (auto file = known.lock()) return file;
    ARROW_ASSIGN_OR_RAISE(auto file, SegmentFile::Open(PathOf(segment), segment));
    known = file;
    return file;
  }

  Status Drop(const Segment& segment) const override {
    std::error_code error;
    fs::remove(PathOf(segment), error);
    if (!error) return Status::OK();
    return Error(ErrorKind::kStore, "Cannot remove ", Quote(PathOf(segment).string()), ": ",
                 error.message(), ".");
  }

  Status DropSpace(uint64_t space) const override {
    ARROW_ASSIGN_OR_RAISE(const Lmdb* cells, Cells());
    std::string prefix;
    AppendFixed(prefix, space);
    return ForEachPage(prefix, [&](const Page& page) -> Status {
      ARROW_ASSIGN_OR_RAISE(auto writing, cells->BeginWriting());
      for (const auto& [name, value] : page) ARROW_RETURN_NOT_OK(writing.Put(name, ""));
      return writing.Commit();
    });
  }

 private:
  using Page = std::vector<std::pair<std::string, std::string>>;

  struct Open {
    std::mutex mutex;
    std::shared_ptr<const Lmdb> cells;
    std::map<uint64_t, std::weak_ptr<const SegmentFile>> files;
  };

  fs::path PathOf(const Segment& segment) const {
    return folder_ / (ToHex(segment.id) + ".segment");
  }

  Result<const Lmdb*> Cells() const {
    Open& open = *open_;
    const std::scoped_lock lock(open.mutex);
    if (!open.cells) ARROW_RETURN_NOT_OK(Lmdb::Open(folder_).Value(&open.cells));
    return open.cells.get();
  }

  /// No transaction is open while `visit` runs.
  Status ForEachPage(const std::string& prefix,
                     const std::function<Status(const Page&)>& visit) const {
    constexpr size_t kPageCells = 10'000;
    ARROW_ASSIGN_OR_RAISE(const Lmdb* cells, Cells());
    for (std::string first = prefix;;) {
      Page page;
      const auto keep = [&](std::string_view name, std::string_view value) {
        if (!name.starts_with(prefix)) return false;
        page.emplace_back(name, value);
        return page.size() < kPageCells;
      };
      {
        ARROW_ASSIGN_OR_RAISE(const auto reading, cells->BeginReading());
        ARROW_RETURN_NOT_OK(reading.Walk(first, keep));
      }
      if (page.empty()) return Status::OK();
      ARROW_RETURN_NOT_OK(visit(page));
      first = page.back().first + '\0';
    }
  }

  fs::path folder_;
  PerProcess<Open> open_;
};

}  // namespace

std::unique_ptr<Store> MakeEmbeddedStore(fs::path folder) {
  return std::make_unique<EmbeddedStore>(std::move(folder));
}

}  // namespace featurewell
