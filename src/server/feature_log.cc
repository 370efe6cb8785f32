#include "server/feature_log.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <arrow/table.h>
#include <arrow/util/byte_size.h>

#include "runtime/hash.h"
#include "runtime/periodic.h"
#include "sources/writer.h"

namespace featurewell::server {
namespace {

constexpr int64_t kMostQueuedBytes = int64_t{256} * 1024 * 1024;
constexpr int64_t kFileBytes = int64_t{64} * 1024 * 1024;

int64_t BytesOf(const arrow::ArrayData& data) {
  constexpr int64_t kEachArray = 600;
  int64_t bytes = kEachArray;
  for (const auto& buffer : data.buffers) bytes += buffer ? buffer->size() : 0;
  for (const auto& child : data.child_data) bytes += BytesOf(*child);
  return bytes;
}

int64_t BytesOf(const OnlineResponse& response) {
  int64_t bytes = response.rows * std::ssize(response.matches) * int64_t{sizeof(Matches::Match)};
  for (const ColumnPtr& column : response.arrays) {
    for (const ArrayPtr& piece : column->chunks()) bytes += BytesOf(*piece->data());
  }
  return bytes;
}

std::string DayOf(const LogEntry& entry) {
  return FormatInstant(ToNanos(entry.time_us, TimeUnit::MICRO)).substr(0, 10);
}

Status WriteFile(const std::filesystem::path& folder, const std::vector<TablePtr>& tables) {
  ARROW_ASSIGN_OR_RAISE(const TablePtr all, arrow::ConcatenateTables(tables));
  Execution execution({.threads = 1});
  return WriteTable({.path = folder / Concat(NowMicros(), "-", ToHex(RandomId()), ".parquet")}, all,
                    execution);
}

}  // namespace

FeatureLog::FeatureLog(std::filesystem::path repo_folder, std::chrono::seconds flush_interval,
                       Metrics& metrics, Log& log)
    : repo_folder_(std::move(repo_folder)),
      flush_interval_(flush_interval),
      metrics_(&metrics),
      log_(&log),
      writer_(Periodically(std::chrono::milliseconds(100), [this] {
        Gather();
        Write(/*is_last=*/false);
      })) {}

FeatureLog::~FeatureLog() {
  writer_ = {};
  std::ignore = Catching([&] {
    Gather();
    Write(/*is_last=*/true);
    return Status::OK();
  });
}

void FeatureLog::Configure(const std::vector<FeatureService>& services) {
  const std::scoped_lock lock(mutex_);
  targets_.clear();
  for (const FeatureService& service : services) {
    if (!service.log_path.empty()) {
      targets_[service.name] = {service.log_path, service.log_sample_rate};
    }
  }
}

void FeatureLog::Offer(std::string_view service, const std::string& request_id,
                       std::shared_ptr<const OnlineResponse> response) {
  const double draw = static_cast<double>(HashBytes(request_id) >> 11U) * 0x1p-53;
  std::unique_lock lock(mutex_);
  const auto target = targets_.find(service);
  if (target == targets_.end() || draw >= target->second.sample_rate || response->rows == 0) return;
  if (queued_bytes_ < kMostQueuedBytes) {
    queued_bytes_ += BytesOf(*response);
    queued_[target->second.folder].push_back({request_id, NowMicros(), std::move(response)});
    return;
  }
  lock.unlock();
  Lose(response->rows, Status::Invalid("The log cannot keep up. Lower its sample_rate."));
}

void FeatureLog::Lose(int64_t rows, const Status& cause) {
  metrics_->unlogged_rows.Increment(static_cast<double>(rows));
  log_->Tally(Log::Level::kError, "feature_log_lost_rows", {{"error", cause.message()}});
}

void FeatureLog::Gather() {
  constexpr int64_t kDayUs = kSecondsPerDay * 1'000'000;
  std::unique_lock lock(mutex_);
  auto queued = std::exchange(queued_, {});
  queued_bytes_ = 0;
  lock.unlock();
  for (auto& [folder, entries] : queued) {
    const auto kind = [](const LogEntry& entry) {
      return std::pair(entry.response->columns.get(), entry.time_us / kDayUs);
    };
    std::ranges::sort(entries, {}, [](const LogEntry& entry) {
      return std::pair(entry.response->columns.get(), entry.time_us);
    });
    for (std::span rest(entries); !rest.empty();) {
      const std::span alike(rest.begin(), std::ranges::upper_bound(rest, kind(rest[0]), {}, kind));
      rest = rest.subspan(alike.size());
      const Result<TablePtr> table = Catching([&] { return LogRows(alike); });
      if (!table.ok()) {
        for (const LogEntry& entry : alike) Lose(entry.response->rows, table.status());
        continue;
      }
      Unwritten& file = unwritten_[{repo_folder_ / folder / ("log_date=" + DayOf(alike[0])),
                                    (*table)->schema()->ToString()}];
      file.tables.push_back(*table);
      file.rows += (*table)->num_rows();
      file.bytes += arrow::util::TotalBufferSize(**table);
    }
  }
}

void FeatureLog::Write(bool is_last) {
  const auto now = std::chrono::steady_clock::now();
  for (auto each = unwritten_.begin(); each != unwritten_.end();) {
    Unwritten& file = each->second;
    const bool cannot_wait = is_last || file.bytes >= kFileBytes;
    if (!cannot_wait && now < file.since + flush_interval_) {
      ++each;
      continue;
    }
    const Status written = Catching([&] { return WriteFile(each->first.first, file.tables); });
    if (written.ok()) {
      metrics_->logged_rows.Increment(static_cast<double>(file.rows));
    } else if (cannot_wait) {
      Lose(file.rows, written);
    } else {
      Log::Write(Log::Level::kWarning, "feature_log_delayed", {{"error", written.message()}});
      file.since = now;
      continue;
    }
    each = unwritten_.erase(each);
  }
}

}  // namespace featurewell::server
