#include "sources/writer.h"

#include <algorithm>

#include <arrow/io/file.h>
#include <arrow/ipc/writer.h>
#include <arrow/table.h>
#include <arrow/util/uri.h>
#include <parquet/arrow/writer.h>

#include "model/conform.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

using SchemaPtr = std::shared_ptr<arrow::Schema>;
using OutputPtr = std::shared_ptr<arrow::io::OutputStream>;

constexpr int64_t kBatchRows = int64_t{64} * 1024;

class ParquetWriter : public arrow::ipc::RecordBatchWriter {
 public:
  static Result<std::shared_ptr<RecordBatchWriter>> Open(const OutputPtr& output,
                                                         const SchemaPtr& schema,
                                                         const Destination& destination,
                                                         int threads) {
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)->enable_page_checksum();
    // A row group is held in memory until it is full.
    properties.max_row_group_length(4 * kBatchRows);
    for (const auto& field : schema->fields()) {
      // Measurements seldom repeat, and hashing them to find that out is most of the cost.
      if (arrow::is_floating(field->type()->id())) properties.disable_dictionary(field->name());
    }
    for (const std::string& name : destination.varied_columns) properties.disable_dictionary(name);
    parquet::ArrowWriterProperties::Builder arrow_properties;
    arrow_properties.store_schema()->set_use_threads(threads > 1);
    auto writer = std::make_shared<ParquetWriter>();
    ARROW_ASSIGN_OR_RAISE(writer->file_, parquet::arrow::FileWriter::Open(
                                             *schema, arrow::default_memory_pool(), output,
                                             properties.build(), arrow_properties.build()));
    return writer;
  }

  Status WriteRecordBatch(const arrow::RecordBatch& batch) override {
    return file_->WriteRecordBatch(batch);
  }
  Status Close() override { return file_->Close(); }
  arrow::ipc::WriteStats stats() const override { return {}; }

 private:
  std::unique_ptr<parquet::arrow::FileWriter> file_;
};

Result<Format> FormatOf(const Destination& destination) {
  std::string name = destination.format;
  if (name.empty() && destination.partition.empty()) name = destination.path.extension();
  const auto format = name.empty() ? Format::kParquet : FormatNamed(name);
  if (format == Format::kParquet || format == Format::kArrow) return *format;
  return Error(ErrorKind::kArgument, "results are written as Parquet or Arrow, not as ",
               Quote(name), ". End the name in '.parquet' or '.arrow'.");
}

Result<std::unique_ptr<AtomicOutput>> Begin(const Destination& destination, Format format) {
  if (destination.partition.empty()) {
    return AtomicOutput::Begin(destination.path, destination.overwrite);
  }
  for (const auto& [name, value] : destination.partition) {
    if (name.empty() || name.starts_with('.') || value.empty()) {
      return Error(ErrorKind::kArgument, "the partition ", Quote(Concat(name, "=", value)),
                   " would not be read back. Give it a column's name and a value.");
    }
  }
  return AtomicOutput::Begin(FolderOf(destination), destination.overwrite,
                             format == Format::kParquet ? "part-0.parquet" : "part-0.arrow");
}

SchemaPtr StoredSchema(const arrow::Schema& schema, const Destination& destination, Format format) {
  arrow::FieldVector fields;
  for (const auto& field : schema.fields()) {
    const auto is_field = [&](const auto& folder) { return folder.first == field->name(); };
    if (std::ranges::any_of(destination.partition, is_field)) continue;
    // An Arrow file has one dictionary for a column, and each table brings its own.
    const bool is_dictionary = field->type()->id() == arrow::Type::DICTIONARY;
    fields.push_back(is_dictionary && format == Format::kArrow
                         ? field->WithType(PlainType(field->type()))
                         : field);
  }
  return arrow::schema(std::move(fields));
}

Status RequirePartitionValues(const arrow::RecordBatch& batch, const Destination& destination) {
  for (const auto& [name, value] : destination.partition) {
    const ArrayPtr column = batch.GetColumnByName(name);
    if (!column) continue;
    ARROW_ASSIGN_OR_RAISE(auto text, Conform(column, arrow::utf8()));
    const auto& cells = static_cast<const arrow::StringArray&>(*text);
    const auto other =
        std::find_if(cells.begin(), cells.end(), [&](auto cell) { return cell != value; });
    if (other != cells.end()) {
      return Error(ErrorKind::kData, "the column ", Quote(name), " holds ",
                   ShowValue(cells, other - cells.begin()), ", but the partition is ", Quote(value),
                   ". Write only that partition's labels, or rename the column.");
    }
  }
  return Status::OK();
}

Result<BatchPtr> AsStored(const arrow::RecordBatch& batch, const SchemaPtr& stored) {
  arrow::ArrayVector columns;
  for (const auto& field : stored->fields()) {
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          Conform(batch.GetColumnByName(field->name()), field->type()));
  }
  return arrow::RecordBatch::Make(stored, batch.num_rows(), std::move(columns));
}

}  // namespace

std::filesystem::path FolderOf(const Destination& destination) {
  std::filesystem::path folder = destination.path;
  for (const auto& [name, value] : destination.partition) {
    folder /= arrow::util::UriEscape(name) + "=" + arrow::util::UriEscape(value);
  }
  return folder;
}

Status TableWriter::InContext(const std::function<Status()>& step) const {
  return featurewell::InContext(Catching(step), ErrorKind::kOutput,
                                Concat("Cannot write ", Quote(destination_.path.string())));
}

Result<TableWriter> TableWriter::Open(Destination destination, const arrow::Schema& schema,
                                      Execution& execution) {
  TableWriter own;
  const Destination& to = own.destination_ = std::move(destination);
  own.execution_ = &execution;
  ARROW_RETURN_NOT_OK(own.InContext([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Format format, FormatOf(to));
    ARROW_ASSIGN_OR_RAISE(own.output_, Begin(to, format));
    ARROW_ASSIGN_OR_RAISE(own.file_, arrow::io::FileOutputStream::Open(own.output_->draft_file()));
    own.stored_ = StoredSchema(schema, to, format);
    return (format == Format::kParquet
                ? ParquetWriter::Open(own.file_, own.stored_, to, execution.threads())
                : arrow::ipc::MakeFileWriter(own.file_, own.stored_))
        .Value(&own.writer_);
  }));
  return own;
}

Status TableWriter::Write(const TablePtr& table) {
  execution_->BeginStage("Writing", table->num_rows());
  return InContext([&]() -> Status {
    arrow::TableBatchReader batches(table);
    batches.set_chunksize(kBatchRows);
    for (const auto& next_batch : batches) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr batch, next_batch);
      ARROW_RETURN_NOT_OK(RequirePartitionValues(*batch, destination_));
      ARROW_ASSIGN_OR_RAISE(batch, AsStored(*batch, stored_));
      ARROW_RETURN_NOT_OK(writer_->WriteRecordBatch(*batch));
      ARROW_RETURN_NOT_OK(execution_->Advance(batch->num_rows()));
    }
    return Status::OK();
  });
}

Status TableWriter::Commit() {
  return InContext([&] {
    ARROW_RETURN_NOT_OK(writer_->Close());
    ARROW_RETURN_NOT_OK(file_->Close());
    return output_->Commit();
  });
}

Status WriteTable(Destination destination, const TablePtr& table, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(auto writer,
                        TableWriter::Open(std::move(destination), *table->schema(), execution));
  ARROW_RETURN_NOT_OK(writer.Write(table));
  return writer.Commit();
}

Result<int64_t> WriteTables(const Destination& destination, const SchemaPtr& schema,
                            const TableSupplier& next, Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(auto writer, TableWriter::Open(destination, *schema, execution));
  int64_t rows = 0;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto table, next());
    if (!table) break;
    rows += table->num_rows();
    ARROW_RETURN_NOT_OK(writer.Write(table));
  }
  ARROW_RETURN_NOT_OK(writer.Commit());
  return rows;
}

}  // namespace featurewell
