#include "api/arrow_messages.h"

#include <numeric>
#include <unordered_map>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/memory_pool.h>
#include <arrow/table.h>
#include <arrow/util/byte_size.h>
#include <arrow/util/key_value_metadata.h>

#include "model/loose_value.h"

namespace featurewell {
namespace {

class StringSink final : public arrow::io::OutputStream {
 public:
  explicit StringSink(std::string& out) : out_(&out), start_(out.size()) {}

  using OutputStream::Write;
  Status Write(const void* bytes, int64_t count) override {
    out_->append(static_cast<const char*>(bytes), static_cast<size_t>(count));
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return static_cast<int64_t>(out_->size() - start_); }
  Status Close() override { return Status::OK(); }
  bool closed() const override { return false; }

 private:
  std::string* out_;
  size_t start_;
};

Status AppendStream(const arrow::RecordBatch& batch, std::string& out) {
  constexpr size_t kFraming = 256;
  out.reserve(out.size() + static_cast<size_t>(arrow::util::TotalBufferSize(batch)) +
              (kFraming * static_cast<size_t>(batch.num_columns() + 1)));
  StringSink sink(out);
  ARROW_ASSIGN_OR_RAISE(const auto writer, arrow::ipc::MakeStreamWriter(&sink, batch.schema()));
  ARROW_RETURN_NOT_OK(writer->WriteRecordBatch(batch));
  return writer->Close();
}

/// It allocates nothing, and so cannot decompress.
Result<TablePtr> ReadStream(arrow::io::InputStream& in) {
  static arrow::CappedMemoryPool nothing(arrow::system_memory_pool(), 0);
  const arrow::ipc::IpcReadOptions options{
      .max_recursion_depth = LooseValue::kDeepest,
      .memory_pool = &nothing,
      .use_threads = false,
      .ensure_alignment = arrow::ipc::Alignment::kDataTypeSpecificAlignment};
  ARROW_ASSIGN_OR_RAISE(const auto reader, arrow::ipc::RecordBatchStreamReader::Open(&in, options));
  auto table = reader->ToTable();
  return table.status().IsOutOfMemory() ? Status::Invalid("it is compressed or misaligned") : table;
}

/// Takes from `room` what each array would need if it shared nothing and had a bit for each value.
Status Charge(const arrow::ArrayData& data, int64_t& room) {
  if (!PlainType(data.type)->Equals(*data.type) || arrow::is_union(data.type->id()) ||
      arrow::is_list_view(data.type->id())) {
    return Status::Invalid("it has a column of ", *data.type);
  }
  int64_t bytes = 0;
  for (const auto& buffer : data.buffers) bytes += buffer ? buffer->size() : 0;
  room -= std::max(bytes, data.length / 8);
  if (room < 0) return Status::Invalid("it stands for far more values than it has");
  for (const auto& child : data.child_data) ARROW_RETURN_NOT_OK(Charge(*child, room));
  return Status::OK();
}

Status ReadColumns(std::string body, ArrowRequest& request) {
  constexpr int64_t kRoomForNulls = int64_t{1024} * 1024;
  const int64_t size = std::ssize(body);
  int64_t room = size + kRoomForNulls;
  arrow::io::BufferReader in(arrow::Buffer::FromString(std::move(body)));
  for (bool is_first = true; is_first || in.Tell().ValueOr(size) < size; is_first = false) {
    ARROW_ASSIGN_OR_RAISE(const TablePtr table, ReadStream(in));
    if (const auto& metadata = table->schema()->metadata(); is_first && metadata) {
      request.json = metadata->Get("request").ValueOr("");
    }
    if (is_first) request.columns.count = table->num_rows();
    for (int c = 0; c < table->num_columns(); ++c) {
      for (const ArrayPtr& piece : table->column(c)->chunks()) {
        ARROW_RETURN_NOT_OK(Charge(*piece->data(), room));
      }
      ARROW_RETURN_NOT_OK(table->column(c)->ValidateFull());
      ARROW_ASSIGN_OR_RAISE(request.columns.columns.emplace_back(), Joined(*table->column(c)));
      request.columns.names.push_back(table->field(c)->name());
    }
  }
  return request.columns.count < 0 ? Status::Invalid("its length is negative") : Status::OK();
}

template <typename Value>
ArrayPtr ArrayOf(const TypePtr& type, std::vector<Value> values) {
  const int64_t length = std::ssize(values);
  return arrow::MakeArray(arrow::ArrayData::Make(
      type, length, {nullptr, arrow::Buffer::FromVector(std::move(values))}, 0));
}

std::shared_ptr<const arrow::KeyValueMetadata> MarksOf(const OnlineResponse& response, size_t i) {
  std::unordered_map<std::string, std::string> marks;
  if (response.column(i).is_key) marks["key"] = "true";
  if (response.IsShared(i)) marks["shared"] = "true";
  if (!response.FallbackOf(i).empty()) marks["degraded"] = response.FallbackOf(i);
  return marks.empty() ? nullptr : arrow::key_value_metadata(marks);
}

}  // namespace

Result<std::string> EncodeRequest(const Json& request, const EntityRows& columns) {
  std::string body;
  size_t next = 0;
  do {
    const int64_t length =
        columns.columns.empty() ? columns.count : columns.columns[next]->length();
    arrow::FieldVector fields;
    arrow::ArrayVector arrays;
    for (; next < columns.columns.size() && columns.columns[next]->length() == length; ++next) {
      ARROW_ASSIGN_OR_RAISE(arrays.emplace_back(), Decode(columns.columns[next]));
      fields.push_back(arrow::field(columns.names[next], arrays.back()->type()));
    }
    const auto metadata =
        body.empty() ? arrow::key_value_metadata({"request"}, {Dump(request)}) : nullptr;
    ARROW_RETURN_NOT_OK(AppendStream(
        *arrow::RecordBatch::Make(arrow::schema(std::move(fields), metadata), length, arrays),
        body));
  } while (next < columns.columns.size());
  return body;
}

Result<ArrowRequest> DecodeRequest(std::string body) {
  ArrowRequest request;
  const Status outcome = Catching([&] { return ReadColumns(std::move(body), request); });
  if (outcome.ok()) return request;
  return Error(ErrorKind::kArgument,
               "The body cannot be read as an Arrow stream: ", outcome.message(),
               ". Send plain, uncompressed columns.");
}

Result<std::string> EncodeAnswer(const OnlineResponse& response, bool with_statuses) {
  arrow::FieldVector fields;
  arrow::ArrayVector arrays;
  const auto add = [&](std::string name, ArrayPtr values) {
    fields.push_back(arrow::field(std::move(name), values->type()));
    arrays.push_back(std::move(values));
  };
  for (size_t i = 0; i < response.size(); ++i) {
    const std::string& name = response.column(i).name;
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, Joined(*response.values(i)));
    fields.push_back(arrow::field(name, values->type(), true, MarksOf(response, i)));
    arrays.push_back(std::move(values));
    if (!with_statuses) continue;
    add(name + "__status", ArrayOf(arrow::uint8(), response.Statuses(i)));
    add(name + "__ts", ArrayOf(arrow::timestamp(TimeUnit::MICRO, "UTC"), response.EventMicros(i)));
  }
  std::string body;
  ARROW_RETURN_NOT_OK(AppendStream(
      *arrow::RecordBatch::Make(arrow::schema(std::move(fields)), response.rows, std::move(arrays)),
      body));
  return body;
}

Result<OnlineResponse> DecodeAnswer(std::string body) {
  arrow::io::BufferReader in(arrow::Buffer::FromString(std::move(body)));
  ARROW_ASSIGN_OR_RAISE(const TablePtr table, ReadStream(in));
  ARROW_RETURN_NOT_OK(table->Validate());
  const auto rows = static_cast<size_t>(table->num_rows());
  const auto in_order = std::make_shared<std::vector<uint32_t>>(rows);
  std::iota(in_order->begin(), in_order->end(), 0U);
  // Each column stands for a step, and needs the first of two given columns if it is shared.
  OnlineResponse response{.rows = table->num_rows(), .is_single = {true, false}};
  std::vector<OnlineResponse::Column> columns;
  for (int c = 0; c < table->num_columns(); c += 3) {
    if (c + 2 >= table->num_columns() || table->field(c + 1)->type()->id() != arrow::Type::UINT8 ||
        table->field(c + 2)->type()->id() != arrow::Type::TIMESTAMP) {
      return Status::Invalid("it has no statuses");
    }
    const auto mark = [marks = table->field(c)->metadata()](std::string_view name) {
      return marks ? marks->Get(name).ValueOr("") : "";
    };
    const size_t own = columns.size();
    columns.push_back({.name = table->field(c)->name(),
                       .values = own,
                       .before_default = own,
                       .step = own,
                       .needs = {mark("shared").empty() ? 1U : 0U},
                       .is_key = !mark("key").empty(),
                       .steps = {own}});
    response.arrays.push_back(table->column(c));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr statuses, Joined(*table->column(c + 1)));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times, Joined(*table->column(c + 2)));
    const auto* status = statuses->data()->GetValues<ValueStatus>(1);
    const auto* micros = times->data()->GetValues<int64_t>(1);
    std::vector<Matches::Match> matches(rows + 1);
    for (size_t row = 0; row < rows; ++row) {
      constexpr int64_t kMicros = kNanosPerSecond / kNanosPerMicro;
      const int64_t seconds = FloorDivide(micros[row], kMicros);
      matches[row] = {seconds,
                      static_cast<int32_t>((micros[row] % kMicros + kMicros) % kMicros * 1000),
                      status[row]};
    }
    response.matches.push_back({in_order, std::move(matches), mark("degraded")});
  }
  response.columns = std::make_shared<const decltype(columns)>(std::move(columns));
  return response;
}

}  // namespace featurewell
