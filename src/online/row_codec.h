#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/arrays.h"
#include "model/time.h"
#include "runtime/bytes.h"

namespace featurewell {

/// Decides which of a key's rows is the newest. A time that a row lacks is `-kForever`.
struct RowStamp {
  Nanos event_time = -kForever;
  Nanos created_time = -kForever;

  static constexpr size_t kLongest = 1 + (2 * sizeof(Nanos));

  /// Takes it off the front of a stored row, and leaves the row's values.
  static RowStamp Read(ByteReader& row) {
    const unsigned words = row.Fixed<uint8_t>();
    const Nanos event_time = ReadTime(row, words % 4);
    return {event_time, ReadTime(row, words / 4)};
  }
  static RowStamp Of(std::string_view row) {
    ByteReader in(row);
    return Read(in);
  }

  /// Returns the end of what it wrote.
  char* Write(char* out) const;

  friend std::strong_ordering operator<=>(const RowStamp&, const RowStamp&) = default;

 private:
  /// A first byte says how many words of 64 bits each time has.
  static Nanos ReadTime(ByteReader& in, unsigned words) {
    if (words == 1) return in.Fixed<int64_t>();
    return words == 0 ? -kForever : in.Fixed<Nanos>();
  }
};

/// Stored rows, taken apart.
struct SplitRows {
  std::vector<RowStamp> stamps;
  std::vector<std::string_view> values;
};
SplitRows SplitStamps(std::span<const std::string_view> rows);

/// Strings, and the memory that they point into.
struct EncodedValues {
  std::vector<std::string_view> values;
  std::shared_ptr<const void> memory;
};

/// The one form in which every store holds a row: its stamp, a bit for each column that is null,
/// and the other values in turn. Integers are varints; text and nested values follow their length.
/// Immutable; safe from many threads.
class RowCodec {
 public:
  RowCodec() = default;

  /// Each type must have `HasStoredForm`.
  explicit RowCodec(const std::vector<TypePtr>& types);

  /// `columns` have exactly the codec's types.
  EncodedValues Encode(std::span<const RowStamp> stamps, const arrow::ArrayVector& columns) const;

  /// The `wanted` columns, in that order, of rows without their stamps. An empty row gives nulls.
  /// Throws std::invalid_argument for a damaged one.
  Result<arrow::ArrayVector> Decode(std::span<const std::string_view> rows,
                                    std::span<const size_t> wanted) const;

  enum class Form : uint8_t { kNull, kBool, kInteger, kFixed, kBytes, kLargeBytes, kNested };
  struct Column {
    TypePtr type;
    Form form = Form::kNull;
    size_t width = 0;
  };

 private:
  std::vector<Column> columns_;
  std::string all_null_;  ///< The values of a row that has none.
};

}  // namespace featurewell
