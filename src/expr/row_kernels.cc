#include "expr/row_kernels.h"

#include <algorithm>

namespace featurewell::expr {

int64_t RowsOf(const Arguments& arguments) {
  return std::ranges::find_if(arguments, &arrow::Datum::is_array)->length();
}

Result<ArrayPtr> Broadcast(const arrow::Datum& argument, int64_t rows) {
  if (argument.is_array()) return argument.make_array();
  return arrow::MakeArrayFromScalar(*argument.scalar(), rows);
}

ColumnBase::ColumnBase(const arrow::Datum& argument)
    : array_(Broadcast(argument, 1).ValueOrDie()),
      step_(argument.is_array() ? 1 : 0),
      offset_(array_->offset()),
      validity_(array_->null_count() > 0 ? array_->null_bitmap_data() : nullptr) {}

Vector Column<Vector>::operator[](int64_t row) const {
  const auto& lists = static_cast<const arrow::ListArray&>(array());
  const arrow::Array& elements = *lists.values();
  const int64_t first = lists.value_offset(PlaceOf(row));
  const int64_t end = first + lists.value_length(PlaceOf(row));
  Vector vector;
  for (int64_t at = elements.null_count() > 0 ? first : end; at < end; ++at) {
    vector.has_null = vector.has_null || elements.IsNull(at);
  }
  if (elements.type_id() == arrow::Type::DOUBLE) {
    const auto* doubles = elements.data()->GetValues<double>(1);
    vector.values = {doubles + first, doubles + end};
  } else {
    const auto* floats = elements.data()->GetValues<float>(1);
    widened_.assign(floats + first, floats + end);
    vector.values = widened_;
  }
  return vector;
}

}  // namespace featurewell::expr
