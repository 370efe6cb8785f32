#include "online/segment_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <string>
#include <utility>

#include <arrow/io/file.h>
#include <arrow/util/io_util.h>

#include "sources/atomic_output.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

/// Its last byte is the format's version, which is that of the manifest that names the file.
constexpr std::string_view kMagic{"FWSEGMT\1"};

/// The kernel can cache and map what is written in such pieces as huge pages, and reads at random
/// then miss the TLB far less.
constexpr uint64_t kHugePage = uint64_t{2} << 20U;

class Writer final : public SegmentWriter {
 public:
  Writer(fs::path path, const Segment& segment)
      : path_(std::move(path)),
        file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)),
        buckets_{.at = kMagic.size() + ((segment.buckets + 1) * sizeof(uint64_t))} {
    starts_.pending = kMagic;
    AppendFixed(starts_.pending, buckets_.at);
  }

  Status Check() const { return file_.fd() >= 0 ? Status::OK() : Failure(); }

  Status Append(std::string_view bucket) override {
    buckets_.pending += bucket;
    AppendFixed<uint64_t>(starts_.pending, buckets_.at + buckets_.pending.size());
    for (Region* region : {&starts_, &buckets_}) {
      const uint64_t whole_pages = (region->at + region->pending.size()) / kHugePage * kHugePage;
      if (whole_pages > region->at) ARROW_RETURN_NOT_OK(Flush(*region, whole_pages - region->at));
    }
    return Status::OK();
  }

  Status Finish() override {
    for (Region* region : {&starts_, &buckets_}) {
      ARROW_RETURN_NOT_OK(Flush(*region, region->pending.size()));
    }
    return Sync(path_).ok() && Sync(path_.parent_path()).ok() ? Status::OK() : Failure();
  }

 private:
  struct Region {
    uint64_t at = 0;
    std::string pending;
  };

  Status Failure() const {
    const std::string reason = arrow::internal::ErrnoMessage(errno);
    return Error(ErrorKind::kStore, "Cannot write ", Quote(path_.string()), ": ", reason,
                 ". Check that its folder is writable and its disk has room.");
  }

  Status Flush(Region& region, size_t size) const {
    for (auto rest = std::string_view(region.pending).substr(0, size); !rest.empty();) {
      const ssize_t count =
          pwrite(file_.fd(), rest.data(), rest.size(), static_cast<off_t>(region.at));
      if (count < 0) return Failure();
      rest.remove_prefix(static_cast<size_t>(count));
      region.at += static_cast<uint64_t>(count);
    }
    region.pending.erase(0, size);
    return Status::OK();
  }

  fs::path path_;
  arrow::internal::FileDescriptor file_;
  Region starts_;
  Region buckets_;
};

}  // namespace

Result<std::unique_ptr<SegmentWriter>> SegmentFile::Write(const fs::path& path,
                                                          const Segment& segment) {
  auto writer = std::make_unique<Writer>(path, segment);
  ARROW_RETURN_NOT_OK(writer->Check());
  return writer;
}

Result<std::shared_ptr<const SegmentFile>> SegmentFile::Open(const fs::path& path,
                                                             const Segment& segment) {
  const auto file = arrow::io::MemoryMappedFile::Open(path, arrow::io::FileMode::READ);
  if (arrow::internal::ErrnoFromStatus(file.status()) == ENOENT) return Missing();
  ARROW_RETURN_NOT_OK(InContext(file.status(), ErrorKind::kStore, "Cannot read a version"));
  auto mapped = std::make_shared<SegmentFile>();
  ARROW_ASSIGN_OR_RAISE(const int64_t size, (*file)->GetSize());
  ARROW_ASSIGN_OR_RAISE(mapped->mapping_, (*file)->ReadAt(0, size));
  const std::string_view bytes = mapped->bytes_ = std::string_view(*mapped->mapping_);
  if (!bytes.starts_with(kMagic) || bytes.size() / sizeof(uint64_t) < segment.buckets + 2) {
    return Missing();
  }
  madvise(const_cast<char*>(bytes.data()), bytes.size(), MADV_HUGEPAGE);
  mapped->starts_ = {mapped->mapping_->data_as<uint64_t>() + 1, segment.buckets + 1};
  if (mapped->starts_.back() != bytes.size()) return Missing();
  return mapped;
}

}  // namespace featurewell
