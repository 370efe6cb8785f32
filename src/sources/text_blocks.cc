#include "sources/text_blocks.h"

#include <algorithm>

#include <arrow/buffer.h>
#include <arrow/io/compressed.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>

namespace featurewell {
namespace {

constexpr int64_t kBlockBytes = 1U << 20U;
constexpr int64_t kLongestRowBytes = 64U << 20U;

}  // namespace

std::optional<arrow::Compression::type> CompressionOf(const std::filesystem::path& path) {
  const std::filesystem::path extension = path.extension();
  if (extension == ".gz") return arrow::Compression::GZIP;
  if (extension == ".bz2") return arrow::Compression::BZ2;
  if (extension == ".zst") return arrow::Compression::ZSTD;
  if (extension == ".lz4") return arrow::Compression::LZ4_FRAME;
  return std::nullopt;
}

Result<TextBlocks> TextBlocks::Open(const StoredFile& file) {
  TextBlocks blocks;
  ARROW_ASSIGN_OR_RAISE(blocks.file_, file.Open());
  blocks.input_ = blocks.file_;
  if (const auto compression = CompressionOf(file.path)) {
    ARROW_ASSIGN_OR_RAISE(blocks.codec_, arrow::util::Codec::Create(*compression));
    ARROW_ASSIGN_OR_RAISE(
        blocks.input_, arrow::io::CompressedInputStream::Make(blocks.codec_.get(), blocks.file_));
  }
  blocks.unread_ = arrow::Buffer::FromString("");
  ARROW_RETURN_NOT_OK(blocks.ReadMore());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (blocks.Peek().starts_with(kByteOrderMark)) blocks.Skip(kByteOrderMark.size());
  constexpr size_t kInspectedBytes = 8;
  if (blocks.Peek().substr(0, kInspectedBytes).find('\0') != std::string_view::npos) {
    return Error(ErrorKind::kSourceUnreadable, "it is not UTF-8 text. Save it as UTF-8.");
  }
  return blocks;
}

std::string_view TextBlocks::Peek() const { return std::string_view(*unread_); }

void TextBlocks::Skip(size_t bytes) {
  unread_ = arrow::SliceBuffer(unread_, static_cast<int64_t>(bytes));
}

Status TextBlocks::ReadMore() {
  // Doubling keeps the cost of a very long row linear.
  const int64_t wanted = std::max(kBlockBytes, unread_->size());
  ARROW_ASSIGN_OR_RAISE(BufferPtr more, input_->Read(wanted));
  at_end_ = more->size() < wanted;
  const BufferPtr last_line_end = arrow::Buffer::FromString(at_end_ ? "\n" : "");
  return arrow::ConcatenateBuffers({unread_, more, last_line_end}).Value(&unread_);
}

Result<BufferPtr> TextBlocks::NextBlock(arrow::Chunker& chunker) {
  while (true) {
    BufferPtr whole_rows;
    BufferPtr rest;
    ARROW_RETURN_NOT_OK(chunker.Process(unread_, &whole_rows, &rest));
    unread_ = rest;
    if (whole_rows->size() > 0) return whole_rows;
    if (at_end_ && rest->size() == 0) return nullptr;
    if (at_end_ || rest->size() > kLongestRowBytes) {
      return Error(ErrorKind::kSourceUnreadable, "the row that starts ",
                   Quote(Peek().substr(0, 60)), at_end_ ? " never ends" : " is over 64 MiB",
                   ". Look for an unclosed quote.");
    }
    ARROW_RETURN_NOT_OK(ReadMore());
  }
}

Result<std::vector<StagedBatch>> TextBlocks::Stage(arrow::Chunker& chunker, const Parse& parse,
                                                   Staging& staging) {
  Execution& execution = staging.execution();
  std::vector<StagedBatch> staged;
  std::mutex mutex;
  int64_t reported_bytes = 0;
  // Each thread cuts the next block and parses it, so cutting overlaps the others' parsing.
  const auto take_block = [&]() -> Result<std::pair<BufferPtr, size_t>> {
    const std::scoped_lock lock(mutex);
    ARROW_ASSIGN_OR_RAISE(BufferPtr block, NextBlock(chunker));
    ARROW_ASSIGN_OR_RAISE(const int64_t position, file_->Tell());
    ARROW_RETURN_NOT_OK(execution.Advance(position - std::exchange(reported_bytes, position)));
    if (block) staged.emplace_back();
    return std::pair(block, staged.size() - 1);
  };
  const auto work = [&]() -> Status {
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const auto next, take_block());
      if (!next.first) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(auto table, parse(next.first));
      ARROW_ASSIGN_OR_RAISE(auto batch, table->CombineChunksToBatch());
      ARROW_ASSIGN_OR_RAISE(auto kept, staging.Keep(batch));
      const std::scoped_lock lock(mutex);
      staged[next.second] = std::move(kept);
    }
  };
  const auto workers = static_cast<size_t>(at_end_ ? 1 : execution.threads());
  ARROW_RETURN_NOT_OK(execution.ParallelFor(workers, [&](size_t) {
    Status status = work();
    if (!status.ok()) {
      // Leaves the other threads nothing to read.
      const std::scoped_lock lock(mutex);
      Skip(Peek().size());
      at_end_ = true;
    }
    return status;
  }));
  return staged;
}

}  // namespace featurewell
