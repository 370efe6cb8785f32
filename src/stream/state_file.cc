#include "stream/state_file.h"

#include <arrow/io/file.h>
#include <arrow/table.h>

#include "runtime/hash.h"
#include "sources/dataset.h"

namespace featurewell::stream {
namespace {

constexpr int kFormatVersion = 1;
const std::string kOnlyView = "view";

std::shared_ptr<arrow::Schema> RecordSchema() {
  return arrow::schema(
      {{"kind", arrow::uint8()}, {"key", arrow::large_binary()}, {"value", arrow::large_binary()}});
}

}  // namespace

Status StateFile::Writer::Begin(const std::filesystem::path& path, const Header& header,
                                Execution& execution) {
  ARROW_ASSIGN_OR_RAISE(
      file_, TableWriter::Open({.path = path, .overwrite = true}, *RecordSchema(), execution));
  Json json{{"format", kFormatVersion},
            {"taken_us", header.taken_us},
            {"manifest", Manifest{.views = {{kOnlyView, header.state}}}.Serialize()},
            {"archive", header.archive},
            {"marks", Json::object()}};
  for (const auto& [partition, mark] : header.marks) {
    json["marks"][partition] = {mark.next, mark.file};
  }
  ARROW_RETURN_NOT_OK(Add(Kind::kHeader, "", Dump(json)));
  return Flush();
}

Status StateFile::Writer::Add(Kind kind, std::string_view key, std::string_view value) {
  constexpr int64_t kBatchBytes = int64_t{1024} * 1024;
  ARROW_RETURN_NOT_OK(kinds_.Append(static_cast<uint8_t>(kind)) & keys_.Append(key) &
                      values_.Append(value));
  const int64_t bytes =
      keys_.value_data_length() + values_.value_data_length() + (16 * kinds_.length());
  return bytes < kBatchBytes ? Status::OK() : Flush();
}

Status StateFile::Writer::Flush() {
  arrow::ArrayVector columns(3);
  ARROW_RETURN_NOT_OK(kinds_.Finish(columns.data()) & keys_.Finish(&columns[1]) &
                      values_.Finish(&columns[2]));
  return file_.Write(arrow::Table::Make(RecordSchema(), columns));
}

Status StateFile::Writer::Commit() {
  ARROW_RETURN_NOT_OK(Flush());
  return file_.Commit();
}

Status StateFile::ReadHeader() {
  if (!reader_->schema()->Equals(*RecordSchema()) || reader_->num_record_batches() == 0) {
    return Status::Invalid("it is no snapshot");
  }
  return ReadBatch(0, [&](Kind /*kind*/, const Record& record) -> Status {
    const Json json = Json::parse(record.value);
    if (json.at("format") > kFormatVersion) {
      return Error(ErrorKind::kStore, "it has format version ", json["format"],
                   ", and this release reads up to ", kFormatVersion, ". Upgrade featurewell.");
    }
    ARROW_ASSIGN_OR_RAISE(Manifest manifest,
                          Manifest::Parse(json.at("manifest").get<std::string>()));
    header_ = {json.at("taken_us"), manifest.views[kOnlyView], json.at("archive")};
    for (const auto& [partition, mark] : json.at("marks").items()) {
      header_.marks[partition] = {mark.at(0), mark.at(1)};
    }
    return Status::OK();
  });
}

Result<std::optional<StateFile>> StateFile::Open(const std::filesystem::path& path) {
  if (!std::filesystem::exists(path)) return std::nullopt;
  StateFile file;
  const Status opened = Catching([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto input, arrow::io::ReadableFile::Open(path));
    ARROW_ASSIGN_OR_RAISE(file.reader_, arrow::ipc::RecordBatchFileReader::Open(input));
    return file.ReadHeader();
  });
  if (!opened.ok()) return Unreadable(opened, path.native());
  return file;
}

Status StateFile::ReadBatch(int index,
                            const std::function<Status(Kind, const Record&)>& visit) const {
  ARROW_ASSIGN_OR_RAISE(const auto batch, reader_->ReadRecordBatch(index));
  ARROW_RETURN_NOT_OK(batch->ValidateFull());
  const arrow::UInt8Array kinds(batch->column_data(0));
  const arrow::LargeBinaryArray keys(batch->column_data(1));
  const arrow::LargeBinaryArray values(batch->column_data(2));
  for (int64_t row = 0; row < batch->num_rows(); ++row) {
    const std::string_view key = keys.GetView(row);
    ARROW_RETURN_NOT_OK(
        visit(static_cast<Kind>(kinds.Value(row)), {HashBytes(key), 0, key, values.GetView(row)}));
  }
  return Status::OK();
}

Status StateFile::Read(const std::function<Status(Kind, const Record&)>& visit,
                       Execution& execution) const {
  for (int index = 1; index < reader_->num_record_batches(); ++index) {
    ARROW_RETURN_NOT_OK(ReadBatch(index, visit));
    ARROW_RETURN_NOT_OK(execution.Advance(0));
  }
  return Status::OK();
}

}  // namespace featurewell::stream
