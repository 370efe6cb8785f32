#include "online/row_codec.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "online/nested_values.h"
#include "runtime/array_builders.h"

namespace featurewell {
namespace {

using Column = RowCodec::Column;
using Form = RowCodec::Form;
using DataPtr = std::shared_ptr<arrow::ArrayData>;

Column ColumnOf(const TypePtr& type) {
  const arrow::DataType& storage = StorageOf(*type);
  const arrow::Type::type id = storage.id();
  if (id == arrow::Type::NA) return {type, Form::kNull};
  if (id == arrow::Type::BOOL) return {type, Form::kBool, 1};
  if (arrow::is_binary_like(id)) return {type, Form::kBytes};
  if (arrow::is_large_binary_like(id)) return {type, Form::kLargeBytes};
  if (!arrow::is_fixed_width(id)) return {type, Form::kNested};
  const auto width = static_cast<size_t>(storage.byte_width());
  const bool is_integer = arrow::is_primitive(id) && !arrow::is_floating(id);
  return {type, is_integer && (width == 4 || width == 8) ? Form::kInteger : Form::kFixed, width};
}

/// Calls `body` with the width as a constant where it is a usual one, so that copies are inlined.
void WithWidth(size_t width, const auto& body) {
  if (width == 8) return body(std::integral_constant<size_t, 8>());
  if (width == 4) return body(std::integral_constant<size_t, 4>());
  body(width);
}

/// The values of a column that has no fixed width. A null is empty.
EncodedValues BytesOf(const Column& column, const arrow::ArraySpan& array) {
  const auto rows = static_cast<size_t>(array.length);
  EncodedValues bytes{std::vector<std::string_view>(rows)};
  const auto cut = [&](const char* data, const auto* offsets) {
    for (size_t row = 0; row < rows; ++row) {
      bytes.values[row] = {data + offsets[row], data + offsets[row + 1]};
    }
  };
  if (column.form == Form::kBytes) cut(array.GetValues<char>(2, 0), array.GetValues<int32_t>(1));
  if (column.form == Form::kLargeBytes) {
    cut(array.GetValues<char>(2, 0), array.GetValues<int64_t>(1));
  }
  if (column.form != Form::kNested) return bytes;
  const auto all = std::make_shared<std::string>();
  std::vector<size_t> offsets(rows + 1);
  for (int64_t row = 0; row < array.length; ++row) {
    if (array.IsValid(row)) AppendNested(array, row, *all);
    offsets[static_cast<size_t>(row) + 1] = all->size();
  }
  cut(all->data(), offsets.data());
  bytes.memory = all;
  return bytes;
}

class ColumnWriter {
 public:
  ColumnWriter(std::vector<char*> bitmaps, size_t bitmap_bytes)
      : bitmaps_(std::move(bitmaps)), cursors_(bitmaps_) {
    for (char*& cursor : cursors_) cursor = std::fill_n(cursor, bitmap_bytes, 0);
  }

  const std::vector<char*>& ends() const { return cursors_; }

  void Write(size_t index, const Column& column, const arrow::ArraySpan& array,
             const EncodedValues& bytes) {
    const auto each = [&](const auto& write) { ForEach(index, array, write); };
    const auto varints = [&](const auto* values) {
      each([=](size_t row, char* out) { return WriteVarint(out, ZigZag(values[row])); });
    };
    if (column.form == Form::kInteger) {
      return column.width == 8 ? varints(array.GetValues<int64_t>(1))
                               : varints(array.GetValues<int32_t>(1));
    }
    if (column.form == Form::kBool) {
      return each([&](size_t row, char* out) {
        const uint64_t bit = static_cast<uint64_t>(array.offset) + row;
        *out = arrow::bit_util::GetBit(array.buffers[1].data, bit) ? 1 : 0;
        return out + 1;
      });
    }
    if (column.form == Form::kFixed) {
      return WithWidth(column.width, [&](auto width) {
        const char* values = array.GetValues<char>(1, array.offset * static_cast<int64_t>(width));
        each([=](size_t row, char* out) {
          return static_cast<char*>(std::memcpy(out, values + (row * width), width)) + width;
        });
      });
    }
    each([&](size_t row, char* out) {
      return std::ranges::copy(bytes.values[row], WriteVarint(out, bytes.values[row].size())).out;
    });
  }

 private:
  void ForEach(size_t index, const arrow::ArraySpan& array, const auto& write) {
    const bool has_nulls = array.GetNullCount() > 0;
    char** cursors = cursors_.data();
    for (size_t row = 0, rows = cursors_.size(); row < rows; ++row) {
      if (has_nulls && array.IsNull(static_cast<int64_t>(row))) {
        arrow::bit_util::SetBit(reinterpret_cast<uint8_t*>(bitmaps_[row]),
                                static_cast<int64_t>(index));
      } else {
        cursors[row] = write(row, cursors[row]);
      }
    }
  }

  std::vector<char*> bitmaps_;
  std::vector<char*> cursors_;
};

/// Takes one column after another off the front of every row.
class ColumnReader {
 public:
  ColumnReader(std::span<const std::string_view> rows, std::string_view all_null, size_t bytes)
      : arena_(FlatArray<uint64_t>(bytes / sizeof(uint64_t)).buffer()), rows_(rows.size()) {
    for (size_t row = 0; row < rows.size(); ++row) {
      rows_[row].values = ByteReader(rows[row].empty() ? all_null : rows[row]);
      rows_[row].bitmap = rows_[row].values.Take(all_null.size()).begin();
    }
    for (size_t byte = 0; byte < all_null.size(); ++byte) {
      unsigned any = 0;
      for (const Row& row : rows_) any |= static_cast<uint8_t>(row.bitmap[byte]);
      null_anywhere_.push_back(static_cast<char>(any));
    }
  }

  /// What a column needs of the arena.
  static size_t RoomFor(const Column& column, size_t rows) {
    return (((rows * column.width) / sizeof(uint64_t)) + 1) * sizeof(uint64_t);
  }

  void Skip(size_t index, const Column& column) {
    if (column.form == Form::kInteger) {
      ForEach(index, [](size_t, ByteReader& in) { in.UnevenVarint(); }, [](size_t) {});
    } else if (column.width > 0) {
      ForEach(index, [&](size_t, ByteReader& in) { in.Take(column.width); }, [](size_t) {});
    } else {
      ForEach(index, [](size_t, ByteReader& in) { in.Sized(); }, [](size_t) {});
    }
  }

  Result<DataPtr> Read(size_t index, const Column& column) {
    const auto length = std::ssize(rows_);
    if (column.form == Form::kNull) return arrow::ArrayData::Make(column.type, length, {nullptr});
    arrow::BufferVector buffers(2);
    if (column.width > 0) {
      buffers[1] = ReadFixed(index, column);
    } else {
      std::vector<std::string_view> values(rows_.size());
      ForEach(index, [&](size_t row, ByteReader& in) { values[row] = in.Sized(); }, [](size_t) {});
      if (column.form == Form::kNested) return ReadNested(column.type, values);
      ARROW_RETURN_NOT_OK(column.form == Form::kBytes ? Join<int32_t>(values, buffers)
                                                      : Join<int64_t>(values, buffers));
    }
    if (nulls_ > 0) {
      buffers[0] = MakeBitmap(rows_.size(), [&](size_t row) { return !rows_[row].IsNull(index); });
    }
    return arrow::ArrayData::Make(column.type, length, std::move(buffers), nulls_);
  }

 private:
  struct Row {
    ByteReader values;
    const char* bitmap = nullptr;

    bool IsNull(size_t index) const {
      return arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(bitmap), index);
    }
  };

  void ForEach(size_t index, const auto& read, const auto& on_null) {
    int64_t nulls = 0;
    Row* rows = rows_.data();
    const bool has_nulls = Row{.bitmap = null_anywhere_.data()}.IsNull(index);
    for (size_t row = 0, count = rows_.size(); row < count; ++row) {
      if (has_nulls && rows[row].IsNull(index)) {
        ++nulls;
        on_null(row);
      } else {
        read(row, rows[row].values);
      }
    }
    nulls_ = nulls;
  }

  std::shared_ptr<arrow::Buffer> ReadFixed(size_t index, const Column& column) {
    const auto room = static_cast<int64_t>(RoomFor(column, rows_.size()));
    uint8_t* out = arena_->mutable_data() + used_;
    WithWidth(column.width, [&](auto width) {
      const auto zero = [=](size_t row) { std::memset(out + (row * width), 0, width); };
      const auto copy = [=](size_t row, ByteReader& in) {
        std::memcpy(out + (row * width), in.Take(width).begin(), width);
      };
      const auto widen = [=](size_t row, ByteReader& in) {
        const int64_t value = UnZigZag(in.UnevenVarint());
        std::memcpy(out + (row * width), &value, std::min<size_t>(width, sizeof(value)));
      };
      column.form == Form::kInteger ? ForEach(index, widen, zero) : ForEach(index, copy, zero);
    });
    if (column.form == Form::kBool) return PackBits({out, rows_.size()});
    return std::make_shared<arrow::Buffer>(arena_, std::exchange(used_, used_ + room), room);
  }

  template <typename Offset>
  static Status Join(const std::vector<std::string_view>& values, arrow::BufferVector& buffers) {
    const FlatArray<Offset> offsets(values.size() + 1);
    size_t size = 0;
    for (size_t row = 0; row < values.size(); ++row) {
      offsets[row] = static_cast<Offset>(std::exchange(size, size + values[row].size()));
    }
    if (size > std::numeric_limits<Offset>::max()) {
      return Error(ErrorKind::kData, "a column would take over 2 GB. Ask for fewer rows at once.");
    }
    offsets.back() = static_cast<Offset>(size);
    const FlatArray<uint8_t> bytes(size);
    for (size_t row = 0; row < values.size(); ++row) {
      CopyBytes(bytes.data() + offsets[row], reinterpret_cast<const uint8_t*>(values[row].data()),
                values[row].size());
    }
    buffers[1] = offsets.buffer();
    buffers.push_back(bytes.buffer());
    return Status::OK();
  }

  std::shared_ptr<arrow::Buffer> arena_;
  int64_t used_ = 0;
  std::vector<Row> rows_;
  std::string null_anywhere_;  ///< The rows' bitmaps, joined.
  int64_t nulls_ = 0;          ///< In the last column.
};

size_t WordsOf(Nanos time) { return time == -kForever ? 0 : FitsInt64(time) ? 1 : 2; }

}  // namespace

char* RowStamp::Write(char* out) const {
  *out++ = static_cast<char>(WordsOf(event_time) + (4 * WordsOf(created_time)));
  for (const Nanos time : {event_time, created_time}) {
    std::memcpy(out, &time, sizeof(time));
    out += WordsOf(time) * sizeof(int64_t);
  }
  return out;
}

SplitRows SplitStamps(std::span<const std::string_view> rows) {
  SplitRows split;
  for (const std::string_view row : rows) {
    ByteReader in(row);
    split.stamps.push_back(RowStamp::Read(in));
    split.values.push_back(in.rest());
  }
  return split;
}

RowCodec::RowCodec(const std::vector<TypePtr>& types) : all_null_((types.size() + 7) / 8, '\xFF') {
  std::ranges::transform(types, std::back_inserter(columns_), ColumnOf);
}

EncodedValues RowCodec::Encode(std::span<const RowStamp> stamps,
                               const arrow::ArrayVector& columns) const {
  const size_t rows = stamps.size();
  if (rows == 0) return {};
  std::vector<arrow::ArraySpan> arrays;
  std::vector<EncodedValues> bytes(columns.size());
  size_t room_for_any = RowStamp::kLongest + all_null_.size();
  std::vector<size_t> room(rows);
  for (size_t c = 0; c < columns.size(); ++c) {
    const Column& column = columns_[c];
    arrays.emplace_back(*columns[c]->data());
    room_for_any += column.form == Form::kFixed ? column.width : kLongestVarint;
    if (column.width > 0) continue;
    bytes[c] = BytesOf(column, arrays[c]);
    for (size_t row = 0; row < rows; ++row) room[row] += bytes[c].values[row].size();
  }
  const size_t total = std::reduce(room.begin(), room.end()) + (rows * room_for_any);
  const std::shared_ptr<char[]> memory = std::make_unique_for_overwrite<char[]>(total);
  EncodedValues encoded{std::vector<std::string_view>(rows), memory};
  std::vector<char*> bitmaps(rows);
  char* start = memory.get();
  for (size_t row = 0; row < rows; start += room_for_any + room[row++]) {
    encoded.values[row] = {start, 0};
    bitmaps[row] = stamps[row].Write(start);
  }
  ColumnWriter writer(std::move(bitmaps), all_null_.size());
  for (size_t c = 0; c < columns.size(); ++c) writer.Write(c, columns_[c], arrays[c], bytes[c]);
  for (size_t row = 0; row < rows; ++row) {
    encoded.values[row] = {encoded.values[row].begin(), writer.ends()[row]};
  }
  return encoded;
}

Result<arrow::ArrayVector> RowCodec::Decode(std::span<const std::string_view> rows,
                                            std::span<const size_t> wanted) const {
  size_t room = 0;
  size_t end = 0;
  for (const size_t c : wanted) {
    room += ColumnReader::RoomFor(columns_[c], rows.size());
    end = std::max(end, c + 1);
  }
  ColumnReader reader(rows, all_null_, room);
  arrow::ArrayVector arrays(wanted.size());
  for (size_t c = 0; c < end; ++c) {
    const auto place = std::ranges::find(wanted, c);
    if (place == wanted.end()) {
      reader.Skip(c, columns_[c]);
      continue;
    }
    ARROW_ASSIGN_OR_RAISE(const DataPtr data, reader.Read(c, columns_[c]));
    arrays[static_cast<size_t>(place - wanted.begin())] = arrow::MakeArray(data);
  }
  return arrays;
}

}  // namespace featurewell
