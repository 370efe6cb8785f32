#include "sources/dataset.h"

#include <algorithm>
#include <limits>
#include <utility>

#include <arrow/scalar.h>

#include "model/text_values.h"
#include "sources/column_streams.h"

namespace featurewell {
namespace {

/// Holds a stream to its promise, whatever a damaged file does.
class CheckedStream : public ColumnStream {
 public:
  CheckedStream(std::unique_ptr<ColumnStream> stream, int64_t rows, const std::string& file)
      : stream_(std::move(stream)), rows_left_(rows), file_(&file) {}

  Result<ArrayPtr> Next() override {
    auto piece = Catching([&] { return stream_->Next(); });
    if (!piece.ok()) return Unreadable(piece.status(), *file_);
    if (*piece) rows_left_ -= (*piece)->length();
    if (*piece ? rows_left_ < 0 : rows_left_ != 0) {
      return Unreadable(Status::Invalid("a column does not have the stated number of rows"),
                        *file_);
    }
    return piece;
  }

 private:
  std::unique_ptr<ColumnStream> stream_;
  int64_t rows_left_;
  const std::string* file_;
};

}  // namespace

Status Unreadable(const Status& reason, std::string_view file) {
  const bool needs_cure = !KindOf(reason) && !reason.IsOutOfMemory() && !reason.IsCancelled();
  const std::string message(Trim(ReasonOf(reason)));
  const Status explained =
      needs_cure ? Status::Invalid(message, message.ends_with('.') ? "" : ".",
                                   " Check that the file is readable, whole, and in the format "
                                   "that its name says (text must be UTF-8).")
                 : reason;
  return InContext(explained, ErrorKind::kSourceUnreadable, Concat("Cannot read ", Quote(file)));
}

Result<std::shared_ptr<Dataset>> Dataset::Make(std::string name, const std::vector<File>& files,
                                               const StringMap& field_mapping) {
  auto dataset = std::make_shared<Dataset>();
  dataset->name_ = std::move(name);
  ARROW_RETURN_NOT_OK(dataset->AddAll(files, field_mapping));
  return dataset;
}

std::shared_ptr<Dataset> Dataset::CopyColumns() const {
  auto copy = std::make_shared<Dataset>();
  copy->name_ = name_;
  copy->schema_ = schema_;
  copy->untyped_columns_ = untyped_columns_;
  copy->source_ = source_ ? source_ : shared_from_this();
  return copy;
}

Result<DatasetPtr> Dataset::With(const std::vector<File>& more) const {
  if (more.empty()) return shared_from_this();
  auto joined = CopyColumns();
  joined->version_ = version_;
  joined->files_ = files_;
  joined->parts_ = parts_;
  joined->rows_ = rows_;
  joined->has_live_rows_ = has_live_rows_;
  ARROW_RETURN_NOT_OK(joined->AddAll(more, {}));
  return joined;
}

Result<DatasetPtr> Dataset::WithOnly(const std::vector<File>& archived) const {
  return CopyColumns()->With(archived);
}

Status Dataset::AddAll(const std::vector<File>& files, const StringMap& field_mapping) {
  for (const File& file : files) {
    const Status added = Add(file, field_mapping);
    if (!added.ok()) return Unreadable(added, file.name);
  }
  return Status::OK();
}

std::vector<TypePtr> Dataset::ArchivedTypes(const std::string& column) const {
  std::vector<TypePtr> types;
  for (const MappedFile& mapped : files_) {
    if (mapped.file.origin == RowOrigin::kSource || !mapped.columns.contains(column)) continue;
    types.push_back(mapped.file.data->schema().field(mapped.columns.at(column))->type());
  }
  return types;
}

Status Dataset::Add(const File& file, const StringMap& field_mapping) {
  const auto mapped = [&](const std::string& name) {
    const auto found = field_mapping.find(name);
    return found == field_mapping.end() ? name : found->second;
  };
  version_ += Concat(file.name, " ", file.version, "\n");
  MappedFile& added = files_.emplace_back(MappedFile{.file = file});
  arrow::FieldVector fields;
  for (const auto& field : file.data->schema().fields()) {
    const std::string name = mapped(field->name());
    added.columns.emplace(name, static_cast<int>(fields.size()));
    // Bare text takes whichever type the other files give the column.
    fields.push_back(arrow::field(name, file.data->is_untyped() ? arrow::null() : field->type()));
    if (file.data->is_untyped()) untyped_columns_.insert(name);
  }
  for (const auto& [folder_name, value] : file.partition) {
    const std::string name = mapped(folder_name);
    if (added.columns.contains(name)) continue;
    const auto text = value ? arrow::StringScalar(*value) : arrow::StringScalar();
    ARROW_ASSIGN_OR_RAISE(added.partition[name], arrow::MakeArrayFromScalar(text, 1));
    fields.push_back(arrow::field(name, arrow::null()));
    untyped_columns_.insert(name);
  }
  const std::vector<int64_t>& part_rows = file.data->part_rows();
  for (size_t index = 0; index < part_rows.size(); ++index) {
    const int64_t rows = part_rows[index];
    if (rows < 0 || rows > std::numeric_limits<int32_t>::max()) {
      return Status::Invalid("a row group claims ", rows, " rows, and the limit is 2^31");
    }
    if (rows > 0) parts_.push_back({files_.size() - 1, index, rows_, rows});
    rows_ += rows;
  }
  has_live_rows_ = has_live_rows_ || file.origin == RowOrigin::kLive;
  std::erase_if(fields, [&](const auto& field) {
    return file.origin != RowOrigin::kSource && field->name() != kArrivedAt &&
           field->name() != kPushId;
  });
  return schema_.Add(fields, Quote(file.name));
}

std::vector<std::string> Dataset::ColumnNames() const {
  std::vector<std::string> names;
  for (const auto& field : schema_.fields()) names.push_back(field->name());
  return names;
}

Status Dataset::RequireEverywhere(const std::string& column) const {
  ARROW_RETURN_NOT_OK(Stored(column));
  for (const Part& part : parts_) {
    const MappedFile& mapped = files_[part.file];
    if (mapped.file.origin != RowOrigin::kSource || column == kArrivedAt) continue;
    if (!mapped.columns.contains(column) && !mapped.partition.contains(column)) {
      return Error(ErrorKind::kSchema, Quote(mapped.file.name), " lacks the column ", Quote(column),
                   ", which the other files have. Add it, or leave the file out.");
    }
  }
  return Status::OK();
}

Result<ColumnInfo> Dataset::Stored(const std::string& column) const {
  const auto field = schema_.Find(column);
  if (schema_.fields().empty()) {
    return Error(ErrorKind::kSchema, Quote(name_),
                 " is empty. Check that the data has been written.");
  }
  if (!field) {
    return Error(ErrorKind::kSchema, Quote(name_), " has no column ", Quote(column), ". ",
                 Suggest(column, ColumnNames()));
  }
  ARROW_RETURN_NOT_OK(schema_.ConflictOf(column));
  const bool is_untyped =
      field->type()->id() == arrow::Type::NA && untyped_columns_.contains(column);
  return ColumnInfo{is_untyped ? arrow::utf8() : field->type(), is_untyped};
}

Result<ColumnInfo> Dataset::Describe(const std::string& column, Execution& execution) const {
  ARROW_ASSIGN_OR_RAISE(ColumnInfo info, Stored(column));
  if (!info.is_untyped) return info;
  if (source_) return source_->Describe(column, execution);
  std::unique_lock lock(mutex_);
  if (!guessed_types_.contains(column)) {
    lock.unlock();
    ARROW_ASSIGN_OR_RAISE(auto type, GuessType(column, execution));
    lock.lock();
    guessed_types_[column] = type;
  }
  return guessed_types_[column];
}

Result<ColumnInfo> Dataset::GuessType(const std::string& column, Execution& execution) const {
  std::vector<TextTypeGuess> guesses(parts_.size());
  ARROW_RETURN_NOT_OK(execution.ParallelFor(parts_.size(), [&](size_t part) -> Status {
    if (const ArrayPtr only_value = Bounds(part, column)) {
      guesses[part].Observe(*only_value);
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(auto streams, Read(part, {{WantedColumn{column}}}, std::nullopt));
    return ForEachPiece(*streams[0], [&](const ArrayPtr& piece) {
      if (piece->type_id() == arrow::Type::STRING) guesses[part].Observe(*piece);
    });
  }));
  TextTypeGuess all;
  for (const TextTypeGuess& guess : guesses) all.Merge(guess);
  return ColumnInfo{all.type(), /*is_untyped=*/true, all.DisplayedNumber()};
}

ArrayPtr Dataset::Bounds(size_t part, const std::string& column) const {
  const MappedFile& file = files_[parts_[part].file];
  if (const auto found = file.partition.find(column); found != file.partition.end()) {
    return found->second;
  }
  const auto found = file.columns.find(column);
  return found == file.columns.end() ? nullptr
                                     : FileOf(part).data->Bounds(parts_[part].index, found->second);
}

Result<ColumnStreams> Dataset::Read(size_t part, std::span<const WantedColumn> columns,
                                    Rows rows) const {
  const MappedFile& file = files_[parts_[part].file];
  const std::string& name = file.file.name;
  std::vector<ColumnRequest> requests;
  for (const WantedColumn& column : columns) {
    if (const auto found = file.columns.find(column.name); found != file.columns.end()) {
      requests.push_back({found->second,
                          column.type && column.type->id() == arrow::Type::DICTIONARY,
                          column.lifetime});
    }
  }
  Result<ColumnStreams> stored = ColumnStreams();
  if (!requests.empty()) {
    stored = Catching([&] { return file.file.data->Read(parts_[part].index, requests, rows); });
    if (!stored.ok()) return Unreadable(stored.status(), name);
  }
  const int64_t count = rows ? static_cast<int64_t>(rows->size()) : parts_[part].rows;
  auto next_stored = stored->begin();
  ColumnStreams streams;
  for (const WantedColumn& column : columns) {
    if (file.columns.contains(column.name)) {
      streams.push_back(std::make_unique<CheckedStream>(std::move(*next_stored++), count, name));
    } else {
      const ArrayPtr value = Bounds(part, column.name);
      streams.push_back(Repeat(value ? value : std::make_shared<arrow::NullArray>(1), count));
    }
  }
  return streams;
}

std::string Dataset::Locate(size_t part, const std::string& column) const {
  return Concat("Column ", Quote(column), " of ", Quote(FileOf(part).name));
}

}  // namespace featurewell
