#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include <arrow/util/io_util.h>

#include "runtime/hash.h"
#include "runtime/process.h"
#include "stream/input.h"

namespace featurewell::stream {
namespace {

constexpr size_t kReadBytes = size_t{1} << 20U;
constexpr size_t kLongestLine = size_t{16} << 20U;

/// A file is one partition, whose offsets are the numbers of its lines from zero. It is known by
/// its path and its first line, so one that has been replaced is read from its start.
class LineInput final : public Input {
 public:
  LineInput(arrow::internal::FileDescriptor file, std::string name, bool is_repeatable,
            StreamArchive::Standing standing)
      : file_(std::move(file)),
        name_(std::move(name)),
        is_repeatable_(is_repeatable),
        standing_(std::move(standing)) {}

  Status Poll(Messages& into, std::chrono::milliseconds patience) override {
    pollfd waiting{.fd = file_.fd(), .events = POLLIN};
    for (auto wait = patience; !is_at_end_ && !into.is_full(); wait = {}) {
      if (poll(&waiting, 1, static_cast<int>(wait.count())) <= 0) break;
      ARROW_RETURN_NOT_OK(About("The file", name_, ErrorKind::kSourceUnreadable, ReadMore(into)));
    }
    return Status::OK();
  }

  std::vector<std::string> Partitions() const override {
    return partition_.empty() ? std::vector<std::string>() : std::vector{partition_};
  }
  bool is_at_end() const override { return is_at_end_; }

 private:
  Status ReadMore(Messages& into) {
    const size_t known = unread_.size();
    unread_.resize(known + kReadBytes);
    const ssize_t count = read(file_.fd(), &unread_[known], kReadBytes);
    unread_.resize(known + static_cast<size_t>(std::max<ssize_t>(count, 0)));
    if (count < 0 && errno == EINTR) return Status::OK();
    if (count < 0) return Status::IOError(arrow::internal::ErrnoMessage(errno), ".");
    std::string_view rest = unread_;
    for (size_t end = rest.find('\n', known); end != std::string_view::npos;
         end = rest.find('\n')) {
      ARROW_RETURN_NOT_OK(Take(rest.substr(0, end), into));
      rest.remove_prefix(end + 1);
    }
    // The start of a line that is too long is enough for its dead letter.
    unread_ = std::string(rest.substr(0, kLongestLine));
    if (count > 0) return Status::OK();
    if (!unread_.empty()) ARROW_RETURN_NOT_OK(Take(unread_, into));
    is_at_end_ = true;
    return lines_ < start_.next ? Changed() : Status::OK();
  }

  Status Take(std::string_view line, Messages& into) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (lines_ == 0) ARROW_RETURN_NOT_OK(Begin(line));
    const int64_t offset = lines_++;
    const bool is_blank = Trim(line).empty();
    if (lines_ == start_.next && start_.last_print != (is_blank ? 0 : PrintOf(line))) {
      return Changed();
    }
    if (offset < start_.next) return Status::OK();
    into.Add({into.IndexOf(partition_), is_blank, offset, offset, {}, line});
    return Status::OK();
  }

  Status Begin(std::string_view first_line) {
    for (const std::string_view mark : {"\xFF\xFE", "\xFE\xFF", "\x1F\x8B", "PAR1", "["}) {
      if (!first_line.starts_with(mark)) continue;
      return Status::Invalid("it is not JSON Lines. Save it as plain UTF-8, with one object on ",
                             "each line and no brackets around them.");
    }
    partition_ = Concat(name_, ":", ToHex(is_repeatable_ ? HashBytes(first_line) : RandomId()));
    start_ = standing_.Of(partition_);
    return Status::OK();
  }

  Status Changed() const {
    return Status::Invalid("its first ", FormatCount(start_.next), " lines were streamed before, ",
                           "and have changed since. Put the new events in a file of their own.");
  }

  arrow::internal::FileDescriptor file_;
  std::string name_;
  bool is_repeatable_;
  StreamArchive::Standing standing_;
  std::string partition_;
  Position start_;
  std::string unread_;
  int64_t lines_ = 0;
  bool is_at_end_ = false;
};

}  // namespace

Result<InputPtr> OpenLines(const std::string& path, const StreamArchive::Standing& standing) {
  namespace fs = std::filesystem;
  const bool is_stdin = path == "-";
  arrow::internal::FileDescriptor file(is_stdin ? dup(STDIN_FILENO)
                                                : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.fd() < 0) {
    return Error(ErrorKind::kSourceMissing, "Cannot read ", Quote(path), ": ",
                 arrow::internal::ErrnoMessage(errno), ". Check the path.");
  }
  const bool is_file = !is_stdin && fs::is_regular_file(path);
  const std::string name = is_file ? fs::canonical(path).string() : path;
  return std::make_unique<LineInput>(std::move(file), name, is_file, standing);
}

}  // namespace featurewell::stream
