#include <algorithm>
#include <charconv>
#include <cmath>
#include <iomanip>
#include <memory>
#include <set>

#include <arrow/io/memory.h>
#include <arrow/json/chunker.h>
#include <arrow/json/options.h>
#include <arrow/json/reader.h>
#include <arrow/table.h>

#include "sources/formats.h"
#include "sources/text_blocks.h"

namespace featurewell {
namespace {

namespace json = arrow::json;

/// Arrow turns strings that look like dates into timestamps, which loses a key such as "2026-01-15"
/// and depends on the block. This gives the type that keeps them strings; null if there are none.
TypePtr KeepingStrings(const TypePtr& guessed) {
  if (guessed->id() == arrow::Type::TIMESTAMP) return arrow::utf8();
  arrow::FieldVector children;
  for (const auto& child : guessed->fields()) {
    if (auto type = KeepingStrings(child->type())) children.push_back(child->WithType(type));
  }
  if (children.empty()) return nullptr;
  return guessed->id() == arrow::Type::LIST ? arrow::list(children[0]) : arrow::struct_(children);
}

Result<std::shared_ptr<arrow::Table>> Read(const BufferPtr& block, const TypePtr& strings) {
  json::ReadOptions read;
  read.use_threads = false;
  read.block_size = static_cast<int32_t>(block->size());
  json::ParseOptions parse;
  if (strings) parse.explicit_schema = arrow::schema(strings->fields());
  ARROW_ASSIGN_OR_RAISE(
      auto reader,
      json::TableReader::Make(arrow::default_memory_pool(),
                              std::make_shared<arrow::io::BufferReader>(block), read, parse));
  auto table = reader->Read();
  if (table.ok() || table.status().IsOutOfMemory()) return table;
  // Arrow counts rows from the start of the block, which would mislead.
  const std::string& reason = table.status().message();
  return Error(ErrorKind::kSourceUnreadable, reason.substr(0, reason.rfind(" in row ")),
               ". Each line must be one JSON object, with NaN and Infinity in quotes, and each "
               "field must keep one type.");
}

void CollectHugeFloats(const arrow::ArrayData& data, std::set<double>& found) {
  for (const auto& child : data.child_data) CollectHugeFloats(*child, found);
  if (data.type->id() != arrow::Type::DOUBLE) return;
  for (const double value :
       std::span(data.GetValues<double>(1), static_cast<size_t>(data.length))) {
    if (std::abs(value) >= 0x1p53) found.insert(std::abs(value));
  }
}

/// Arrow reads an integer as a float if it is beyond int64 or has floats for neighbours.
Status RefuseRoundedIntegers(const arrow::Table& table, std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  std::set<double> huge;
  for (const auto& column : table.columns()) {
    for (const auto& chunk : column->chunks()) CollectHugeFloats(*chunk->data(), huge);
  }
  for (size_t end = 0; !huge.empty();) {
    const size_t begin = text.find_first_of(kDigits, end);
    if (begin == std::string_view::npos) break;
    // The text ends in a newline, so there is always a character after the digits.
    end = text.find_first_not_of(kDigits, begin);
    const std::string_view digits = text.substr(begin, end - begin);
    double value = 0;
    std::from_chars(digits.begin(), digits.end(), value);
    const bool is_integer = text[begin - 1] != '.' &&
                            std::string_view(".eE\"").find(text[end]) == std::string_view::npos;
    if (is_integer && huge.contains(value) &&
        Concat(std::fixed, std::setprecision(0), value) != digits) {
      return Error(
          ErrorKind::kData, "the integer ", digits,
          " would be rounded, because it is beyond int64 "
          "or its field also holds floats. Write it as a string, and declare the field's type.");
    }
  }
  return Status::OK();
}

TypePtr StringsOf(const arrow::Table& table) {
  return KeepingStrings(arrow::struct_(table.schema()->fields()));
}

/// `known_strings` spares most blocks a second parse.
Result<std::shared_ptr<arrow::Table>> ParseBlock(const BufferPtr& block,
                                                 const TypePtr& known_strings) {
  ARROW_ASSIGN_OR_RAISE(auto table, Read(block, known_strings));
  if (!StringsOf(*table)) return table;
  if (known_strings) return ParseBlock(block, nullptr);
  return Read(block, StringsOf(*table));
}

}  // namespace

Result<DataFilePtr> OpenJsonLines(const StoredFile& file, Staging& staging) {
  constexpr size_t kSampleBytes = 4096;
  ARROW_ASSIGN_OR_RAISE(TextBlocks blocks, TextBlocks::Open(file));
  const std::string_view start = blocks.Peek();
  const size_t sample_end = start.find('\n', std::min(kSampleBytes, start.size() - 1));
  const size_t sample_size = sample_end == std::string_view::npos ? 0 : sample_end;
  ARROW_ASSIGN_OR_RAISE(
      const auto sample,
      Read(arrow::Buffer::FromString(Concat(start.substr(0, sample_size), "\n")), nullptr));
  const TypePtr strings = StringsOf(*sample);
  const auto parse = [&](const BufferPtr& block) -> Result<std::shared_ptr<arrow::Table>> {
    ARROW_ASSIGN_OR_RAISE(auto table, ParseBlock(block, strings));
    ARROW_RETURN_NOT_OK(RefuseRoundedIntegers(*table, std::string_view(*block)));
    return table;
  };
  ARROW_ASSIGN_OR_RAISE(auto batches, blocks.Stage(*json::MakeChunker({}), parse, staging));

  // Arrow moves the fields that it is told about to the front; this restores the file's order.
  arrow::FieldVector order;
  for (const auto& name : sample->ColumnNames()) order.push_back(arrow::field(name, arrow::null()));
  batches.insert(batches.begin(), {.schema = arrow::schema(order)});
  return FileOfBatches(std::move(batches), /*is_untyped=*/false);
}

}  // namespace featurewell
