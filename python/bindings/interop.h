#pragma once

#include <memory>
#include <string>
#include <utility>

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include "model/definitions.h"
#include "runtime/execution.h"

namespace featurewell::python {

namespace nb = nanobind;

/// Throws a failure as the matching class of `featurewell.errors`. Needs the GIL.
void Check(const Status& status);

template <typename T>
T Check(Result<T> result) {
  Check(result.status());
  return std::move(result).MoveValueUnsafe();
}

/// Runs engine work without the GIL, and throws its failure.
template <typename Work>
auto RunEngine(const Work& work) {
  auto outcome = [&] {
    const nb::gil_scoped_release unlocked;
    return Catching(work);
  }();
  return Check(std::move(outcome));
}

/// Lets Ctrl-C stop the work, and calls `on_progress(stage, share)` unless that is None.
Observer Observe(nb::object on_progress);

/// Calls `transform(view as JSON, table)` for a view's Python function. What that raises stops the
/// work, and comes out of `Check`.
Transformer TransformWith(nb::object transform);

/// Reads all of an object that has `__arrow_c_stream__`.
std::shared_ptr<arrow::Table> ImportTable(nb::handle stream);

/// As a `pyarrow.Table`, without copying.
nb::object ExportTable(const std::shared_ptr<arrow::Table>& table);

/// From an object that has `__arrow_c_array__`.
ArrayPtr ImportArray(nb::handle array);

/// As a `pyarrow.ChunkedArray` and a `pyarrow.RecordBatch`, without copying.
nb::object ExportColumn(const ColumnPtr& column);
nb::object ExportBatch(const std::shared_ptr<arrow::RecordBatch>& batch);

/// Registers what exporting needs.
void BindInterop(nb::module_& module);

}  // namespace featurewell::python
