#include "sources/staging.h"

#include <algorithm>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include "sources/column_streams.h"
#include "sources/schema_union.h"

namespace featurewell {
namespace {

constexpr int64_t kMostBytesInMemory = 128U << 20U;

class StagedFile : public DataFile {
 public:
  StagedFile(std::vector<StagedBatch> batches, std::shared_ptr<arrow::Schema> schema,
             bool is_untyped)
      : batches_(std::move(batches)), is_untyped_(is_untyped) {
    schema_ = std::move(schema);
    for (const StagedBatch& batch : batches_) part_rows_.push_back(batch.rows);
  }

  bool is_untyped() const override { return is_untyped_; }

  Result<ColumnStreams> Read(size_t part, std::span<const ColumnRequest> columns,
                             Rows rows) const override {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, batches_[part].load());
    ColumnStreams streams;
    for (const ColumnRequest& column : columns) {
      ArrayPtr values = batch->GetColumnByName(schema_->field(column.index)->name());
      if (!values) values = std::make_shared<arrow::NullArray>(batch->num_rows());
      streams.push_back(Select({values}, rows));
    }
    return streams;
  }

 private:
  std::vector<StagedBatch> batches_;
  bool is_untyped_;
};

}  // namespace

Staging::Staging(Execution& execution)
    : execution_(&execution),
      room_in_memory_(std::min(execution.memory_limit() / 8, kMostBytesInMemory)) {}

Result<StagedBatch> Staging::Keep(const BatchPtr& batch) {
  const int64_t bytes = arrow::util::TotalBufferSize(*batch);
  if (const std::scoped_lock lock(mutex_); bytes <= room_in_memory_) {
    room_in_memory_ -= bytes;
    return StagedBatch{batch->schema(), batch->num_rows(), [batch] { return batch; }};
  }
  return Spill(*batch);
}

Result<StagedBatch> Staging::Spill(const arrow::RecordBatch& batch) {
  const auto options = arrow::ipc::IpcWriteOptions::Defaults();
  ARROW_ASSIGN_OR_RAISE(auto message, arrow::ipc::SerializeRecordBatch(batch, options));
  ARROW_ASSIGN_OR_RAISE(const int64_t offset, spill_->Append(message->span_as<uint8_t>()));
  auto load = [file = spill_, offset, size = message->size(),
               schema = batch.schema()]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const std::shared_ptr<arrow::Buffer> bytes, arrow::AllocateBuffer(size));
    ARROW_RETURN_NOT_OK(file->Read(offset, bytes->mutable_span_as<uint8_t>()));
    arrow::io::BufferReader input(bytes);
    return arrow::ipc::ReadRecordBatch(schema, nullptr, arrow::ipc::IpcReadOptions::Defaults(),
                                       &input);
  };
  return StagedBatch{batch.schema(), batch.num_rows(), std::move(load)};
}

Result<DataFilePtr> FileOfBatches(std::vector<StagedBatch> batches, bool is_untyped) {
  SchemaUnion all;
  for (const StagedBatch& batch : batches) ARROW_RETURN_NOT_OK(all.Add(batch.schema->fields()));
  ARROW_RETURN_NOT_OK(all.RequireConsistent());
  return std::make_shared<StagedFile>(std::move(batches), arrow::schema(all.fields()), is_untyped);
}

}  // namespace featurewell
