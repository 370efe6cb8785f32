#include "server/grpc_messages.h"

#include <algorithm>
#include <map>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "online/feast_values.h"

namespace featurewell::server {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using protozero::pbf_writer;

/// Calls `on_bytes(field, bytes)` and `on_flag(field, flag)`, and skips all else.
void ForEachField(std::string_view message, const auto& on_bytes, const auto& on_flag) {
  for (pbf_reader fields(message.begin(), message.size()); fields.next();) {
    const uint32_t field = fields.tag();
    if (fields.wire_type() == pbf_wire_type::varint) {
      on_flag(field, fields.get_uint64() != 0);
    } else if (fields.wire_type() == pbf_wire_type::length_delimited) {
      const protozero::data_view bytes = fields.get_view();
      on_bytes(field, std::string_view(bytes.data(), bytes.size()));
    } else {
      fields.skip();
    }
  }
}

void ForEachField(std::string_view message, const auto& on_bytes) {
  ForEachField(message, on_bytes, [](uint32_t /*field*/, bool /*flag*/) {});
}

std::pair<std::string_view, std::string_view> EntryOf(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  ForEachField(message, [&](uint32_t field, std::string_view bytes) {
    if (field <= 2) (field == 1 ? entry.first : entry.second) = bytes;
  });
  return entry;
}

/// Turns what the readers throw into a caller's mistake.
Status Reading(const auto& read) {
  Status outcome = Catching(read);
  if (outcome.ok() || KindOf(outcome)) return outcome;
  return Error(ErrorKind::kArgument, "The message is not the one that this method takes, or has ",
               "over 10 million values or 32 levels. Build it with Feast's protos, or split it.");
}

Status AddChecked(std::string_view name, std::span<const LooseValue> values, const DType* declared,
                  EntityRows& rows) {
  ARROW_RETURN_NOT_OK(AddColumn(name, values, declared, rows));
  return About("The column", name, ErrorKind::kData, rows.columns.back()->ValidateFull());
}

/// `matches` is null for a column that has no rows of its own.
std::string TimesOf(const Matches* matches, int64_t rows) {
  std::string times;
  std::string time;
  for (size_t row = 0; std::cmp_less(row, rows); ++row) {
    const Matches::Match match = matches != nullptr ? matches->At(row) : Matches::Match();
    time.clear();
    if (match.seconds != 0) pbf_writer(time).add_int64(1, match.seconds);
    if (match.nanos != 0) pbf_writer(time).add_int32(2, match.nanos);
    pbf_writer(times).add_bytes(3, time);
  }
  return times;
}

Status AppendValues(const arrow::ChunkedArray& column, const DType& dtype, std::string& out) {
  const FeastEncoder encoder(dtype, FeastEncoder::NullElements::kAsListOfValues);
  pbf_writer vector(out);
  std::string value;
  for (const ArrayPtr& piece : column.chunks()) {
    for (int64_t row = 0; row < piece->length(); ++row) {
      value.clear();
      ARROW_RETURN_NOT_OK(encoder.Append(*piece, row, value));
      vector.add_bytes(1, value);
    }
  }
  return Status::OK();
}

std::string MetadataOf(const OnlineResponse& response, bool with_versions) {
  std::string names;
  for (const auto& column : *response.columns) pbf_writer(names).add_string(1, column.name);
  std::string metadata;
  pbf_writer fields(metadata);
  fields.add_message(1, names);
  for (const auto& [view, number] :
       with_versions ? response.Versions() : decltype(response.Versions())()) {
    pbf_writer version(fields, 2);
    version.add_string(1, view);
    version.add_int64(2, number);
  }
  for (const auto& [column, fallback] : response.Fallbacks()) {
    pbf_writer entry(fields, 100);
    entry.add_string(1, column);
    entry.add_string(2, fallback);
  }
  return metadata;
}

}  // namespace

Result<GrpcRead> GrpcRead::Parse(std::string_view message, int64_t most_rows) {
  GrpcRead read;
  // A map has no order, and the answer's keys should.
  std::map<std::string_view, std::string_view> columns;
  const auto on_bytes = [&](uint32_t field, std::string_view bytes) {
    if (field == 1) read.choice.service = bytes;
    if (field == 3 || field == 5) {
      const auto [name, values] = EntryOf(bytes);
      columns[name] = values;
    }
    if (field != 2) return;
    ForEachField(bytes,
                 [&](uint32_t, std::string_view name) { read.choice.features.push_back(name); });
  };
  const auto on_flag = [&](uint32_t field, bool flag) {
    if (field == 4) read.choice.full_feature_names = flag;
    if (field == 6) read.wants_versions = flag;
  };
  ARROW_RETURN_NOT_OK(Reading([&]() -> Status {
    ForEachField(message, on_bytes, on_flag);
    std::vector<LooseValue> values;
    int64_t values_left = kMostValues;
    for (const auto& [name, repeated] : columns) {
      int64_t count = 0;
      ForEachField(repeated, [&](uint32_t, std::string_view) { ++count; });
      ARROW_RETURN_NOT_OK(CheckRows(count, most_rows));
      values.clear();
      ForEachField(repeated, [&](uint32_t, std::string_view one) {
        values.push_back(ParseFeastValue(one, values_left));
      });
      ARROW_RETURN_NOT_OK(AddChecked(name, values, nullptr, read.rows));
    }
    return Status::OK();
  }));
  return read;
}

Result<GrpcWrite> GrpcWrite::Parse(std::string_view message, bool is_push) {
  GrpcWrite write;
  std::string_view to;
  int64_t values_left = kMostValues;
  const auto on_bytes = [&](uint32_t field, std::string_view bytes) {
    if (field == 2) (is_push ? write.push.push_source : write.push.view) = bytes;
    if (field == 4 && is_push) to = bytes;
    if (field != 1 && field != (is_push ? 5 : 4)) return;
    const auto [name, value] = EntryOf(bytes);
    write.values.emplace_back(name,
                              field == 1 ? LooseValue{value} : ParseFeastValue(value, values_left));
  };
  ARROW_RETURN_NOT_OK(Reading([&] {
    ForEachField(message, on_bytes);
    return SetDestination(to, write.push);
  }));
  // So that a retry has the same content.
  std::ranges::sort(write.values, {}, &decltype(write.values)::value_type::first);
  if (!write.values.empty() && !(write.push.push_source + write.push.view).empty()) return write;
  return Error(ErrorKind::kArgument, "Give the name of the source or view, and a row's values.");
}

Result<EntityRows> GrpcWrite::Row(const DeclaredTypes& declared) const {
  EntityRows row;
  for (const auto& [name, value] : values) {
    const auto known = declared.find(name);
    ARROW_RETURN_NOT_OK(
        AddChecked(name, {&value, 1}, known == declared.end() ? nullptr : &known->second, row));
  }
  return row;
}

Result<std::string> GrpcAnswer(const OnlineResponse& response, bool with_versions) {
  constexpr size_t kUsualValue = 24;
  std::string out;
  out.reserve(response.size() * static_cast<size_t>(response.rows + 1) * kUsualValue);
  pbf_writer answer(out);
  answer.add_message(1, MetadataOf(response, with_versions));
  std::string vector;
  std::string times;
  for (size_t i = 0; i < response.size(); ++i) {
    const OnlineResponse::Column& column = response.column(i);
    vector.clear();
    ARROW_RETURN_NOT_OK(About("The feature", column.name, ErrorKind::kData,
                              AppendValues(*response.values(i), column.dtype, vector)));
    const std::vector<ValueStatus> statuses = response.Statuses(i);
    if (response.rows > 0) {
      pbf_writer(vector).add_bytes(2, reinterpret_cast<const char*>(statuses.data()),
                                   statuses.size());
    }
    if (i == 0 || column.step != response.column(i - 1).step) {
      times = TimesOf(column.step ? &response.matches[*column.step] : nullptr, response.rows);
    }
    answer.add_message(2, vector += times);
  }
  answer.add_bool(3, true);
  return out;
}

}  // namespace featurewell::server
