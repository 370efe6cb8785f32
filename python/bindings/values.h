#pragma once

#include "interop.h"
#include "online/bound_request.h"

/// Between Python's values and Arrow's. The usual types are converted here, since a request has
/// only microseconds; the rest go through `featurewell._values`. All of it needs the GIL.
namespace featurewell::python {

/// From a list of dicts, a dict of columns, or a table.
EntityRows ReadEntityRows(nb::handle rows);

nb::list ToList(const ColumnPtr& column);

}  // namespace featurewell::python
