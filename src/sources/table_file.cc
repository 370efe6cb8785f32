#include <algorithm>
#include <utility>

#include <arrow/table.h>

#include "sources/column_streams.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

class TableFile : public DataFile {
 public:
  explicit TableFile(std::shared_ptr<arrow::Table> table) : table_(std::move(table)) {
    schema_ = table_->schema();
    for (int64_t left = table_->num_rows(); left > 0; left -= kPartRows) {
      part_rows_.push_back(std::min(left, kPartRows));
    }
  }

  Result<ColumnStreams> Read(size_t part, std::span<const ColumnRequest> columns,
                             Rows rows) const override {
    ColumnStreams streams;
    for (const ColumnRequest& column : columns) {
      const auto slice =
          table_->column(column.index)->Slice(static_cast<int64_t>(part) * kPartRows, kPartRows);
      streams.push_back(Select(slice->chunks(), rows));
    }
    return streams;
  }

 private:
  static constexpr int64_t kPartRows = int64_t{256} * 1024;

  std::shared_ptr<arrow::Table> table_;
};

}  // namespace

DataFilePtr OpenTable(std::shared_ptr<arrow::Table> table) {
  return std::make_shared<TableFile>(std::move(table));
}

}  // namespace featurewell
