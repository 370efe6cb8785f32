#include "values.h"

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include <arrow/table.h>
#include <nanobind/stl/string.h>

namespace featurewell::python {
namespace {

using Items = std::span<PyObject* const>;

nb::object Fallback(const char* name) {
  return nb::module_::import_("featurewell._values").attr(name);
}

Items ItemsOf(nb::handle list) {
  return {PySequence_Fast_ITEMS(list.ptr()), static_cast<size_t>(PyList_GET_SIZE(list.ptr()))};
}

/// These three give null unless every item is of the type.
ArrayPtr AsIntegers(Items items) {
  std::vector<int64_t> values(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    int overflow = 0;
    if (!PyLong_CheckExact(items[i])) return nullptr;
    values[i] = PyLong_AsLongLongAndOverflow(items[i], &overflow);
    if (overflow != 0) return nullptr;
  }
  return std::make_shared<arrow::Int64Array>(items.size(),
                                             arrow::Buffer::FromVector(std::move(values)));
}

ArrayPtr AsFloats(Items items) {
  std::vector<double> values(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    if (!PyFloat_CheckExact(items[i])) return nullptr;
    values[i] = PyFloat_AS_DOUBLE(items[i]);
  }
  return std::make_shared<arrow::DoubleArray>(items.size(),
                                              arrow::Buffer::FromVector(std::move(values)));
}

ArrayPtr AsStrings(Items items) {
  std::vector<int32_t> offsets(items.size() + 1);
  std::string bytes;
  for (size_t i = 0; i < items.size(); ++i) {
    Py_ssize_t size = 0;
    const char* text =
        PyUnicode_CheckExact(items[i]) ? PyUnicode_AsUTF8AndSize(items[i], &size) : nullptr;
    if (text == nullptr || !std::in_range<int32_t>(std::ssize(bytes) + size)) {
      PyErr_Clear();
      return nullptr;
    }
    offsets[i + 1] = static_cast<int32_t>(bytes.append(text, static_cast<size_t>(size)).size());
  }
  return std::make_shared<arrow::StringArray>(items.size(),
                                              arrow::Buffer::FromVector(std::move(offsets)),
                                              arrow::Buffer::FromString(std::move(bytes)));
}

void AddColumn(nb::handle name, nb::handle values, EntityRows& rows) {
  if (!PyUnicode_Check(name.ptr())) {
    Check(Error(ErrorKind::kArgument, "entity_rows has the key ", nb::repr(name).c_str(),
                ". Name columns with strings."));
  }
  rows.names.push_back(nb::cast<std::string>(name));
  ArrayPtr array;
  if (PyList_CheckExact(values.ptr()) && nb::len(values) > 0) {
    const Items items = ItemsOf(values);
    array = PyLong_CheckExact(items[0])    ? AsIntegers(items)
            : PyFloat_CheckExact(items[0]) ? AsFloats(items)
                                           : AsStrings(items);
  }
  rows.columns.push_back(array ? std::move(array)
                               : ImportArray(Fallback("as_array")(values, name)));
}

/// False unless they are dicts that have the same keys.
bool AddDicts(nb::handle list, EntityRows& rows) {
  const Items dicts = ItemsOf(list);
  const auto is_like_first = [&](PyObject* row) {
    return PyDict_CheckExact(row) && PyDict_GET_SIZE(row) == PyDict_GET_SIZE(dicts[0]);
  };
  if (!std::ranges::all_of(dicts, is_like_first)) return false;
  rows.count = std::ssize(dicts);
  if (dicts.empty()) return true;
  // All are gathered first: converting one may run Python, which could change the list.
  std::vector<std::pair<nb::object, nb::object>> columns;
  for (const auto [name, first] : nb::borrow<nb::dict>(dicts[0])) {
    const nb::object values = nb::steal(PyList_New(rows.count));
    for (Py_ssize_t row = 0; row < rows.count; ++row) {
      PyObject* value = PyDict_GetItem(dicts[static_cast<size_t>(row)], name.ptr());
      if (value == nullptr) return false;
      PyList_SET_ITEM(values.ptr(), row, Py_NewRef(value));
    }
    columns.emplace_back(nb::borrow(name), values);
  }
  for (const auto& [name, values] : columns) AddColumn(name, values, rows);
  return true;
}

bool IsUsual(const arrow::DataType& type) {
  using enum arrow::Type::type;
  const arrow::Type::type id = type.id();
  if (id == LIST) return IsUsual(*type.field(0)->type());
  return id == BOOL || id == INT32 || id == INT64 || id == FLOAT || id == DOUBLE || id == STRING ||
         id == LARGE_STRING;
}

void Fill(const arrow::Array& array, int64_t first, int64_t count, PyObject** out);

template <typename Array>
void FillWith(const arrow::Array& array, int64_t first, int64_t count, PyObject** out,
              const auto& make) {
  const auto& typed = static_cast<const Array&>(array);
  const bool has_nulls = array.data()->MayHaveNulls();
  for (int64_t row = first; row < first + count; ++row, ++out) {
    *out = has_nulls && array.IsNull(row) ? Py_NewRef(Py_None) : make(typed, row);
    if (*out == nullptr) throw nb::python_error();
  }
}

void Fill(const arrow::Array& array, int64_t first, int64_t count, PyObject** out) {
  const auto integer = [](const auto& own, int64_t row) {
    return PyLong_FromLongLong(own.Value(row));
  };
  const auto real = [](const auto& own, int64_t row) { return PyFloat_FromDouble(own.Value(row)); };
  const auto text = [](const auto& own, int64_t row) {
    const std::string_view bytes = own.GetView(row);
    return PyUnicode_DecodeUTF8(bytes.begin(), std::ssize(bytes), nullptr);
  };
  const auto list = [](const arrow::ListArray& own, int64_t row) {
    nb::object elements = nb::steal(PyList_New(own.value_length(row)));
    if (!elements) throw nb::python_error();
    Fill(*own.values(), own.value_offset(row), own.value_length(row),
         PySequence_Fast_ITEMS(elements.ptr()));
    return elements.release().ptr();
  };
  switch (array.type_id()) {
    case arrow::Type::INT32:
      return FillWith<arrow::Int32Array>(array, first, count, out, integer);
    case arrow::Type::INT64:
      return FillWith<arrow::Int64Array>(array, first, count, out, integer);
    case arrow::Type::FLOAT:
      return FillWith<arrow::FloatArray>(array, first, count, out, real);
    case arrow::Type::DOUBLE:
      return FillWith<arrow::DoubleArray>(array, first, count, out, real);
    case arrow::Type::STRING:
      return FillWith<arrow::StringArray>(array, first, count, out, text);
    case arrow::Type::LARGE_STRING:
      return FillWith<arrow::LargeStringArray>(array, first, count, out, text);
    case arrow::Type::LIST:
      return FillWith<arrow::ListArray>(array, first, count, out, list);
    default:
      return FillWith<arrow::BooleanArray>(
          array, first, count, out,
          [](const auto& own, int64_t row) { return PyBool_FromLong(own.Value(row) ? 1 : 0); });
  }
}

}  // namespace

EntityRows ReadEntityRows(nb::handle given) {
  EntityRows rows;
  if (PyList_CheckExact(given.ptr()) && AddDicts(given, rows)) return rows;
  const nb::object columns =
      PyDict_CheckExact(given.ptr()) ? nb::borrow(given) : Fallback("as_columns")(given);
  for (const auto [name, values] : nb::borrow<nb::dict>(columns)) AddColumn(name, values, rows);
  return rows;
}

nb::list ToList(const ColumnPtr& column) {
  if (!IsUsual(*column->type())) {
    return nb::cast<nb::list>(Fallback("as_list")(ExportColumn(column)));
  }
  auto list = nb::steal<nb::list>(PyList_New(column->length()));
  if (!list) throw nb::python_error();
  PyObject** out = PySequence_Fast_ITEMS(list.ptr());
  for (const ArrayPtr& piece : column->chunks()) {
    Fill(*piece, 0, piece->length(), std::exchange(out, out + piece->length()));
  }
  return list;
}

}  // namespace featurewell::python
