#include "plan/column_operations.h"

#include <algorithm>
#include <limits>
#include <utility>

#include <arrow/array/concatenate.h>
#include <arrow/compute/api_vector.h>
#include <arrow/json/from_string.h>
#include <arrow/table.h>

#include "expr/function.h"
#include "model/conform.h"
#include "model/json.h"
#include "runtime/array_builders.h"

namespace featurewell {
namespace {

/// Small enough that an expression's intermediate values stay in cache.
constexpr int64_t kBatchRows = int64_t{16} * 1024;

/// The length of each list; -1 for a null one.
Result<std::vector<int64_t>> LengthsOf(const ColumnPtr& lists) {
  std::vector<int64_t> lengths;
  lengths.reserve(static_cast<size_t>(lists->length()));
  for (const ArrayPtr& piece : lists->chunks()) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum counted, expr::Compute("list_value_length", {piece}));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide, Conform(counted.make_array(), arrow::int64()));
    for (const auto length : static_cast<const arrow::Int64Array&>(*wide)) {
      lengths.push_back(length.value_or(-1));
    }
  }
  return lengths;
}

/// Arrow reads a map as a list of pairs, and users write it as an object.
Json WithPairsForMaps(const Json& value, const arrow::DataType& type) {
  if (type.id() != arrow::Type::MAP || !value.is_object()) return value;
  const bool has_text_keys = IsText(static_cast<const arrow::MapType&>(type).key_type());
  Json pairs = Json::array();
  for (const auto& [key, item] : value.items()) {
    pairs.push_back(
        Json::array({has_text_keys ? Json(key) : Json::parse(key, nullptr, false), item}));
  }
  return pairs;
}

}  // namespace

Result<ColumnPtr> MapBatches(
    const Columns& inputs, const TypePtr& type, Execution& execution,
    const std::function<Result<ArrayPtr>(const arrow::ArrayVector&, int64_t)>& map) {
  arrow::FieldVector fields;
  for (const ColumnPtr& input : inputs) fields.push_back(arrow::field("", input->type()));
  arrow::TableBatchReader reader(arrow::Table::Make(arrow::schema(std::move(fields)), inputs));
  reader.set_chunksize(kBatchRows);
  ARROW_ASSIGN_OR_RAISE(const arrow::RecordBatchVector batches, reader.ToRecordBatches());
  arrow::ArrayVector pieces(batches.size());
  ARROW_RETURN_NOT_OK(execution.ParallelFor(batches.size(), [&](size_t i) {
    ARROW_RETURN_NOT_OK(map(batches[i]->columns(), batches[i]->num_rows()).Value(&pieces[i]));
    return execution.Advance(0);
  }));
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), type);
}

Result<ColumnPtr> ElementsOf(const ColumnPtr& lists, const ColumnPtr& leading_lists) {
  if (lists != leading_lists) {
    ARROW_ASSIGN_OR_RAISE(const auto lengths, LengthsOf(lists));
    ARROW_ASSIGN_OR_RAISE(const auto leading_lengths, LengthsOf(leading_lists));
    const auto [own, leading] = std::ranges::mismatch(lengths, leading_lengths);
    if (own != lengths.end()) {
      const auto show = [](int64_t length) {
        return length < 0 ? "null" : Concat(length, " long");
      };
      return Error(ErrorKind::kData, "in one row, one key's list is ", show(*leading),
                   " and another's is ", show(*own), ". Give the lists of a row one length.");
    }
  }
  arrow::ArrayVector pieces;
  for (const ArrayPtr& piece : lists->chunks()) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum elements, expr::Compute("list_flatten", {piece}));
    pieces.push_back(elements.make_array());
  }
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), lists->type()->field(0)->type());
}

Result<ColumnPtr> RepeatForElements(const ColumnPtr& values, const ColumnPtr& leading_lists) {
  ARROW_ASSIGN_OR_RAISE(const auto lengths, LengthsOf(leading_lists));
  std::vector<uint32_t> rows;
  for (uint32_t row = 0; row < lengths.size(); ++row) {
    rows.insert(rows.end(), static_cast<size_t>(std::max<int64_t>(lengths[row], 0)), row);
  }
  const ArrayPtr indices =
      std::make_shared<arrow::UInt32Array>(rows.size(), arrow::Buffer::Wrap(rows));
  ARROW_ASSIGN_OR_RAISE(const arrow::Datum repeated, arrow::compute::Take(values, indices));
  return repeated.chunked_array();
}

Result<ColumnPtr> GroupElements(const ColumnPtr& elements, const ColumnPtr& leading_lists) {
  ARROW_ASSIGN_OR_RAISE(const auto all_lengths, LengthsOf(leading_lists));
  const TypePtr type = arrow::list(elements->type());
  arrow::ArrayVector pieces;
  int64_t first = 0;
  for (std::span rest(all_lengths); !rest.empty();) {
    const auto lengths = rest.first(std::min<size_t>(rest.size(), kBatchRows));
    rest = rest.subspan(lengths.size());
    std::vector<int32_t> offsets{0};
    int64_t count = 0;
    for (const int64_t length : lengths) {
      offsets.push_back(static_cast<int32_t>(count += std::max<int64_t>(length, 0)));
    }
    if (count > std::numeric_limits<int32_t>::max()) {
      return Error(ErrorKind::kData, "the lists of keys are too long. Look up fewer at once.");
    }
    const arrow::ArrayVector own =
        elements->Slice(std::exchange(first, first + count), count)->chunks();
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, own.empty() ? arrow::MakeEmptyArray(elements->type())
                                           : own.size() == 1 ? own[0]
                                                             : arrow::Concatenate(own));
    pieces.push_back(std::make_shared<arrow::ListArray>(
        type, lengths.size(), arrow::Buffer::FromVector(std::move(offsets)), std::move(values),
        MakeBitmap(lengths.size(), [=](size_t row) { return lengths[row] >= 0; })));
  }
  return std::make_shared<arrow::ChunkedArray>(std::move(pieces), type);
}

Result<std::shared_ptr<arrow::Scalar>> ParseDefault(const std::string& json, const TypePtr& type) {
  // Arrow also reads NaN and Infinity, which are not JSON.
  const Json value = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  auto scalar = arrow::json::ScalarFromJSONString(
      type, value.is_object() ? WithPairsForMaps(value, *type).dump() : json);
  if (scalar.ok()) return scalar;
  // Such as 0.0 for an integer, or a time in a form that Arrow does not read.
  if ((value.is_string() && !arrow::is_numeric(type->id())) ||
      (value.is_number() && arrow::is_numeric(type->id()))) {
    const arrow::StringScalar spelled(value.is_string() ? value.get<std::string>() : json);
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr text, arrow::MakeArrayFromScalar(spelled, 1));
    const auto parsed = Conform(text, type);
    if (parsed.ok() && (*parsed)->IsValid(0)) return (*parsed)->GetScalar(0);
  }
  return Error(ErrorKind::kDefinition, "the default ", json, " is not a value of the type ", *type,
               ". Give one that is.");
}

Result<Columns> RunTransform(const FeatureView& view, const TablePtr& inputs,
                             const std::vector<TypePtr>& types, const Program::Context& context) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr made, context.transformer(view, inputs));
  Columns features;
  for (size_t i = 0; i < types.size(); ++i) {
    const std::string& name = view.features[i].name;
    const ColumnPtr column = made->GetColumnByName(name);
    if (!column) {
      return Error(ErrorKind::kSchema, "its function gave no column ", Quote(name),
                   ", which the schema declares. ", Suggest(name, made->ColumnNames()));
    }
    if (column->length() != inputs->num_rows()) {
      return Error(ErrorKind::kData, "its function gave ", FormatCount(column->length()),
                   " rows for ", FormatCount(inputs->num_rows()), ". Give one for each, in order.");
    }
    const auto conform = [&](const arrow::ArrayVector& arrays, int64_t /*rows*/) {
      return Conform(arrays[0], types[i]);
    };
    ARROW_ASSIGN_OR_RAISE(features.emplace_back(),
                          About("feature", name, ErrorKind::kData,
                                MapBatches({column}, types[i], context.execution, conform)));
  }
  return features;
}

}  // namespace featurewell
