#include <memory>
#include <utility>
#include <vector>

#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_reader.h>
#include <parquet/statistics.h>

#include "runtime/scratch_pool.h"
#include "sources/column_streams.h"
#include "sources/formats.h"
#include "sources/parquet_pages.h"

namespace featurewell {
namespace {

using parquet::arrow::SchemaField;

parquet::ReaderProperties PageProperties() {
  parquet::ReaderProperties properties(ScratchPool());
  // Without this, each column chunk is read whole, and memory follows the size of a row group.
  properties.enable_buffered_stream();
  properties.set_buffer_size(parquet::kDefaultPageHeaderSize);
  properties.set_page_checksum_verification(true);
  return properties;
}

parquet::ArrowReaderProperties ArrowProperties(const parquet::FileMetaData& metadata) {
  parquet::ArrowReaderProperties properties;
  properties.set_pre_buffer(false);
  properties.set_arrow_extensions_enabled(true);
  // Spark has only microseconds, and its users mark open ends with years such as 9999.
  const auto& notes = metadata.key_value_metadata();
  if (notes && notes->Contains("org.apache.spark.version")) {
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
  }
  return properties;
}

void CollectLeaves(const SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const SchemaField& child : field.children) CollectLeaves(child, leaves);
}

/// Each row group is a part.
class ParquetFile : public DataFile {
 public:
  static Result<DataFilePtr> Open(const StoredFile& stored) {
    auto file = std::make_shared<ParquetFile>();
    file->stored_ = stored;
    ARROW_ASSIGN_OR_RAISE(auto input, stored.Open());
    file->metadata_ = parquet::ParquetFileReader::Open(input, PageProperties())->metadata();
    const parquet::FileMetaData& metadata = *file->metadata_;
    ARROW_RETURN_NOT_OK(
        parquet::arrow::SchemaManifest::Make(metadata.schema(), metadata.key_value_metadata(),
                                             ArrowProperties(metadata), &file->manifest_));
    arrow::FieldVector fields;
    for (const SchemaField& field : file->manifest_.schema_fields) {
      fields.push_back(field.field->RemoveMetadata());
    }
    file->schema_ = arrow::schema(std::move(fields));
    for (int group = 0; group < metadata.num_row_groups(); ++group) {
      file->part_rows_.push_back(metadata.RowGroup(group)->num_rows());
    }
    return file;
  }

  ArrayPtr Bounds(size_t part, int column) const override {
    return Catching([&] { return ReadBounds(static_cast<int>(part), FieldAt(column)); })
        .ValueOr(nullptr);
  }

  Result<ColumnStreams> Read(size_t part, std::span<const ColumnRequest> columns,
                             Rows rows) const override {
    const auto group = static_cast<int>(part);
    ARROW_ASSIGN_OR_RAISE(auto input, stored_.Open());
    const auto open = [&] {
      return parquet::ParquetFileReader::Open(input, PageProperties(), metadata_);
    };
    const auto row_group = open()->RowGroup(group);
    std::shared_ptr<parquet::arrow::FileReader> arrow_reader;
    ColumnStreams streams;
    for (const ColumnRequest& column : columns) {
      const SchemaField& field = FieldAt(column.index);
      auto stream =
          column.keep_dictionary ? nullptr : ReadPages(*row_group, field, rows, column.lifetime);
      if (!stream) {
        if (!arrow_reader) {
          ARROW_ASSIGN_OR_RAISE(
              arrow_reader, parquet::arrow::FileReader::Make(arrow::default_memory_pool(), open(),
                                                             ArrowProperties(*metadata_)));
        }
        ARROW_ASSIGN_OR_RAISE(auto all, ReadWithArrow(arrow_reader, group, field));
        stream = Select(std::move(all), rows);
      }
      streams.push_back(std::move(stream));
    }
    return streams;
  }

 private:
  const SchemaField& FieldAt(int column) const {
    return manifest_.schema_fields[static_cast<size_t>(column)];
  }

  static Result<std::unique_ptr<ColumnStream>> ReadWithArrow(
      const std::shared_ptr<parquet::arrow::FileReader>& reader, int group,
      const SchemaField& field) {
    std::vector<int> leaves;
    CollectLeaves(field, leaves);
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::RecordBatchReader> batches,
                          reader->GetRecordBatchReader({group}, leaves));
    return StreamFrom([reader, batches]() -> Result<ArrayPtr> {
      ARROW_ASSIGN_OR_RAISE(auto batch, batches->Next());
      if (!batch) return nullptr;
      ARROW_RETURN_NOT_OK(batch->ValidateFull());
      return batch->column(0);
    });
  }

  Result<ArrayPtr> ReadBounds(int group, const SchemaField& field) const {
    if (!field.is_leaf()) return nullptr;
    const auto statistics =
        metadata_->RowGroup(group)->ColumnChunk(field.column_index)->statistics();
    if (!statistics || !statistics->HasMinMax()) return nullptr;
    std::shared_ptr<arrow::Scalar> least;
    std::shared_ptr<arrow::Scalar> greatest;
    ARROW_RETURN_NOT_OK(parquet::arrow::StatisticsAsScalars(*statistics, &least, &greatest));
    ARROW_ASSIGN_OR_RAISE(auto builder, arrow::MakeBuilder(least->type, ScratchPool()));
    ARROW_RETURN_NOT_OK(builder->AppendScalars({least, greatest}));
    return builder->Finish();
  }

  StoredFile stored_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  parquet::arrow::SchemaManifest manifest_;
};

}  // namespace

Result<DataFilePtr> OpenParquet(const StoredFile& file) { return ParquetFile::Open(file); }

}  // namespace featurewell
