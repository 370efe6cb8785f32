#include "sources/parquet_pages.h"

#include <algorithm>
#include <array>

#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>
#include <gtest/gtest.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>

#include "model/conform.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

// [[1, 2, 3], null, [], [null, null, null, 4], [5]]
constexpr std::array<char, 10> kRepetitions{0, 1, 1, 0, 0, 0, 1, 1, 1, 0};
constexpr std::array<char, 10> kDefinitions{3, 3, 3, 0, 1, 2, 2, 2, 3, 3};

/// Cuts those lists into pages of a fixed number of slots, wherever that falls, as old writers did.
/// Arrow's writer no longer does.
class RunOnPages : public parquet::PageReader {
 public:
  explicit RunOnPages(size_t page_slots) : page_slots_(page_slots) {}

  void set_max_page_header_size(uint32_t /*size*/) override {}

  std::shared_ptr<parquet::Page> NextPage() override {
    const size_t slots = std::min(page_slots_, kDefinitions.size() - next_slot_);
    if (slots == 0) return nullptr;
    std::string bytes;
    for (const auto& levels : {kRepetitions, kDefinitions}) {
      // The levels' size, then each level as a run of one.
      bytes += {static_cast<char>(2 * slots), 0, 0, 0};
      for (size_t i = 0; i < slots; ++i) bytes += {2, levels[next_slot_ + i]};
    }
    for (size_t i = 0; i < slots; ++i) {
      if (kDefinitions[next_slot_++] == 3) bytes += {next_value_++, 0, 0, 0};
    }
    return std::make_shared<parquet::DataPageV1>(arrow::Buffer::FromString(bytes), slots,
                                                 parquet::Encoding::PLAIN, parquet::Encoding::RLE,
                                                 parquet::Encoding::RLE, bytes.size());
  }

 private:
  size_t page_slots_;
  size_t next_slot_ = 0;
  char next_value_ = 1;
};

class RunOnRowGroup : public parquet::RowGroupReader::Contents {
 public:
  RunOnRowGroup(const parquet::FileMetaData& file, size_t page_slots)
      : metadata_(file.RowGroup(0)), page_slots_(page_slots) {}

  std::unique_ptr<parquet::PageReader> GetColumnPageReader(int /*column*/) override {
    return std::make_unique<RunOnPages>(page_slots_);
  }
  const parquet::RowGroupMetaData* metadata() const override { return metadata_.get(); }
  const parquet::ReaderProperties* properties() const override { return nullptr; }

 private:
  std::unique_ptr<parquet::RowGroupMetaData> metadata_;
  size_t page_slots_;
};

std::shared_ptr<parquet::FileMetaData> MetadataOf(const ArrayPtr& column) {
  const auto table =
      arrow::Table::Make(arrow::schema({arrow::field("v", column->type())}), {column});
  const auto output = arrow::io::BufferOutputStream::Create().ValueOrDie();
  EXPECT_TRUE(parquet::arrow::WriteTable(*table, arrow::default_memory_pool(), output).ok());
  return parquet::ReadMetaData(
      std::make_shared<arrow::io::BufferReader>(output->Finish().ValueOrDie()));
}

class ListsAcrossPages : public testing::TestWithParam<size_t> {};

TEST_P(ListsAcrossPages, EverySelectionOfRowsIsRight) {
  const TypePtr type = arrow::list(arrow::int32());
  const ArrayPtr all =
      arrow::json::ArrayFromJSONString(type, "[[1, 2, 3], null, [], [null, null, null, 4], [5]]")
          .ValueOrDie();

  const auto metadata = MetadataOf(all);
  parquet::arrow::SchemaManifest manifest;
  ASSERT_TRUE(parquet::arrow::SchemaManifest::Make(metadata->schema(), nullptr,
                                                   parquet::ArrowReaderProperties(), &manifest)
                  .ok());
  parquet::RowGroupReader row_group(std::make_unique<RunOnRowGroup>(*metadata, GetParam()));

  for (unsigned mask = 1; mask < 32; ++mask) {
    std::vector<uint32_t> rows;
    arrow::ArrayVector expected;
    for (uint32_t row = 0; row < 5; ++row) {
      if (((mask >> row) & 1U) == 0) continue;
      rows.push_back(row);
      expected.push_back(all->Slice(row, 1));
    }
    const auto stream = ReadPages(row_group, manifest.schema_fields[0], rows, Lifetime::kBrief);
    arrow::ArrayVector pieces;

    ASSERT_TRUE(ForEachPiece(*stream, [&](const ArrayPtr& piece) {
                  pieces.push_back(Conform(piece, type).ValueOrDie());
                }).ok());

    EXPECT_TRUE(arrow::ChunkedArray(pieces, type).Equals(arrow::ChunkedArray(expected))) << mask;
  }
}

INSTANTIATE_TEST_SUITE_P(SlotsPerPage, ListsAcrossPages, testing::Range<size_t>(1, 7));

}  // namespace
}  // namespace featurewell
