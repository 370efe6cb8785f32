#include "sources/spill_file.h"

#include <string>

#include <arrow/io/file.h>
#include <arrow/util/io_util.h>

namespace featurewell {

Result<int64_t> SpillFile::Append(std::span<const uint8_t> bytes) {
  const auto append = [&]() -> Result<int64_t> {
    const std::scoped_lock lock(mutex_);
    if (!reader_) {
      // The folder is removed at the end of this block.
      ARROW_ASSIGN_OR_RAISE(auto folder, arrow::internal::TemporaryDir::Make("featurewell-"));
      const std::string path = folder->path().ToString() + "spilled";
      ARROW_ASSIGN_OR_RAISE(writer_, arrow::io::FileOutputStream::Open(path));
      ARROW_ASSIGN_OR_RAISE(reader_, arrow::io::ReadableFile::Open(path));
    }
    ARROW_ASSIGN_OR_RAISE(const int64_t offset, writer_->Tell());
    ARROW_RETURN_NOT_OK(writer_->Write(bytes.data(), std::ssize(bytes)));
    return offset;
  };
  return InContext(append(), ErrorKind::kOutput,
                   "its rows need a temporary file (set TMPDIR to a folder with room)");
}

Status SpillFile::Read(int64_t offset, std::span<uint8_t> bytes) const {
  ARROW_ASSIGN_OR_RAISE(const int64_t count,
                        reader_->ReadAt(offset, std::ssize(bytes), bytes.data()));
  return count == std::ssize(bytes) ? Status::OK()
                                    : Status::IOError("a temporary file was cut short");
}

}  // namespace featurewell
