#include "interop.h"

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/table.h>
#include <nanobind/stl/string_view.h>

namespace featurewell::python {
namespace {

constexpr const char* kStreamCapsule = "arrow_array_stream";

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
  // The engine may drop its observer without holding the GIL.
  const std::shared_ptr<nb::object> callback(new nb::object(std::move(on_progress)),
                                             [](const nb::object* object) {
                                               const nb::gil_scoped_acquire locked;
                                               delete object;
                                             });
  return [callback](std::string_view stage, double share) {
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

std::shared_ptr<arrow::Table> ImportTable(nb::handle stream) {
  const nb::object capsule = stream.attr("__arrow_c_stream__")();
  auto* exported =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), kStreamCapsule));
  if (exported == nullptr) throw nb::python_error();
  return Check(Check(arrow::ImportRecordBatchReader(exported))->ToTable());
}

nb::object ExportTable(const std::shared_ptr<arrow::Table>& table) {
  auto* stream = new ArrowArrayStream{};
  const nb::capsule capsule(stream, kStreamCapsule, [](void* pointer) noexcept {
    const std::unique_ptr<ArrowArrayStream> owned(static_cast<ArrowArrayStream*>(pointer));
    if (owned->release != nullptr) owned->release(owned.get());
  });
  Check(arrow::ExportRecordBatchReader(std::make_shared<arrow::TableBatchReader>(table), stream));
  const nb::object holder = nb::module_::import_("types").attr("SimpleNamespace")(
      nb::arg("__arrow_c_stream__") =
          nb::cpp_function([capsule](const nb::args&, const nb::kwargs&) { return capsule; }));
  return nb::module_::import_("pyarrow")
      .attr("RecordBatchReader")
      .attr("from_stream")(holder)
      .attr("read_all")();
}

}  // namespace featurewell::python
