#pragma once

#include "api/feature_store.h"
#include "interop.h"

namespace featurewell::python {

/// Adds readers and their responses to the module, and the online operations to `store`.
void BindOnline(nb::module_& module, nb::class_<FeatureStore>& store);

}  // namespace featurewell::python
