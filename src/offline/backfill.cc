#include "offline/backfill.h"

#include <algorithm>
#include <fstream>
#include <set>
#include <system_error>
#include <utility>

#include <arrow/table.h>

#include "model/json.h"
#include "offline/known_keys.h"
#include "offline/training_run.h"
#include "runtime/hash.h"
#include "sources/formats.h"

namespace featurewell {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostPartitions = 100'000;

struct Partition {
  std::string moment;
  Destination destination;
  int64_t rows = 0;
};

/// Lists the partitions that a run has finished, in a hidden file that lasts until its range is
/// done. Each is listed with what it was made from and when, so one that is out of date does not
/// count.
class Journal {
 public:
  Journal(const BackfillRequest& request, const std::string& inputs)
      : file_(request.folder / Concat(".featurewell-backfill-",
                                      HashBytes(Concat(request.start_us, " ", request.end_us, " ",
                                                       request.every_us)))),
        inputs_(HashBytes(inputs)) {
    std::ifstream lines(file_);
    for (std::string line; std::getline(lines, line);) finished_.insert(line);
  }

  bool Has(const Partition& partition) const { return finished_.contains(LineOf(partition)); }

  /// A line that is lost only means that its partition is written again.
  void Add(const Partition& partition) const {
    std::ofstream(file_, std::ios::app) << LineOf(partition) << '\n';
  }

  void Close() const {
    std::error_code ignored;
    fs::remove(file_, ignored);
  }

 private:
  std::string LineOf(const Partition& partition) const {
    std::error_code missing;
    const auto written = fs::last_write_time(FolderOf(partition.destination), missing);
    return Concat(partition.moment, " ", inputs_, " ", written.time_since_epoch().count());
  }

  fs::path file_;
  uint64_t inputs_;
  std::set<std::string> finished_;
};

Result<std::string> DescribeInputs(const Plan& plan, SourceOpener& opener) {
  std::string inputs;
  for (const OutputColumn& output : plan.outputs) inputs += " " + output.name;
  for (const Step& step : plan.steps) {
    inputs += ToJson(step.view).dump();
    for (const KeyBinding& key : step.keys) inputs += " " + key.origin.name;
    if (step.view.is_computed()) continue;
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, InView(step.name, opener.Open(step.view)));
    inputs += dataset->version();
  }
  return inputs;
}

Result<int64_t> CountPartitions(const BackfillRequest& request, const Plan& plan) {
  for (const Step& step : plan.steps) {
    if (step.view.requests.empty()) continue;
    return Error(ErrorKind::kArgument, "The view ", Quote(step.name), " needs the request source ",
                 Quote(step.view.requests[0].name),
                 ", which has no history. Backfill the views that it reads, or give it labels.");
  }
  if (request.every_us <= 0) {
    return Error(ErrorKind::kArgument, "every must be a positive duration.");
  }
  if (request.end_us < request.start_us) {
    return Error(ErrorKind::kArgument, "The backfill's start is after its end. Swap them.");
  }
  const Nanos count = ((Nanos{request.end_us} - request.start_us) / request.every_us) + 1;
  if (count <= kMostPartitions) return static_cast<int64_t>(count);
  return Error(ErrorKind::kArgument, "A backfill writes at most ", FormatCount(kMostPartitions),
               " partitions. Shorten the range, or raise every.");
}

Partition PartitionAt(int64_t index, const BackfillRequest& request, const KeysInOrderSeen& known) {
  constexpr int64_t kDayUs = kSecondsPerDay * 1'000'000;
  const int64_t moment = request.start_us + (index * request.every_us);
  const std::string text = FormatInstant(ToNanos(moment, TimeUnit::MICRO));
  std::string name = text;
  std::ranges::replace(name, ' ', 'T');
  if (request.start_us % kDayUs == 0 && request.every_us % kDayUs == 0) name.erase(name.find('T'));
  return {text,
          {.path = request.folder, .partition = {{"dt", name}}, .overwrite = true},
          std::ranges::upper_bound(known.seen_from_us, moment) - known.seen_from_us.begin()};
}

/// One job for all partitions, so that a source is read once for as many as fit in memory.
Result<DatasetPtr> LabelsOf(const std::vector<Partition>& partitions, const TablePtr& keys) {
  std::vector<Dataset::File> files;
  files.reserve(partitions.size());
  for (const Partition& partition : partitions) {
    files.push_back({.name = partition.moment,
                     .data = OpenTable(keys->Slice(0, partition.rows)),
                     .partition = {{kUsualTimeColumn, partition.moment}}});
  }
  return Dataset::Make("the keys of the backfill", files, {});
}

Status WritePartitions(const std::vector<Partition>& partitions, TrainingRun& run,
                       const Journal& journal) {
  const auto& given = run.job().schema;
  ARROW_ASSIGN_OR_RAISE(
      const auto schema,
      given->SetField(given->GetFieldIndex(kUsualTimeColumn),
                      arrow::field(kUsualTimeColumn, arrow::timestamp(TimeUnit::MICRO, "UTC"))));
  TablePtr unwritten;
  for (const Partition& partition : partitions) {
    int64_t left = partition.rows;
    const auto next = [&]() -> Result<TablePtr> {
      if (left == 0) return nullptr;
      if (!unwritten) {
        ARROW_ASSIGN_OR_RAISE(unwritten, run.Next());
      }
      TablePtr own = unwritten->Slice(0, left);
      unwritten = left < unwritten->num_rows() ? unwritten->Slice(left) : nullptr;
      left -= own->num_rows();
      return own;
    };
    ARROW_RETURN_NOT_OK(WriteTables(partition.destination, schema, next, run.execution()));
    journal.Add(partition);
  }
  return Status::OK();
}

}  // namespace

Result<BackfillReport> Backfill(const BackfillRequest& request, const ViewFinder& find,
                                SourceOpener& opener) {
  ARROW_ASSIGN_OR_RAISE(Plan plan, MakePlan({.projections = {request.view}}, find));
  ARROW_ASSIGN_OR_RAISE(const int64_t count, CountPartitions(request, plan));
  ARROW_ASSIGN_OR_RAISE(const std::string inputs, DescribeInputs(plan, opener));
  ARROW_ASSIGN_OR_RAISE(const KeysInOrderSeen known,
                        KeysUpTo(plan, ToNanos(request.end_us, TimeUnit::MICRO), opener));
  const Journal journal(request, inputs);
  BackfillReport report;
  std::vector<Partition> due;
  for (int64_t index = 0; index < count; ++index) {
    Partition partition = PartitionAt(index, request, known);
    report.rows += partition.rows;
    if (!journal.Has(partition)) due.push_back(std::move(partition));
  }
  report.partitions_written = std::ssize(due);
  report.partitions_resumed = count - report.partitions_written;
  if (!due.empty()) {
    ARROW_ASSIGN_OR_RAISE(DatasetPtr labels, LabelsOf(due, known.keys));
    ARROW_ASSIGN_OR_RAISE(auto job,
                          TrainingJob::Make(std::move(plan), std::move(labels), {}, opener));
    TrainingRun run(std::move(job), opener.execution().observer());
    ARROW_RETURN_NOT_OK(WritePartitions(due, run, journal));
  }
  journal.Close();
  return report;
}

}  // namespace featurewell
