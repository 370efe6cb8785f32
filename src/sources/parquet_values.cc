#include "sources/parquet_values.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include <arrow/util/bit_util.h>
#include <parquet/encoding.h>
#include <parquet/exception.h>

#include "model/time.h"
#include "runtime/array_builders.h"
#include "runtime/scratch_pool.h"

namespace featurewell {
namespace {

using parquet::Encoding;

template <typename ValueAt>
ArrayPtr MakeStrings(const TypePtr& type, const ValuePicks& picks, const ValueAt& value_at) {
  const uint8_t* validity = picks.validity ? picks.validity->data() : nullptr;
  const FlatArray<int32_t> offsets(picks.length + 1, picks.lifetime);
  int64_t size = 0;
  offsets[0] = 0;
  for (size_t i = 0; i < picks.length; ++i) {
    const bool is_valid = validity == nullptr || arrow::bit_util::GetBit(validity, i);
    size += is_valid ? value_at(i).len : 0;
    offsets[i + 1] = static_cast<int32_t>(size);
  }
  if (size > std::numeric_limits<int32_t>::max()) {
    throw parquet::ParquetException("one page holds over 2 GiB of text; write smaller pages");
  }
  const FlatArray<uint8_t> bytes(static_cast<size_t>(size), picks.lifetime);
  for (size_t i = 0; i < picks.length; ++i) {
    CopyBytes(bytes.data() + offsets[i], value_at(i).ptr,
              static_cast<size_t>(offsets[i + 1] - offsets[i]));
  }
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, static_cast<int64_t>(picks.length),
                             {picks.validity, offsets.buffer(), bytes.buffer()}));
}

/// Arrow's own reader lets an INT96 time that is out of range wrap around.
int64_t TicksOf(const parquet::Int96& time, TimeUnit unit) {
  uint64_t nanos_of_day = 0;
  std::memcpy(&nanos_of_day, time.value.data(), sizeof(nanos_of_day));
  const int64_t days = int64_t{time.value[2]} - parquet::kJulianToUnixEpochDays;
  const Nanos instant = ToNanos(days * kSecondsPerDay, TimeUnit::SECOND) + nanos_of_day;
  const Nanos ticks = instant / NanosPerTick(unit);
  if (!FitsInt64(ticks)) {
    throw parquet::ParquetException("the INT96 time ", FormatInstant(instant),
                                    " is out of range; write timestamps as INT64");
  }
  return static_cast<int64_t>(ticks);
}

template <typename Physical>
class TypedPicker : public ValuePicker {
  using Value = Physical::c_type;
  static constexpr bool kIsBool = std::is_same_v<Value, bool>;
  static constexpr bool kIsBytes = std::is_same_v<Value, parquet::ByteArray>;

 public:
  TypedPicker(const parquet::ColumnDescriptor& column, TypePtr type)
      : column_(&column), type_(std::move(type)) {}

  void SetDictionary(const parquet::DictionaryPage& page) override {
    RequireIntact(!kIsBool && page.num_values() >= 0 && page.num_values() <= page.size());
    // The reader reuses the page's memory, and strings point into it.
    dictionary_bytes_.assign(page.data(), page.data() + page.size());
    dictionary_size_ = static_cast<uint32_t>(page.num_values());
    dictionary_ = Decoded({Encoding::PLAIN, dictionary_bytes_, page.num_values()},
                          page.num_values(), decoded_dictionary_);
  }

  ArrayPtr Pick(const EncodedValues& values, const ValuePicks& picks) override {
    const uint32_t* indices = picks.indices;
    const uint32_t base = picks.base;
    const int needed =
        static_cast<int>(indices != nullptr ? indices[picks.length - 1] - base + 1 : picks.length);
    const auto pick_from = [&](const auto& value_at) {
      if (indices == nullptr) return Build(picks, value_at);
      return Build(picks, [=](size_t i) { return value_at(indices[i] - base); });
    };
    if (values.encoding == Encoding::RLE_DICTIONARY ||
        values.encoding == Encoding::PLAIN_DICTIONARY) {
      const uint32_t* codes = DecodeCodes(values, needed);
      return pick_from(
          [codes, entries = dictionary_](size_t i) { return Load(entries, codes[i]); });
    }
    const uint8_t* decoded = Decoded(values, needed, decoded_values_);
    return pick_from([decoded](size_t i) { return Load(decoded, i); });
  }

 private:
  /// Values in a page need not be aligned.
  static Value Load(const uint8_t* values, size_t index) {
    Value value;
    std::memcpy(&value, values + (index * sizeof(Value)), sizeof(Value));
    return value;
  }

  /// The first `needed` values, ready for `Load`: in the page itself if they are plain there.
  const uint8_t* Decoded(const EncodedValues& values, int needed, std::vector<uint8_t>& scratch) {
    const size_t size = static_cast<size_t>(needed) * sizeof(Value);
    if (!kIsBytes && !kIsBool && values.encoding == Encoding::PLAIN) {
      RequireIntact(size <= values.bytes.size());
      return values.bytes.data();
    }
    if (!decoder_ || decoder_->encoding() != values.encoding) {
      decoder_ = parquet::MakeTypedDecoder<Physical>(values.encoding, column_, ScratchPool());
    }
    decoder_->SetData(values.count, values.bytes.data(), static_cast<int>(values.bytes.size()));
    if (scratch.size() < size) scratch.resize(size);
    RequireIntact(decoder_->Decode(reinterpret_cast<Value*>(scratch.data()), needed) == needed);
    return scratch.data();
  }

  const uint32_t* DecodeCodes(const EncodedValues& values, int needed) {
    // Codes are stored alike for every type, and this decoder never needs the dictionary itself.
    if (!code_decoder_) {
      code_decoder_ = parquet::MakeDictDecoder<parquet::Int32Type>(nullptr, ScratchPool());
    }
    code_decoder_->SetData(values.count, values.bytes.data(),
                           static_cast<int>(values.bytes.size()));
    const auto count = static_cast<size_t>(needed);
    if (codes_.size() < count) codes_.resize(count);
    RequireIntact(code_decoder_->DecodeIndices(needed, reinterpret_cast<int32_t*>(codes_.data())) ==
                  needed);
    uint32_t greatest = 0;
    for (const uint32_t code : std::span(codes_).first(count)) greatest = std::max(greatest, code);
    RequireIntact(greatest < dictionary_size_);
    return codes_.data();
  }

  template <typename ValueAt>
  ArrayPtr Build(const ValuePicks& picks, const ValueAt& value_at) const {
    if constexpr (kIsBytes) {
      return MakeStrings(type_, picks, value_at);
    } else {
      return arrow::MakeArray(arrow::ArrayData::Make(
          type_, static_cast<int64_t>(picks.length),
          {picks.validity, Flatten(picks.length, picks.lifetime, value_at)}));
    }
  }

  template <typename ValueAt>
  std::shared_ptr<arrow::Buffer> Flatten(size_t length, Lifetime lifetime,
                                         const ValueAt& value_at) const {
    if constexpr (kIsBool) {
      return MakeBitmap(length, value_at);
    } else if constexpr (std::is_same_v<Value, parquet::Int96>) {
      const TimeUnit unit = static_cast<const arrow::TimestampType&>(*type_).unit();
      const FlatArray<int64_t> ticks(length, lifetime);
      for (size_t i = 0; i < length; ++i) ticks[i] = TicksOf(value_at(i), unit);
      return ticks.buffer();
    } else {
      const FlatArray<Value> flat(length, lifetime);
      Value* __restrict out = flat.data();
      for (size_t i = 0; i < length; ++i) out[i] = value_at(i);
      return flat.buffer();
    }
  }

  const parquet::ColumnDescriptor* column_;
  TypePtr type_;
  std::unique_ptr<parquet::TypedDecoder<Physical>> decoder_;
  std::vector<uint8_t> decoded_values_;

  std::unique_ptr<parquet::DictDecoder<parquet::Int32Type>> code_decoder_;
  std::vector<uint32_t> codes_;
  std::vector<uint8_t> dictionary_bytes_;
  std::vector<uint8_t> decoded_dictionary_;
  const uint8_t* dictionary_ = nullptr;
  uint32_t dictionary_size_ = 0;
};

template <typename Physical>
std::unique_ptr<ValuePicker> MakeIf(bool fits, const parquet::ColumnDescriptor& column,
                                    const TypePtr& type) {
  return fits ? std::make_unique<TypedPicker<Physical>>(column, type) : nullptr;
}

}  // namespace

std::unique_ptr<ValuePicker> ValuePicker::Make(const parquet::ColumnDescriptor& column,
                                               const TypePtr& type) {
  const arrow::Type::type id = type->id();
  const int width = arrow::is_primitive(id) ? type->byte_width() : 0;
  switch (column.physical_type()) {
    case parquet::Type::BOOLEAN:
      return MakeIf<parquet::BooleanType>(id == arrow::Type::BOOL, column, type);
    case parquet::Type::INT32:
      if (arrow::is_integer(id) && width < 4) return Make(column, arrow::int32());
      return MakeIf<parquet::Int32Type>(width == 4, column, type);
    case parquet::Type::INT64:
      return MakeIf<parquet::Int64Type>(width == 8, column, type);
    case parquet::Type::INT96:
      return MakeIf<parquet::Int96Type>(id == arrow::Type::TIMESTAMP, column, type);
    case parquet::Type::FLOAT:
      return MakeIf<parquet::FloatType>(id == arrow::Type::FLOAT, column, type);
    case parquet::Type::DOUBLE:
      return MakeIf<parquet::DoubleType>(id == arrow::Type::DOUBLE, column, type);
    case parquet::Type::BYTE_ARRAY:
      return MakeIf<parquet::ByteArrayType>(arrow::is_base_binary_like(id), column,
                                            arrow::is_string(id) ? arrow::utf8() : arrow::binary());
    default:
      return nullptr;
  }
}

void RequireIntact(bool holds) {
  if (!holds) throw parquet::ParquetException("a page is damaged");
}

}  // namespace featurewell
