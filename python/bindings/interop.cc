#include "interop.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/table.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include "model/json.h"

namespace featurewell::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

struct ExportedColumn {
  std::shared_ptr<arrow::ChunkedArray> values;
};

struct ExportedBatch {
  std::shared_ptr<arrow::RecordBatch> values;
};

/// A capsule that owns an empty struct of the Arrow C interface, and where that struct is.
template <typename Exported>
std::pair<nb::capsule, Exported*> MakeCapsule(const char* name) {
  auto* exported = new Exported{};
  const auto destroy = [](void* pointer) noexcept {
    const std::unique_ptr<Exported> owned(static_cast<Exported*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  };
  return {nb::capsule(exported, name, destroy), exported};
}

/// The engine may drop a callback without holding the GIL.
std::shared_ptr<nb::object> Share(nb::object callback) {
  return {new nb::object(std::move(callback)), [](const nb::object* object) {
            const nb::gil_scoped_acquire locked;
            delete object;
          }};
}

}  // namespace

void Check(const Status& status) {
  // What the observer raised, such as KeyboardInterrupt, has waited for the engine to stop.
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  if (status.ok()) return;
  const std::string name(ErrorClassOf(KindOf(status)));
  const nb::object type = nb::module_::import_("featurewell.errors").attr(name.c_str());
  // A message may quote bytes from a damaged file.
  const std::string& text = status.message();
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
  PyErr_SetObject(type.ptr(), message.ptr());
  throw nb::python_error();
}

Observer Observe(nb::object on_progress) {
  return [callback = Share(std::move(on_progress))](std::string_view stage, double share) {
    const nb::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) return false;
    try {
      if (!callback->is_none()) (*callback)(stage, share);
      return true;
    } catch (nb::python_error& error) {
      error.restore();
      return false;
    }
  };
}

Transformer TransformWith(nb::object transform) {
  return [callback = Share(std::move(transform))](const FeatureView& view,
                                                  const TablePtr& rows) -> Result<TablePtr> {
    const nb::gil_scoped_acquire locked;
    try {
      return ImportTable((*callback)(ToJson(view).dump(), ExportTable(rows)));
    } catch (nb::python_error& error) {
      error.restore();
      return Status::Cancelled("a Python function failed");
    }
  };
}

std::shared_ptr<arrow::Table> ImportTable(nb::handle stream) {
  const nb::object capsule = stream.attr("__arrow_c_stream__")();
  auto* exported =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), kStreamCapsule));
  if (exported == nullptr) throw nb::python_error();
  return Check(Check(arrow::ImportRecordBatchReader(exported))->ToTable());
}

ArrayPtr ImportArray(nb::handle array) {
  const nb::object capsules = array.attr("__arrow_c_array__")();
  auto* schema = static_cast<ArrowSchema*>(nb::cast<nb::capsule>(capsules[0]).data("arrow_schema"));
  auto* values = static_cast<ArrowArray*>(nb::cast<nb::capsule>(capsules[1]).data("arrow_array"));
  return Check(arrow::ImportArray(values, schema));
}

nb::object ExportColumn(const ColumnPtr& column) {
  return nb::module_::import_("pyarrow").attr("chunked_array")(ExportedColumn{column});
}

nb::object ExportBatch(const std::shared_ptr<arrow::RecordBatch>& batch) {
  return nb::module_::import_("pyarrow").attr("record_batch")(ExportedBatch{batch});
}

nb::object ExportTable(const std::shared_ptr<arrow::Table>& table) {
  // Column by column: as record batches, every column would be cut wherever any other is.
  nb::list columns;
  nb::list names;
  for (int c = 0; c < table->num_columns(); ++c) {
    columns.append(ExportColumn(table->column(c)));
    names.append(table->field(c)->name());
  }
  return nb::module_::import_("pyarrow").attr("Table").attr("from_arrays")(columns, names);
}

void BindInterop(nb::module_& module) {
  nb::class_<ExportedColumn>(module, "_ExportedColumn")
      .def("__arrow_c_stream__",
           [](const ExportedColumn& self, const nb::args& /*requested_type*/) {
             auto [capsule, stream] = MakeCapsule<ArrowArrayStream>(kStreamCapsule);
             Check(arrow::ExportChunkedArray(self.values, stream));
             return capsule;
           });
  nb::class_<ExportedBatch>(module, "_ExportedBatch")
      .def("__arrow_c_array__", [](const ExportedBatch& self, const nb::args& /*requested_type*/) {
        auto [schema_capsule, schema] = MakeCapsule<ArrowSchema>("arrow_schema");
        auto [array_capsule, array] = MakeCapsule<ArrowArray>("arrow_array");
        Check(arrow::ExportRecordBatch(*self.values, array, schema));
        return nb::make_tuple(schema_capsule, array_capsule);
      });
}

}  // namespace featurewell::python
