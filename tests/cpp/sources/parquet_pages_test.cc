#include "sources/parquet_pages.h"

#include <arrow/chunked_array.h>
#include <arrow/io/memory.h>
#include <arrow/json/from_string.h>
#include <gtest/gtest.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>

#include "model/conform.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

using parquet::Repetition;
using parquet::schema::GroupNode;

/// [[1, 2, 3], null, [], [null, null, null, 4], [5]] with a page for every two slots, so that lists
/// run on from page to page, as old writers let them.
std::shared_ptr<arrow::Buffer> WriteListsAcrossPages() {
  const auto element = parquet::schema::Int32("element", Repetition::OPTIONAL);
  const auto lists = GroupNode::Make("v", Repetition::OPTIONAL,
                                     {GroupNode::Make("list", Repetition::REPEATED, {element})},
                                     parquet::LogicalType::List());
  const auto root =
      std::static_pointer_cast<GroupNode>(GroupNode::Make("schema", Repetition::REQUIRED, {lists}));
  parquet::WriterProperties::Builder properties;
  properties.data_page_version(parquet::ParquetDataPageVersion::V1)
      ->disable_write_page_index()
      ->disable_dictionary()
      ->data_pagesize(0)
      ->write_batch_size(2);
  const std::vector<int16_t> repetitions{0, 1, 1, 0, 0, 0, 1, 1, 1, 0};
  const std::vector<int16_t> definitions{3, 3, 3, 0, 1, 2, 2, 2, 3, 3};
  const std::vector<int32_t> values{1, 2, 3, 4, 5};

  const auto output = arrow::io::BufferOutputStream::Create().ValueOrDie();
  const auto file = parquet::ParquetFileWriter::Open(output, root, properties.build());
  auto* column = static_cast<parquet::Int32Writer*>(file->AppendRowGroup()->NextColumn());
  column->WriteBatch(std::ssize(repetitions), definitions.data(), repetitions.data(),
                     values.data());
  file->Close();
  return output->Finish().ValueOrDie();
}

TEST(ReadPages, EverySelectionOfListsThatSpanPagesIsRight) {
  const auto file = parquet::ParquetFileReader::Open(
      std::make_shared<arrow::io::BufferReader>(WriteListsAcrossPages()));
  const auto first_page = file->RowGroup(0)->GetColumnPageReader(0)->NextPage();
  ASSERT_EQ(static_cast<const parquet::DataPage&>(*first_page).num_values(), 2);
  parquet::arrow::SchemaManifest manifest;
  ASSERT_TRUE(parquet::arrow::SchemaManifest::Make(file->metadata()->schema(), nullptr,
                                                   parquet::ArrowReaderProperties(), &manifest)
                  .ok());
  const TypePtr type = arrow::list(arrow::int32());
  const ArrayPtr all =
      arrow::json::ArrayFromJSONString(type, "[[1, 2, 3], null, [], [null, null, null, 4], [5]]")
          .ValueOrDie();

  for (unsigned mask = 1; mask < 32; ++mask) {
    std::vector<uint32_t> rows;
    arrow::ArrayVector expected;
    for (uint32_t row = 0; row < 5; ++row) {
      if (((mask >> row) & 1U) == 0) continue;
      rows.push_back(row);
      expected.push_back(all->Slice(row, 1));
    }
    const auto stream =
        ReadPages(*file->RowGroup(0), manifest.schema_fields[0], rows, Lifetime::kBrief);
    arrow::ArrayVector pieces;

    ASSERT_TRUE(ForEachPiece(*stream, [&](const ArrayPtr& piece) {
                  pieces.push_back(Conform(piece, type).ValueOrDie());
                }).ok());

    EXPECT_TRUE(arrow::ChunkedArray(pieces, type).Equals(arrow::ChunkedArray(expected))) << mask;
  }
}

}  // namespace
}  // namespace featurewell
