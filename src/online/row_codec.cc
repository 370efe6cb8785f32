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

/// A few rows, from the front of which one column after another is taken. They are so few that they
/// stay in the nearest cache throughout.
class RowBlock {
 public:
  static constexpr size_t kRows = 96;

  void Load(std::span<const std::string_view> rows, std::string_view all_null) {
    rows_.resize(rows.size());
    for (size_t row = 0; row < rows.size(); ++row) {
      rows_[row].values = ByteReader(rows[row].empty() ? all_null : rows[row]);
      rows_[row].bitmap = rows_[row].values.Take(all_null.size()).begin();
    }
    null_anywhere_.resize(all_null.size());
    for (size_t byte = 0; byte < all_null.size(); ++byte) {
      unsigned any = 0;
      for (const Row& row : rows_) any |= static_cast<uint8_t>(row.bitmap[byte]);
      null_anywhere_[byte] = static_cast<char>(any);
    }
  }

  void ForEach(size_t column, const auto& read, const auto& on_null) {
    Row* rows = rows_.data();
    const bool has_nulls = IsSet(null_anywhere_.data(), column);
    for (size_t row = 0, count = rows_.size(); row < count; ++row) {
      if (has_nulls && IsSet(rows[row].bitmap, column)) {
        on_null(row);
      } else {
        read(row, rows[row].values);
      }
    }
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

 private:
  struct Row {
    ByteReader values;
    const char* bitmap = nullptr;
  };

  static bool IsSet(const char* bitmap, size_t bit) {
    return arrow::bit_util::GetBit(reinterpret_cast<const uint8_t*>(bitmap), bit);
  }

  std::vector<Row> rows_;
  std::string null_anywhere_;  ///< The rows' bitmaps, joined.
};

/// Makes the array of one column, a block of rows at a time.
class ColumnReader {
 public:
  /// `fixed` has `RoomFor` the column.
  ColumnReader(const Column& column, size_t rows, std::shared_ptr<arrow::Buffer> fixed)
      : column_(&column),
        rows_(rows),
        fixed_(std::move(fixed)),
        values_(column.width > 0 ? 0 : rows) {}

  static int64_t RoomFor(const Column& column, size_t rows) {
    return arrow::bit_util::RoundUpToMultipleOf8(static_cast<int64_t>(rows * column.width));
  }

  void Read(RowBlock& block, size_t index, size_t first) {
    if (column_->width == 0) {
      std::string_view* values = values_.data() + first;
      return block.ForEach(
          index, [=](size_t row, ByteReader& in) { values[row] = in.Sized(); },
          [=, this](size_t row) { SetNull(first + row); });
    }
    WithWidth(column_->width, [&](auto width) {
      uint8_t* out = fixed_->mutable_data() + (first * width);
      const auto zero = [=, this](size_t row) {
        std::memset(out + (row * width), 0, width);
        SetNull(first + row);
      };
      const auto copy = [=](size_t row, ByteReader& in) {
        std::memcpy(out + (row * width), in.Take(width).begin(), width);
      };
      const auto widen = [=](size_t row, ByteReader& in) {
        const int64_t value = UnZigZag(in.UnevenVarint());
        std::memcpy(out + (row * width), &value, std::min<size_t>(width, sizeof(value)));
      };
      column_->form == Form::kInteger ? block.ForEach(index, widen, zero)
                                      : block.ForEach(index, copy, zero);
    });
  }

  Result<DataPtr> Finish() && {
    const Form form = column_->form;
    const auto length = static_cast<int64_t>(rows_);
    if (form == Form::kNull) return arrow::ArrayData::Make(column_->type, length, {nullptr});
    if (form == Form::kNested) return ReadNested(column_->type, values_);
    arrow::BufferVector buffers(2);
    if (nulls_ > 0) buffers[0] = PackBits(is_valid_);
    buffers[1] = form == Form::kBool ? PackBits({fixed_->data(), rows_}) : std::move(fixed_);
    if (form == Form::kBytes) ARROW_RETURN_NOT_OK(Join<int32_t>(buffers));
    if (form == Form::kLargeBytes) ARROW_RETURN_NOT_OK(Join<int64_t>(buffers));
    return arrow::ArrayData::Make(column_->type, length, std::move(buffers), nulls_);
  }

 private:
  void SetNull(size_t row) {
    if (nulls_++ == 0) is_valid_.assign(rows_, 1);
    is_valid_[row] = 0;
  }

  template <typename Offset>
  Status Join(arrow::BufferVector& buffers) const {
    const FlatArray<Offset> offsets(rows_ + 1);
    size_t size = 0;
    for (size_t row = 0; row < rows_; ++row) {
      offsets[row] = static_cast<Offset>(std::exchange(size, size + values_[row].size()));
    }
    if (size > std::numeric_limits<Offset>::max()) {
      return Error(ErrorKind::kData, "a column would take over 2 GB. Ask for fewer rows at once.");
    }
    offsets.back() = static_cast<Offset>(size);
    const FlatArray<uint8_t> bytes(size);
    for (size_t row = 0; row < rows_; ++row) {
      CopyBytes(bytes.data() + offsets[row], reinterpret_cast<const uint8_t*>(values_[row].data()),
                values_[row].size());
    }
    buffers[1] = offsets.buffer();
    buffers.push_back(bytes.buffer());
    return Status::OK();
  }

  const Column* column_;
  size_t rows_;
  std::shared_ptr<arrow::Buffer> fixed_;
  std::vector<std::string_view> values_;  ///< If they have no fixed width.
  std::vector<uint8_t> is_valid_;         ///< Empty while none is null.
  int64_t nulls_ = 0;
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
    encoded.values[row] = {start, start};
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
  // One allocation for all columns of a fixed width, since a request may have only one row.
  int64_t room = 0;
  for (const size_t c : wanted) room += ColumnReader::RoomFor(columns_[c], rows.size());
  const auto arena = FlatArray<uint8_t>(static_cast<size_t>(room)).buffer();
  std::vector<ColumnReader> readers;
  readers.reserve(wanted.size());
  std::vector<ColumnReader*> of_columns(wanted.empty() ? 0 : std::ranges::max(wanted) + 1);
  for (const size_t c : wanted) {
    const int64_t own = ColumnReader::RoomFor(columns_[c], rows.size());
    of_columns[c] = &readers.emplace_back(columns_[c], rows.size(),
                                          arrow::SliceMutableBuffer(arena, room -= own, own));
  }
  RowBlock block;
  for (size_t first = 0; first < rows.size(); first += RowBlock::kRows) {
    block.Load(rows.subspan(first, std::min(RowBlock::kRows, rows.size() - first)), all_null_);
    for (size_t c = 0; c < of_columns.size(); ++c) {
      of_columns[c] == nullptr ? block.Skip(c, columns_[c]) : of_columns[c]->Read(block, c, first);
    }
  }
  arrow::ArrayVector arrays;
  arrays.reserve(readers.size());
  for (ColumnReader& reader : readers) {
    ARROW_ASSIGN_OR_RAISE(const DataPtr data, std::move(reader).Finish());
    arrays.push_back(arrow::MakeArray(data));
  }
  return arrays;
}

}  // namespace featurewell
