#include "stream/decoder.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <ranges>
#include <utility>

#include <arrow/array/concatenate.h>
#include <arrow/compute/cast.h>
#include <arrow/table.h>

#include "model/loose_json.h"
#include "stream/bisect.h"

namespace featurewell::stream {
namespace {

using Use = Decoder::Column::Use;

/// Few enough that a piece's values stay in the processor's cache.
constexpr size_t kPieceMessages = 2048;
constexpr size_t kNoColumn = ~size_t{0};

TypePtr TimeType(TimeUnit unit) { return arrow::timestamp(unit, "UTC"); }

size_t BytesOf(std::span<const Message> messages) {
  size_t bytes = 0;
  for (const Message& message : messages) bytes += message.value.size();
  return bytes;
}

}  // namespace

/// Some of a batch's messages, decoded by one thread.
class Decoder::Piece {
 public:
  Piece(const Decoder& decoder, std::span<const Message> messages, int64_t first_row,
        Decoded& notes)
      : decoder_(&decoder),
        messages_(messages),
        first_row_(first_row),
        notes_(&notes),
        scratch_(messages.size(), BytesOf(messages)),
        values_(decoder.columns_.size() * messages.size()),
        last_given_(decoder.columns_.size(), -1) {}

  /// Gives some arrays for each column.
  Result<std::vector<arrow::ArrayVector>> Decode() {
    LooseValue root;
    for (int64_t row = 0; row < std::ssize(messages_); ++row) {
      const Status parsed =
          decoder_->parser_->Parse(messages_[static_cast<size_t>(row)].value, root, scratch_);
      if (KindOf(parsed) == ErrorKind::kServer) return parsed;
      if (parsed.ok()) {
        Spread(std::get<LooseValue::Entries>(root.is), row);
      } else {
        notes_->failures.emplace(first_row_ + row, parsed.message());
      }
    }
    std::vector<arrow::ArrayVector> arrays(decoder_->columns_.size());
    for (size_t column = 0; column < arrays.size(); ++column) {
      ARROW_RETURN_NOT_OK(Build(column, arrays[column]));
    }
    return arrays;
  }

 private:
  std::span<LooseValue> ValuesOf(size_t column) {
    return std::span(values_).subspan(column * messages_.size(), messages_.size());
  }

  /// Messages mostly have the same fields in the same order.
  size_t ColumnOf(std::string_view field, size_t place) {
    if (place == last_fields_.size()) last_fields_.emplace_back("", kNoColumn);
    auto& [name, column] = last_fields_[place];
    if (name != field) {
      const auto found =
          decoder_->column_of_field_.find(absl::string_view(field.data(), field.size()));
      name = field;
      column = found == decoder_->column_of_field_.end() ? kNoColumn : found->second;
    }
    return column;
  }

  void Spread(LooseValue::Entries& fields, int64_t row) {
    for (size_t place = 0; place < fields.size(); ++place) {
      const size_t column = ColumnOf(std::get<std::string_view>(fields[place].key.is), place);
      if (column == kNoColumn) continue;
      ValuesOf(column)[static_cast<size_t>(row)] = std::move(fields[place].item);
      last_given_[column] = row;
    }
    for (size_t column = 0; column < last_given_.size(); ++column) {
      if (last_given_[column] == row || decoder_->columns_[column].use != Use::kFeature) continue;
      std::string& names = notes_->incomplete[first_row_ + row];
      names += (names.empty() ? "" : ", ") + Quote(decoder_->columns_[column].name);
    }
  }

  Status Interpret(size_t column, std::span<LooseValue> values) {
    const Column& own = decoder_->columns_[column];
    const arrow::Type::type id = own.type->id();
    const bool is_plain =
        arrow::is_numeric(id) || id == arrow::Type::STRING || own.use == Use::kTime;
    const DType* dtype = own.use == Use::kTime ? nullptr : &decoder_->dtypes_[column];
    for (LooseValue& value : values) {
      const auto* real = value.As<double>();
      if (is_plain && (real == nullptr || !std::isnan(*real))) continue;
      ARROW_RETURN_NOT_OK(interpreter_.Interpret(value, dtype));
    }
    return Status::OK();
  }

  Status Build(size_t column, arrow::ArrayVector& arrays) {
    const Column& own = decoder_->columns_[column];
    const auto convert = [&](int64_t first, int64_t count) -> Status {
      const auto values =
          ValuesOf(column).subspan(static_cast<size_t>(first), static_cast<size_t>(count));
      if (decoder_->parser_->is_json()) ARROW_RETURN_NOT_OK(Interpret(column, values));
      ARROW_ASSIGN_OR_RAISE(ArrayPtr array, decoder_->Convert(column, values));
      arrays.push_back(std::move(array));
      return Status::OK();
    };
    const auto reject = [&](int64_t row, const Status& why) {
      const std::string reason = Concat("The field ", Quote(own.name), ": ", why.message());
      if (own.use == Use::kNone) {
        notes_->emptied.emplace(own.name, reason);
      } else {
        notes_->failures.emplace(first_row_ + row, reason);
      }
      return arrow::MakeArrayOfNull(own.type, 1).Value(&arrays.emplace_back());
    };
    return Bisect(0, std::ssize(messages_), convert, reject);
  }

  const Decoder* decoder_;
  std::span<const Message> messages_;
  int64_t first_row_;
  Decoded* notes_;
  MessageParser::Scratch scratch_;
  JsonInterpreter interpreter_;
  std::vector<LooseValue> values_;  ///< Column after column.
  std::vector<int64_t> last_given_;
  std::vector<std::pair<std::string, size_t>> last_fields_;
};

Result<Decoder> Decoder::Make(const Source& source, std::vector<Column> columns) {
  const Source& batch = source.batch_sources.front();
  Decoder decoder;
  ARROW_ASSIGN_OR_RAISE(decoder.parser_, MessageParser::Make(source));
  decoder.time_formats_.emplace_back(source.timestamp_format.empty() ? batch.timestamp_format
                                                                     : source.timestamp_format);
  decoder.time_formats_.emplace_back();
  auto& names = decoder.column_of_field_;
  for (size_t c = 0; c < columns.size(); ++c) {
    if (columns[c].use == Use::kTime) columns[c].type = TimeType(TimeUnit::NANO);
    decoder.dtypes_.push_back(InferDType(columns[c].type));
    names[columns[c].name] = c;
  }
  for (const auto& [own, of_batch] :
       {std::pair(source.timestamp_field, batch.timestamp_field),
        std::pair(source.created_timestamp_column, batch.created_timestamp_column)}) {
    if (own.empty() || !names.contains(of_batch)) continue;
    const size_t column = names.extract(of_batch).mapped();
    names[own] = column;
  }
  const auto mapped = names;
  for (const auto& [field, name] : batch.field_mapping) {
    if (mapped.contains(name)) names.emplace(field, mapped.at(name));
  }
  for (const auto& [field, name] : source.field_mapping) {
    if (mapped.contains(name)) names[field] = mapped.at(name);
  }
  decoder.columns_ = std::move(columns);
  return decoder;
}

Result<ArrayPtr> Decoder::Convert(size_t column, std::span<const LooseValue> values) const {
  const Column& own = columns_[column];
  if (own.use != Use::kTime) {
    ARROW_ASSIGN_OR_RAISE(ArrayPtr array, ToArray(values, own.type));
    // Nothing has checked yet that Avro's strings are UTF-8.
    if (!parser_->is_json()) ARROW_RETURN_NOT_OK(array->ValidateFull());
    return array;
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr given, ToArray(values));
  Status first_failure;
  for (const TimeFormat& format : time_formats_) {
    const Result<ArrayPtr> times = format.Read(given, TimeUnit::NANO);
    if (times.ok()) return (*times)->View(own.type);
    first_failure &= times.status();
  }
  return first_failure;
}

Result<Decoder::Decoded> Decoder::Decode(std::span<const Message> messages,
                                         Execution& execution) const {
  const size_t count = (messages.size() + kPieceMessages - 1) / kPieceMessages;
  std::vector<Decoded> notes(count);
  std::vector<std::vector<arrow::ArrayVector>> pieces(count);
  ARROW_RETURN_NOT_OK(execution.ParallelFor(count, [&](size_t i) {
    const size_t first = i * kPieceMessages;
    const auto own = messages.subspan(first, std::min(kPieceMessages, messages.size() - first));
    return Piece(*this, own, static_cast<int64_t>(first), notes[i]).Decode().Value(&pieces[i]);
  }));
  Decoded all;
  for (Decoded& own : notes) {
    all.failures.merge(own.failures);
    all.incomplete.merge(own.incomplete);
    all.emptied.merge(own.emptied);
  }
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (size_t c = 0; c < columns_.size(); ++c) {
    arrow::ArrayVector arrays;
    for (const auto& piece : pieces) arrays.insert(arrays.end(), piece[c].begin(), piece[c].end());
    ARROW_ASSIGN_OR_RAISE(ArrayPtr whole, arrays.empty() ? arrow::MakeEmptyArray(columns_[c].type)
                                                         : arrow::Concatenate(arrays));
    // A finer unit than it needs would become that of the whole history.
    if (columns_[c].use == Use::kTime) {
      whole = arrow::compute::Cast(*whole, TimeType(TimeUnit::MICRO)).ValueOr(whole);
    }
    fields.push_back(arrow::field(columns_[c].name, whole->type()));
    columns.push_back(std::move(whole));
  }
  all.rows = arrow::Table::Make(arrow::schema(std::move(fields)), columns, std::ssize(messages));
  return all;
}

}  // namespace featurewell::stream
