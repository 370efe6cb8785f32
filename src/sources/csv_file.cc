#include <algorithm>
#include <string>
#include <vector>

#include <arrow/csv/chunker.h>
#include <arrow/csv/parser.h>
#include <arrow/csv/reader.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/string.h>
#include <arrow/util/utf8.h>

#include "sources/formats.h"
#include "sources/text_blocks.h"

namespace featurewell {
namespace {

namespace csv = arrow::csv;

/// The first line, without what it has in quotes.
std::string BareHeader(std::string_view text) {
  std::string unquoted;
  bool is_quoted = false;
  for (const char c : text.substr(0, text.find_first_of("\r\n"))) {
    is_quoted = is_quoted != (c == '"');
    if (!is_quoted) unquoted += c;
  }
  return unquoted;
}

/// Whichever of the usual separators the header has most of.
char DelimiterOf(std::string_view header) {
  return std::ranges::max(std::string_view(",;\t|"), {},
                          [&](char delimiter) { return std::ranges::count(header, delimiter); });
}

/// Whether the header has a space after every separator, as the rows then do.
bool IsSpaced(std::string_view header, char delimiter) {
  const auto names = arrow::internal::SplitString(header, delimiter);
  return names.size() > 1 && std::all_of(names.begin() + 1, names.end(), [](std::string_view name) {
           return name.starts_with(' ');
         });
}

Result<std::vector<std::string>> ReadHeader(TextBlocks& blocks, const csv::ParseOptions& options) {
  csv::BlockParser parser(options, /*num_cols=*/-1, /*first_row=*/1, /*max_num_rows=*/1);
  uint32_t header_bytes = 0;
  ARROW_RETURN_NOT_OK(parser.Parse(blocks.Peek(), &header_bytes));
  if (parser.num_rows() == 0 || !arrow::util::ValidateUTF8(blocks.Peek().substr(0, header_bytes))) {
    return Error(ErrorKind::kSourceUnreadable,
                 "its first row must name the columns, in under 1 MiB of UTF-8 text.");
  }
  blocks.Skip(header_bytes);
  std::vector<std::string> names;
  ARROW_RETURN_NOT_OK(parser.VisitLastRow([&](const uint8_t* data, uint32_t size, auto&&...) {
    const std::string_view name = Trim({reinterpret_cast<const char*>(data), size});
    // pandas leaves its index without a name.
    names.push_back(name.empty() ? Concat("__unnamed_", names.size() + 1) : std::string(name));
    return Status::OK();
  }));
  return names;
}

/// Every column is read as text. Types are settled later, over the whole column, not a block of it.
Result<std::shared_ptr<arrow::Table>> ParseBlock(const BufferPtr& block,
                                                 const std::vector<std::string>& names,
                                                 csv::ParseOptions parse) {
  csv::ReadOptions read;
  read.use_threads = false;
  read.block_size = static_cast<int32_t>(block->size());
  read.column_names = names;
  csv::ConvertOptions convert;
  convert.default_column_type = arrow::utf8();
  convert.null_values = {""};
  convert.strings_can_be_null = true;
  convert.quoted_strings_can_be_null = false;
  Status bad_row;
  parse.invalid_row_handler = [&](const csv::InvalidRow& row) {
    if (Trim(row.text).empty()) return csv::InvalidRowResult::Skip;
    bad_row = Error(ErrorKind::kSourceUnreadable, "the row ", Quote(row.text), " has ",
                    row.actual_columns, " values, but the first row names ", row.expected_columns,
                    " columns. The header must come first, and a value with ",
                    Quote({&parse.delimiter, 1}), " in it needs quotes.");
    return csv::InvalidRowResult::Error;
  };
  ARROW_ASSIGN_OR_RAISE(
      auto reader, csv::TableReader::Make(arrow::io::default_io_context(),
                                          std::make_shared<arrow::io::BufferReader>(block), read,
                                          parse, convert));
  auto table = reader->Read();
  ARROW_RETURN_NOT_OK(bad_row);
  return table;
}

}  // namespace

Result<DataFilePtr> OpenCsv(const StoredFile& file, Staging& staging) {
  ARROW_ASSIGN_OR_RAISE(TextBlocks blocks, TextBlocks::Open(file));
  const size_t start = blocks.Peek().find_first_not_of(" \r\n");
  if (start == std::string_view::npos) return FileOfBatches({}, /*is_untyped=*/true);
  blocks.Skip(start);

  csv::ParseOptions options;
  const std::string header = BareHeader(blocks.Peek());
  options.delimiter = DelimiterOf(header);
  if (IsSpaced(header, options.delimiter)) {
    options.delimiter_string = {options.delimiter, ' '};
  }
  options.newlines_in_values = true;
  arrow::util::InitializeUTF8();
  ARROW_ASSIGN_OR_RAISE(const auto names, ReadHeader(blocks, options));
  const auto parse = [&](const BufferPtr& block) { return ParseBlock(block, names, options); };
  ARROW_ASSIGN_OR_RAISE(auto batches, blocks.Stage(*csv::MakeChunker(options), parse, staging));
  if (batches.empty()) {
    // A header alone still says which columns there are.
    ARROW_ASSIGN_OR_RAISE(auto no_rows, parse(arrow::Buffer::FromString("\n")));
    batches.push_back({.schema = no_rows->schema()});
  }
  return FileOfBatches(std::move(batches), /*is_untyped=*/true);
}

}  // namespace featurewell
