#include "online/feast_redis.h"

#include <murmurhash.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "model/conform.h"
#include "online/feast_values.h"

namespace featurewell {
namespace {

/// ARGV has the ttl, the count of fields and their names, and then each key's values. The first
/// field is a protobuf Timestamp, whose seconds are ten bytes long if they are negative.
constexpr std::string_view kWriteScript = R"(
local function time_of(bytes)
  local parts, at = {0, 0}, 1
  while at <= #bytes do
    local field, first, value, inverse, scale = bytes:byte(at) / 8, at, 0, 0, 1
    repeat
      at = at + 1
      local digit = bytes:byte(at) % 128
      if at - first < 10 then
        value, inverse, scale = value + digit * scale, inverse + (127 - digit) * scale, scale * 128
      end
    until bytes:byte(at) < 128
    parts[field], at = at - first == 10 and -inverse - 1 or value, at + 1
  end
  return parts[1], parts[2]
end
local ttl, count = tonumber(ARGV[1]), tonumber(ARGV[2])
for k, key in ipairs(KEYS) do
  local first, old = 2 + k * count, redis.call('HGET', key, ARGV[3])
  local seconds, nanos = time_of(ARGV[first + 1])
  local old_seconds, old_nanos = time_of(old or '')
  if not old or seconds > old_seconds or (seconds == old_seconds and nanos >= old_nanos) then
    for i = 1, count do redis.call('HSET', key, ARGV[2 + i], ARGV[first + i]) end
    if ttl > 0 then redis.call('EXPIRE', key, ttl) end
  end
end
return 0)";

enum class KeyType : uint8_t { kBytes = 1, kString, kInt32, kInt64, kTimestamp = 8 };

struct KeyPart {
  KeyType kind;
  ArrayPtr values;

  std::string_view At(int64_t row) const {
    if (kind < KeyType::kInt32) return static_cast<const arrow::BinaryArray&>(*values).GetView(row);
    const int width = values->type()->byte_width();
    return {values->data()->GetValues<char>(1, (values->offset() + row) * width),
            static_cast<size_t>(width)};
  }
};

Result<KeyPart> PartOf(const Field& key, const TypePtr& stored, ArrayPtr values) {
  auto [kind, type] = std::pair(KeyType::kInt64, arrow::int64());
  if (key.dtype.name == "Int32") std::tie(kind, type) = std::pair(KeyType::kInt32, arrow::int32());
  if (arrow::is_temporal(stored->id())) {
    std::tie(kind, type) =
        std::pair(KeyType::kTimestamp, arrow::timestamp(TimeUnit::SECOND, "UTC"));
  } else if (CommonKeyEncoding(stored, stored) == KeyEncoding::kBytes) {
    std::tie(kind, type) = CommonKeyEncoding(stored, arrow::utf8())
                               ? std::pair(KeyType::kString, arrow::utf8())
                               : std::pair(KeyType::kBytes, arrow::binary());
  }
  if (arrow::is_floating(values->type_id())) {
    ARROW_ASSIGN_OR_RAISE(values, EncodeKeys(values, KeyEncoding::kWord));
  }
  ARROW_ASSIGN_OR_RAISE(values,
                        About("The key", key.name, ErrorKind::kData, Conform(values, type)));
  return KeyPart{kind, std::move(values)};
}

void AppendCounted(std::string& out, KeyType kind, std::string_view bytes, bool has_length = true) {
  AppendFixed(out, static_cast<uint32_t>(kind));
  if (has_length) AppendFixed(out, static_cast<uint32_t>(bytes.size()));
  out += bytes;
}

/// The view's time, and then its features.
std::vector<std::string> FieldsOf(const Layout& layout) {
  std::vector<std::string> fields{"_ts:" + layout.view.name};
  for (const WantedColumn& feature : layout.features) {
    const std::string reference = layout.view.name + ":" + feature.name;
    uint32_t hash = 0;
    lmmh_x86_32(reference.data(), static_cast<unsigned>(reference.size()), 0, &hash);
    AppendFixed(fields.emplace_back(), hash);
  }
  return fields;
}

resp::Commands ForEachKey(std::string_view verb, const Layout& layout, const EntityKeys& keys) {
  const std::vector<std::string> fields = FieldsOf(layout);
  resp::Commands commands;
  for (size_t i = 0; i < keys.size(); ++i) {
    commands.Begin(2 + fields.size(), keys[i]);
    commands.Word(verb);
    commands.Word(keys[i]);
    for (const std::string& field : fields) commands.Word(field);
  }
  return commands;
}

std::string EncodeTime(Nanos time) {
  if (time == -kForever) time = 0;
  const auto seconds = static_cast<int64_t>(FloorDivideNanos(time, kNanosPerSecond));
  const auto nanos = static_cast<int32_t>(time - (Nanos{seconds} * kNanosPerSecond));
  std::string bytes;
  if (seconds != 0) protozero::pbf_writer(bytes).add_int64(1, seconds);
  if (nanos != 0) protozero::pbf_writer(bytes).add_int32(2, nanos);
  return bytes;
}

Nanos DecodeTime(std::string_view bytes) {
  Nanos time = 0;
  for (protozero::pbf_reader message(bytes.begin(), bytes.size()); message.next();) {
    const int64_t unit = message.tag() == 1 ? kNanosPerSecond : 1;
    time += Nanos{message.get_int64()} * unit;
  }
  return time;
}

}  // namespace

Result<EntityKeys> FeastRedis::EncodeKeys(const Layout& layout, const arrow::ArrayVector& columns,
                                          size_t rows) const {
  std::map<std::string, KeyPart> parts;
  for (size_t k = 0; k < columns.size(); ++k) {
    const Field& key = layout.view.keys[k];
    ARROW_ASSIGN_OR_RAISE(parts[key.name], PartOf(key, layout.key_types[k], columns[k]));
  }
  std::string names;
  if (key_version_ >= 3) {
    AppendFixed(names, static_cast<uint32_t>(std::max<size_t>(parts.size(), 1)));
  }
  for (const auto& [name, part] : parts) {
    AppendCounted(names, KeyType::kString, name, key_version_ >= 3);
  }
  if (parts.empty()) {
    AppendCounted(names, KeyType::kString, "__dummy_id", key_version_ >= 3);
    AppendCounted(names, KeyType::kString, "");
  }
  EntityKeys keys;
  for (int64_t row = 0; std::cmp_less(row, rows); ++row) {
    std::string key = names;
    bool is_null = false;
    for (const auto& [name, part] : parts) {
      is_null = is_null || part.values->IsNull(row);
      AppendCounted(key, part.kind, part.At(row));
    }
    keys.Add(key + project_, is_null);
  }
  return keys;
}

Result<EncodedValues> FeastRedis::Read(const Layout& layout, const EntityKeys& keys) const {
  ARROW_ASSIGN_OR_RAISE(const resp::Replies answer, redis_.Run(ForEachKey("HMGET", layout, keys)));
  const auto field = [&](size_t key, size_t place) {
    return answer.replies[key][1 + place].bytes();
  };
  std::vector<RowStamp> stamps(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    stamps[i].event_time = DecodeTime(field(i, 0).value_or(""));
  }
  arrow::ArrayVector columns;
  std::vector<std::string_view> values(keys.size());
  for (const WantedColumn& column : layout.row_columns) {
    for (size_t i = 0; i < keys.size(); ++i) {
      const bool is_feature = columns.size() < layout.features.size();
      values[i] = is_feature ? field(i, 1 + columns.size()).value_or("") : "";
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr decoded, About("feature", column.name, ErrorKind::kData,
                                                        DecodeFeastValues(values, column.type)));
    columns.push_back(decoded);
  }
  EncodedValues rows = layout.codec.Encode(stamps, columns);
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!field(i, 0)) rows.values[i] = {};
  }
  return rows;
}

Result<resp::Commands> FeastRedis::Writing(const Layout& layout,
                                           std::span<const std::string_view> keys,
                                           std::span<const std::string_view> rows) const {
  const SplitRows split = SplitStamps(rows);
  std::vector<size_t> all(layout.features.size());
  std::iota(all.begin(), all.end(), 0);
  ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector columns, layout.codec.Decode(split.values, all));
  const std::vector<std::string> fields = FieldsOf(layout);
  const size_t most = redis_.is_cluster() ? 1 : 128;
  resp::Commands commands;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (row % most == 0) {
      const auto own_keys = keys.subspan(row, std::min(most, rows.size() - row));
      commands.Begin(5 + own_keys.size() + ((1 + own_keys.size()) * fields.size()), keys[row]);
      commands.Word("EVAL");
      commands.Word(kWriteScript);
      commands.Word(std::to_string(own_keys.size()));
      for (const std::string_view key : own_keys) commands.Word(key);
      commands.Word(std::to_string(key_ttl_seconds_));
      commands.Word(std::to_string(fields.size()));
      for (const std::string& field : fields) commands.Word(field);
    }
    commands.Word(EncodeTime(split.stamps[row].event_time));
    for (size_t c = 0; c < columns.size(); ++c) {
      const Field& feature = *FindNamed(layout.view.features, layout.features[c].name);
      ARROW_ASSIGN_OR_RAISE(
          const std::string value,
          About("feature", feature.name, ErrorKind::kData,
                FeastEncoder(feature.dtype).Encode(*columns[c], static_cast<int64_t>(row))));
      commands.Word(value);
    }
  }
  return commands;
}

Status FeastRedis::Delete(const Layout& layout, const EntityKeys& keys) const {
  return Run(ForEachKey("HDEL", layout, keys));
}

Result<EntityKeys> EncodeKeysFor(const FeastRedis* feast, const Layout& layout,
                                 arrow::ArrayVector columns, size_t rows) {
  for (size_t k = 0; k < columns.size(); ++k) {
    ARROW_ASSIGN_OR_RAISE(columns[k],
                          AsKeyOf(columns[k], layout.key_types[k], layout.view.keys[k].name));
  }
  return feast != nullptr ? feast->EncodeKeys(layout, columns, rows)
                          : EntityKeys::Encode(columns, rows);
}

}  // namespace featurewell
