#include "sources/formats.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/string.h>

#include "sources/text_blocks.h"

namespace featurewell {
namespace {

Result<Format> Recognise(const StoredFile& file, std::string_view declared) {
  if (!declared.empty()) {
    if (const auto format = FormatNamed(declared)) return *format;
    return Error(ErrorKind::kDefinition, "file_format is ", Quote(declared),
                 ". Use 'parquet', 'arrow', 'csv' or 'jsonl'.");
  }
  std::filesystem::path name = file.path;
  if (CompressionOf(name)) name = name.stem();
  if (const auto format = FormatNamed(name.extension().string())) return *format;
  for (const auto& [magic, format] : {std::pair(std::string_view("PAR1"), Format::kParquet),
                                      std::pair(kArrowFileMagic, Format::kArrow)}) {
    ARROW_ASSIGN_OR_RAISE(const bool matches, StartsWith(file, magic));
    if (matches) return format;
  }
  return Error(ErrorKind::kSourceUnreadable,
               "it is not named as Parquet, Arrow, CSV or JSON Lines. Rename it, set file_format, "
               "or leave it out with a glob such as '**/*.parquet'.");
}

}  // namespace

std::optional<Format> FormatNamed(std::string_view name) {
  constexpr std::array<std::pair<std::string_view, Format>, 12> kNames{{
      {"parquet", Format::kParquet},
      {"pq", Format::kParquet},
      {"parq", Format::kParquet},
      {"arrow", Format::kArrow},
      {"arrows", Format::kArrow},
      {"feather", Format::kArrow},
      {"ipc", Format::kArrow},
      {"csv", Format::kCsv},
      {"tsv", Format::kCsv},
      {"jsonl", Format::kJsonLines},
      {"ndjson", Format::kJsonLines},
      {"json", Format::kJsonLines},
  }};
  const std::string wanted =
      arrow::internal::AsciiToLower(name.substr(name.starts_with('.') ? 1 : 0));
  for (const auto& [known, format] : kNames) {
    if (known == wanted) return format;
  }
  return std::nullopt;
}

Result<bool> StartsWith(const StoredFile& file, std::string_view magic) {
  ARROW_ASSIGN_OR_RAISE(auto input, file.Open());
  ARROW_ASSIGN_OR_RAISE(auto start, input->Read(static_cast<int64_t>(magic.size())));
  return std::string_view(*start) == magic;
}

Result<DataFilePtr> OpenDataFile(const StoredFile& file, std::string_view declared_format,
                                 Staging& staging) {
  ARROW_ASSIGN_OR_RAISE(const Format format, Recognise(file, declared_format));
  if (format == Format::kParquet) return OpenParquet(file);
  if (format == Format::kArrow) return OpenArrow(file, staging);
  return format == Format::kCsv ? OpenCsv(file, staging) : OpenJsonLines(file, staging);
}

}  // namespace featurewell
