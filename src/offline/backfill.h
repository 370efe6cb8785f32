#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

#include "plan/plan.h"
#include "sources/source_opener.h"

namespace featurewell {

struct BackfillRequest {
  Projection view;
  int64_t start_us = 0;
  int64_t end_us = 0;  ///< Inclusive.
  int64_t every_us = 0;
  std::filesystem::path folder;
};

struct BackfillReport {
  int64_t partitions_written = 0;
  int64_t partitions_resumed = 0;  ///< Left as an interrupted run had written them.
  int64_t rows = 0;                ///< In all of them.
};

/// For each moment from start to end, replaces the partition `dt=<moment>` with a row for each key
/// seen by then: its features as a label at that moment gets them.
///
/// Each partition appears in one step. A run that was interrupted goes on where it stopped, unless
/// the views or their files have changed since.
Result<BackfillReport> Backfill(const BackfillRequest& request, const ViewFinder& find,
                                SourceOpener& opener);

}  // namespace featurewell
