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

const char* ClassOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kArgument:
      return "ArgumentError";
    case ErrorKind::kConfig:
      return "ConfigError";
    case ErrorKind::kDefinition:
      return "DefinitionError";
    case ErrorKind::kRegistry:
      return "RegistryError";
    case ErrorKind::kSourceMissing:
      return "DataSourceNotFoundException";
    case ErrorKind::kSourceUnreadable:
      return "SourceError";
    case ErrorKind::kSchema:
      return "SchemaError";
    case ErrorKind::kData:
      return "DataError";
    case ErrorKind::kLabelColumnsMissing:
      return "FeastEntityDFMissingColumnsError";
    case ErrorKind::kLabelTime:
      return "EntityTimestampInferenceException";
    case ErrorKind::kRequestColumnsMissing:
      return "RequestDataNotFoundInEntityDfException";
    case ErrorKind::kNameCollision:
      return "FeatureNameCollisionError";
    case ErrorKind::kOutput:
      return "OutputError";
    case ErrorKind::kOutputExists:
      return "SavedDatasetLocationAlreadyExists";
    case ErrorKind::kProjectNotFound:
      return "ProjectObjectNotFoundException";
    case ErrorKind::kEntityNotFound:
      return "EntityNotFoundException";
    case ErrorKind::kSourceNotFound:
      return "DataSourceObjectNotFoundException";
    case ErrorKind::kViewNotFound:
      return "FeatureViewNotFoundException";
    case ErrorKind::kFeatureNotFound:
      return "FeatureNotFoundException";
    case ErrorKind::kServiceNotFound:
      return "FeatureServiceNotFoundException";
    case ErrorKind::kDatasetNotFound:
      return "SavedDatasetNotFound";
  }
  return "FeaturewellError";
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
  const auto kind = KindOf(status);
  const nb::object type =
      nb::module_::import_("featurewell.errors").attr(kind ? ClassOf(*kind) : "FeaturewellError");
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

nb::object ExportTable(const std::shared_ptr<arrow::Table>& table) {
  // Column by column: as record batches, every column would be cut wherever any other is.
  const nb::module_ pyarrow = nb::module_::import_("pyarrow");
  const nb::object chunked_array = pyarrow.attr("chunked_array");
  nb::list columns;
  nb::list names;
  for (int c = 0; c < table->num_columns(); ++c) {
    columns.append(chunked_array(ExportedColumn{table->column(c)}));
    names.append(table->field(c)->name());
  }
  return pyarrow.attr("Table").attr("from_arrays")(columns, names);
}

void BindInterop(nb::module_& module) {
  nb::class_<ExportedColumn>(module, "_ExportedColumn")
      .def("__arrow_c_stream__", [](const ExportedColumn& self,
                                    const nb::args& /*requested_type*/) {
        auto* stream = new ArrowArrayStream{};
        nb::capsule capsule(stream, kStreamCapsule, [](void* pointer) noexcept {
          const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
          if (owned->release != nullptr) owned->release(owned.get());
        });
        Check(arrow::ExportChunkedArray(self.values, stream));
        return capsule;
      });
}

}  // namespace featurewell::python
