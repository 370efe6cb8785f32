#include "online/nested_values.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include <arrow/extension_type.h>

#include "runtime/array_builders.h"
#include "runtime/bytes.h"

// A run of values is: whether any is null and, if so, a byte for each; then their bytes, or their
// lengths and what they hold, or a run for each member.

namespace featurewell {
namespace {

using arrow::Type;

bool HasLargeOffsets(Type::type id) {
  return arrow::is_large_binary_like(id) || id == Type::LARGE_LIST;
}

bool HasOffsets(Type::type id) {
  return arrow::is_base_binary_like(id) || arrow::is_var_length_list(id);
}

/// Of a struct or a list of fixed size: how many values each child has for one of its own.
int64_t ChildValuesOf(const arrow::DataType& type) {
  return type.id() == Type::STRUCT ? 1
                                   : static_cast<const arrow::FixedSizeListType&>(type).list_size();
}

void AppendRun(const arrow::ArraySpan& array, int64_t first, int64_t count, std::string& out);

void AppendWithOffsets(const arrow::ArraySpan& array, int64_t first, int64_t count,
                       std::string& out) {
  const bool is_large = HasLargeOffsets(StorageOf(*array.type).id());
  const auto offset = [&](int64_t row) -> int64_t {
    return is_large ? array.GetValues<int64_t>(1)[row] : array.GetValues<int32_t>(1)[row];
  };
  for (int64_t row = first; row < first + count; ++row) {
    AppendVarint(out, static_cast<uint64_t>(offset(row + 1) - offset(row)));
  }
  const int64_t held = offset(first + count) - offset(first);
  if (!array.child_data.empty()) return AppendRun(array.child_data[0], offset(first), held, out);
  if (held > 0) out.append(array.GetValues<char>(2, offset(first)), static_cast<size_t>(held));
}

void AppendRun(const arrow::ArraySpan& array, int64_t first, int64_t count, std::string& out) {
  const arrow::DataType& type = StorageOf(*array.type);
  if (count == 0 || type.id() == Type::NA) return;
  bool has_nulls = false;
  for (int64_t row = first; array.MayHaveNulls() && row < first + count; ++row) {
    has_nulls = has_nulls || array.IsNull(row);
  }
  out.push_back(has_nulls ? 1 : 0);
  for (int64_t row = first; has_nulls && row < first + count; ++row) {
    out.push_back(array.IsValid(row) ? 1 : 0);
  }
  const int64_t start = array.offset + first;
  if (type.id() == Type::BOOL) {
    for (int64_t bit = start; bit < start + count; ++bit) {
      out.push_back(arrow::bit_util::GetBit(array.buffers[1].data, bit) ? 1 : 0);
    }
  } else if (HasOffsets(type.id())) {
    AppendWithOffsets(array, first, count, out);
  } else if (arrow::is_fixed_width(type.id())) {
    out.append(array.GetValues<char>(1, start * type.byte_width()),
               static_cast<size_t>(count * type.byte_width()));
  } else {
    for (const arrow::ArraySpan& child : array.child_data) {
      AppendRun(child, start * ChildValuesOf(type), count * ChildValuesOf(type), out);
    }
  }
}

class RunReader {
 public:
  explicit RunReader(TypePtr type) : type_(std::move(type)), storage_(&StorageOf(*type_)) {
    for (const auto& field : storage_->fields()) children_.emplace_back(field->type());
    if (arrow::is_fixed_width(storage_->id())) {
      width_ = static_cast<size_t>(std::max(storage_->byte_width(), 1));
    }
  }

  void Read(ByteReader& in, size_t count) {
    if (count == 0 || storage_->id() == Type::NA) return AddNulls(count);
    if (in.Fixed<uint8_t>() != 0) {
      is_valid_ += in.Take(count);
    } else {
      // Checked first, so that a damaged count asks for no memory.
      ByteReader::Require(count <= in.rest().size() || (width_ == 0 && children_.size() != 1));
      is_valid_.append(count, 1);
    }
    if (HasOffsets(storage_->id())) {
      const int64_t before = offsets_.back();
      for (size_t i = 0; i < count; ++i) {
        offsets_.push_back(offsets_.back() + static_cast<uint32_t>(in.Varint()));
      }
      const auto held = static_cast<size_t>(offsets_.back() - before);
      if (!children_.empty()) return children_[0].Read(in, held);
      values_ += in.Take(held);
    } else if (width_ > 0) {
      values_ += in.Take(count * width_);
    } else {
      for (RunReader& child : children_) child.Read(in, count * per_value());
    }
  }

  void AddNulls(size_t count) {
    is_valid_.append(count, 0);
    values_.append(count * width_, 0);
    if (HasOffsets(storage_->id())) {
      offsets_.resize(offsets_.size() + count, offsets_.back());
      return;
    }
    for (RunReader& child : children_) child.AddNulls(count * per_value());
  }

  Result<std::shared_ptr<arrow::ArrayData>> Finish() {
    const Type::type id = storage_->id();
    const auto nulls = std::ranges::count(is_valid_, 0);
    auto data = arrow::ArrayData::Make(type_, std::ssize(is_valid_), {nullptr}, nulls);
    if (nulls > 0 && id != Type::NA) data->buffers[0] = Packed(is_valid_);
    if (HasLargeOffsets(id)) {
      data->buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
    } else if (HasOffsets(id)) {
      if (offsets_.back() > std::numeric_limits<int32_t>::max()) {
        return Error(ErrorKind::kData,
                     "a column would take over 2 GB. Ask for fewer rows at once.");
      }
      data->buffers.push_back(
          arrow::Buffer::FromVector(std::vector<int32_t>(offsets_.begin(), offsets_.end())));
    }
    if (width_ > 0 || arrow::is_base_binary_like(id)) {
      data->buffers.push_back(id == Type::BOOL ? Packed(values_)
                                               : arrow::Buffer::FromString(std::move(values_)));
    }
    for (RunReader& child : children_) {
      ARROW_ASSIGN_OR_RAISE(data->child_data.emplace_back(), child.Finish());
    }
    return data;
  }

 private:
  static std::shared_ptr<arrow::Buffer> Packed(const std::string& flags) {
    return PackBits({reinterpret_cast<const uint8_t*>(flags.data()), flags.size()});
  }

  size_t per_value() const { return static_cast<size_t>(ChildValuesOf(*storage_)); }

  TypePtr type_;
  const arrow::DataType* storage_;
  size_t width_ = 0;
  std::string is_valid_;
  std::string values_;
  std::vector<int64_t> offsets_{0};
  std::vector<RunReader> children_;
};

}  // namespace

const arrow::DataType& StorageOf(const arrow::DataType& type) {
  const bool is_extended = type.id() == Type::EXTENSION;
  return *(is_extended ? static_cast<const arrow::ExtensionType&>(type).storage_type().get()
                       : &type);
}

bool HasStoredForm(const arrow::DataType& type) {
  const arrow::DataType& storage = StorageOf(type);
  const Type::type id = storage.id();
  const bool is_known = id == Type::NA || id == Type::STRUCT || id == Type::FIXED_SIZE_LIST ||
                        HasOffsets(id) || (arrow::is_fixed_width(id) && id != Type::DICTIONARY);
  return is_known && std::ranges::all_of(storage.fields(), [](const auto& field) {
           return HasStoredForm(*field->type());
         });
}

void AppendNested(const arrow::ArraySpan& array, int64_t row, std::string& out) {
  AppendRun(array, row, 1, out);
}

Result<std::shared_ptr<arrow::ArrayData>> ReadNested(const TypePtr& type,
                                                     std::span<const std::string_view> values) {
  RunReader reader(type);
  for (const std::string_view value : values) {
    if (ByteReader in(value); in.is_done()) {
      reader.AddNulls(1);
    } else {
      reader.Read(in, 1);
    }
  }
  return reader.Finish();
}

}  // namespace featurewell
