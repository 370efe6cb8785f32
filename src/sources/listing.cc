#include "sources/listing.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <span>

#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/util/io_util.h>
#include <arrow/util/uri.h>

#include "runtime/scratch_pool.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

StoredFile::Version VersionOf(const struct stat& status) {
  return {status.st_ino, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

bool IsHidden(std::string_view name) {
  return name.starts_with('.') || (name.starts_with('_') && name.find('=') == std::string::npos);
}

/// Adds the files at or below `at` that match the remaining steps of a glob.
void Collect(const fs::path& at, std::span<const std::string> steps, std::set<std::string>& found) {
  if (!fs::is_directory(at)) {
    if (steps.empty() || (steps.size() == 1 && steps[0] == "**")) found.insert(at);
    return;
  }
  const bool any_depth = steps.empty() || steps[0] == "**";
  if (any_depth && !steps.empty()) Collect(at, steps.subspan(1), found);
  for (const fs::path& entry : fs::directory_iterator(at)) {
    const std::string name = entry.filename();
    if (any_depth) {
      if (!IsHidden(name)) Collect(entry, steps, found);
    } else if (fnmatch(steps[0].c_str(), name.c_str(), 0) == 0 &&
               (!IsHidden(name) || IsHidden(steps[0]))) {
      Collect(entry, steps.subspan(1), found);
    }
  }
}

Result<StoredFile> Describe(const std::string& path, const fs::path& root) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    return Error(ErrorKind::kSourceUnreadable, "Cannot read ", Quote(path), ": ",
                 arrow::internal::ErrnoMessage(errno), ".");
  }
  if (!S_ISREG(status.st_mode)) {
    return Error(ErrorKind::kSourceUnreadable, Quote(path),
                 " is a pipe or a device, which can be read only once. Save it to a file.");
  }
  StoredFile file{.path = path, .version = VersionOf(status)};
  for (const std::string folder : fs::path(path).lexically_relative(root).parent_path()) {
    const size_t equals = folder.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    const std::string value = arrow::util::UriUnescape(folder.substr(equals + 1));
    file.partition[arrow::util::UriUnescape(folder.substr(0, equals))] =
        value == kHiveNull ? std::nullopt : std::optional(value);
  }
  return file;
}

Result<std::vector<StoredFile>> List(const fs::path& path) {
  // What exists is taken literally, whatever characters are in its name.
  fs::path root;
  std::vector<std::string> steps;
  for (const auto& step : path) {
    if (steps.empty() && fs::exists(root / step)) {
      root /= step;
    } else if (!step.empty()) {
      steps.push_back(step);
    }
  }
  std::set<std::string> paths;
  Collect(root, steps, paths);
  if (paths.empty()) {
    return Error(ErrorKind::kSourceMissing,
                 steps.empty() ? "There are no data files in " : "No file or folder matches ",
                 Quote(path.string()), ". Check the path, and that the data has been written.");
  }
  std::vector<StoredFile> files;
  for (const std::string& found : paths) {
    ARROW_ASSIGN_OR_RAISE(auto file, Describe(found, root));
    files.push_back(std::move(file));
  }
  return files;
}

}  // namespace

Result<std::shared_ptr<arrow::io::RandomAccessFile>> StoredFile::Open() const {
  if (content) return std::make_shared<arrow::io::BufferReader>(content);
  ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path, ScratchPool()));
  struct stat status{};
  if (fstat(file->file_descriptor(), &status) != 0 || VersionOf(status) != version) {
    return Error(ErrorKind::kSourceUnreadable,
                 "it has changed since the job was created. Create the job again.");
  }
  return file;
}

Result<std::vector<StoredFile>> ListFiles(const fs::path& path) {
  try {
    return List(fs::absolute(path));
  } catch (const fs::filesystem_error& error) {
    return Error(ErrorKind::kSourceUnreadable, "Cannot list ", Quote(error.path1().string()), ": ",
                 error.code().message(), ".");
  }
}

}  // namespace featurewell
