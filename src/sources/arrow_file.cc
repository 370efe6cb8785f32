#include <algorithm>
#include <utility>
#include <vector>

#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include "sources/column_streams.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

namespace ipc = arrow::ipc;

ipc::IpcReadOptions Including(std::vector<int> fields) {
  auto options = ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.included_fields = std::move(fields);
  return options;
}

/// A file with a footer, whose batches are read where they lie. Each part is a run of batches.
class ArrowFile : public DataFile {
 public:
  static Result<DataFilePtr> Open(const StoredFile& stored) {
    constexpr int64_t kPartRows = int64_t{64} * 1024;
    auto file = std::make_shared<ArrowFile>();
    file->stored_ = stored;
    ARROW_ASSIGN_OR_RAISE(auto input, stored.Open());
    ARROW_ASSIGN_OR_RAISE(auto whole, ipc::RecordBatchFileReader::Open(input));
    file->schema_ = whole->schema();
    // The footer has no row counts, so read the narrowest thing that has them.
    ARROW_ASSIGN_OR_RAISE(auto narrow, ipc::RecordBatchFileReader::Open(input, Including({0})));
    for (int i = 0; i < narrow->num_record_batches(); ++i) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, narrow->ReadRecordBatch(i));
      ARROW_RETURN_NOT_OK(batch->Validate());
      if (i == 0 || file->part_rows_.back() >= kPartRows) {
        file->part_rows_.push_back(0);
        file->first_batches_.push_back(i);
      }
      file->part_rows_.back() += batch->num_rows();
    }
    file->first_batches_.push_back(narrow->num_record_batches());
    return file;
  }

  Result<ColumnStreams> Read(size_t part, std::span<const ColumnRequest> columns,
                             Rows rows) const override {
    std::vector<int> fields;
    for (const ColumnRequest& column : columns) fields.push_back(column.index);
    ARROW_ASSIGN_OR_RAISE(auto input, stored_.Open());
    ARROW_ASSIGN_OR_RAISE(auto reader, ipc::RecordBatchFileReader::Open(input, Including(fields)));
    std::vector<arrow::ArrayVector> pieces(columns.size());
    for (int i = first_batches_[part]; i < first_batches_[part + 1]; ++i) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, reader->ReadRecordBatch(i));
      // The format is Arrow's own memory layout, so damage would otherwise be read as offsets.
      ARROW_RETURN_NOT_OK(batch->ValidateFull());
      for (size_t c = 0; c < columns.size(); ++c) {
        pieces[c].push_back(batch->GetColumnByName(schema_->field(fields[c])->name()));
      }
    }
    ColumnStreams streams;
    for (auto& column : pieces) streams.push_back(Select(std::move(column), rows));
    return streams;
  }

 private:
  StoredFile stored_;
  std::vector<int> first_batches_;
};

Result<StagedBatch> StageDecoded(const arrow::RecordBatch& batch, Staging& staging) {
  ARROW_RETURN_NOT_OK(batch.ValidateFull());
  arrow::FieldVector fields = batch.schema()->fields();
  arrow::ArrayVector columns = batch.columns();
  for (size_t c = 0; c < columns.size(); ++c) {
    ARROW_ASSIGN_OR_RAISE(columns[c], Decode(columns[c]));
    fields[c] = fields[c]->WithType(columns[c]->type());
  }
  return staging.Keep(arrow::RecordBatch::Make(arrow::schema(fields), batch.num_rows(), columns));
}

Result<DataFilePtr> StageStream(const StoredFile& stored, Staging& staging) {
  ARROW_ASSIGN_OR_RAISE(auto input, stored.Open());
  ARROW_ASSIGN_OR_RAISE(auto reader, ipc::RecordBatchStreamReader::Open(input, Including({})));
  std::vector<StagedBatch> batches;
  ARROW_ASSIGN_OR_RAISE(BatchPtr batch, arrow::RecordBatch::MakeEmpty(reader->schema()));
  while (batch) {
    ARROW_ASSIGN_OR_RAISE(batches.emplace_back(), StageDecoded(*batch, staging));
    ARROW_RETURN_NOT_OK(staging.execution().Advance(0));
    ARROW_ASSIGN_OR_RAISE(batch, reader->Next());
  }
  return FileOfBatches(std::move(batches), /*is_untyped=*/false);
}

}  // namespace

Result<DataFilePtr> OpenArrow(const StoredFile& file, Staging& staging) {
  ARROW_ASSIGN_OR_RAISE(const bool has_footer, StartsWith(file, kArrowFileMagic));
  return has_footer ? ArrowFile::Open(file) : StageStream(file, staging);
}

}  // namespace featurewell
