#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <parquet/column_page.h>
#include <parquet/schema.h>

#include "model/arrays.h"
#include "runtime/flat_array.h"

namespace featurewell {

/// The values of one data page: those that are not null, one after another.
struct EncodedValues {
  parquet::Encoding::type encoding{};
  std::span<const uint8_t> bytes;
  int count = 0;
};

/// Which of a page's values make up an array: slot `i` is value `indices[i] - base`.
/// Indices ascend and are below the page's count, also where the slot is null.
struct ValuePicks {
  size_t length = 0;
  const uint32_t* indices = nullptr;  ///< Null to take the first `length` values.
  uint32_t base = 0;
  std::shared_ptr<arrow::Buffer> validity;  ///< Null if every slot is valid.
  Lifetime lifetime = Lifetime::kBrief;
};

/// Turns the pages of one column chunk into Arrow arrays, copying only the picked values.
/// Throws ParquetException on damage.
class ValuePicker {
 public:
  virtual ~ValuePicker() = default;

  /// Null unless values of `type` are stored by `column` in a way that this can pick from.
  static std::unique_ptr<ValuePicker> Make(const parquet::ColumnDescriptor& column,
                                           const TypePtr& type);

  virtual void SetDictionary(const parquet::DictionaryPage& page) = 0;
  virtual ArrayPtr Pick(const EncodedValues& values, const ValuePicks& picks) = 0;
};

/// Throws the ParquetException for a page whose content contradicts itself, unless `holds`.
void RequireIntact(bool holds);

}  // namespace featurewell
