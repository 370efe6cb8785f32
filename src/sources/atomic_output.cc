#include "sources/atomic_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include <arrow/util/io_util.h>

namespace featurewell {
namespace {

namespace fs = std::filesystem;

Status AlreadyExists(const fs::path& path) {
  return Error(ErrorKind::kOutputExists, Quote(path.string()),
               " already exists. Choose another path, or ask to overwrite it.");
}

Status LastSystemError() { return Status::IOError(arrow::internal::ErrnoMessage(errno)); }

bool RenameWith(const fs::path& from, const fs::path& to, unsigned flags) {
  return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags) == 0;
}

}  // namespace

Status Sync(const fs::path& path) {
  const arrow::internal::FileDescriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return file.fd() >= 0 && fsync(file.fd()) == 0 ? Status::OK() : LastSystemError();
}

Result<std::unique_ptr<AtomicOutput>> AtomicOutput::Begin(fs::path target, bool overwrite,
                                                          const std::string& file_in_folder) {
  return Catching([&]() -> Result<std::unique_ptr<AtomicOutput>> {
    target = fs::weakly_canonical(fs::absolute(target));
    const bool is_folder = !file_in_folder.empty();
    if (fs::exists(target)) {
      if (!overwrite) return AlreadyExists(target);
      if (is_folder ? !fs::is_directory(target) : !fs::is_regular_file(target)) {
        return Error(ErrorKind::kOutput, "it is not a ", is_folder ? "folder" : "file",
                     ", so it will not be replaced by one. Choose another path.");
      }
    }
    std::unique_ptr<AtomicOutput> output(new AtomicOutput);
    output->overwrite_ = overwrite;
    output->target_ = target;
    output->existing_folder_ = target.parent_path();
    while (!fs::exists(output->existing_folder_)) {
      output->existing_folder_ = output->existing_folder_.parent_path();
    }
    // Missing folders are made only at the end, so that a failure leaves none behind.
    output->draft_ = output->existing_folder_ / Concat(".featurewell-draft-", getpid(), "-",
                                                       std::hex, arrow::internal::GetRandomSeed());
    output->draft_file_ = is_folder ? output->draft_ / file_in_folder : output->draft_;
    if (is_folder) fs::create_directory(output->draft_);
    return output;
  });
}

AtomicOutput::~AtomicOutput() {
  // After an exchange, this is what was replaced.
  std::error_code ignored;
  fs::remove_all(draft_, ignored);
}

Status AtomicOutput::Commit() {
  ARROW_RETURN_NOT_OK(Sync(draft_file_));
  if (draft_ != draft_file_) ARROW_RETURN_NOT_OK(Sync(draft_));
  std::error_code error;
  fs::create_directories(target_.parent_path(), error);
  if (error) return Status::IOError(error.message());
  ARROW_RETURN_NOT_OK(Rename());
  for (fs::path folder = target_; folder != existing_folder_;) {
    folder = folder.parent_path();
    ARROW_RETURN_NOT_OK(Sync(folder));
  }
  return Status::OK();
}

Status AtomicOutput::Rename() const {
  const bool is_folder = draft_ != draft_file_;
  if (is_folder || overwrite_) {
    // A plain rename replaces a file, but never a folder with something in it.
    if (RenameWith(draft_, target_, 0)) return Status::OK();
  } else {
    if (RenameWith(draft_, target_, RENAME_NOREPLACE)) return Status::OK();
    // NFS has no such flag, but a hard link also refuses to replace.
    if (errno == EINVAL && link(draft_.c_str(), target_.c_str()) == 0) return Status::OK();
  }
  if (errno != EEXIST && errno != ENOTEMPTY) return LastSystemError();
  if (!overwrite_) return AlreadyExists(target_);
  if (RenameWith(draft_, target_, RENAME_EXCHANGE)) return Status::OK();
  if (errno != EINVAL) return LastSystemError();
  return Status::IOError(
      "this file system cannot swap two folders in one step. Remove the old "
      "partition first");
}

}  // namespace featurewell
