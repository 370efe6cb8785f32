#pragma once

#include <arrow/type_fwd.h>

namespace featurewell {

/// A pool for buffers that come and go with every page of a file. Arrow's default keeps tens of
/// megabytes in reserve, and its "system" pool asks glibc for aligned blocks, which glibc fails to
/// reuse, so the heap grows by a page for each one read.
arrow::MemoryPool* ScratchPool();

}  // namespace featurewell
