#include <atomic>
#include <mutex>
#include <type_traits>
#include <utility>

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>

#include "api/feature_store.h"
#include "api/preloading_reader.h"
#include "featurewell/featurewell.h"

namespace featurewell {
namespace {

template <typename Work>
auto OrThrow(const Work& work) {
  auto outcome = Catching(work);
  if constexpr (std::is_same_v<decltype(outcome), Status>) {
    if (!outcome.ok()) throw Failure(outcome.message());
  } else {
    if (!outcome.ok()) throw Failure(outcome.status().message());
    return std::move(outcome).MoveValueUnsafe();
  }
}

template <typename Builder, typename Value>
void AddColumn(EntityRows& rows, std::string_view name, std::span<const Value> values) {
  rows.columns.push_back(OrThrow([&]() -> Result<ArrayPtr> {
    Builder builder;
    if constexpr (std::is_arithmetic_v<Value>) {
      ARROW_RETURN_NOT_OK(builder.AppendValues(values.data(), std::ssize(values)));
    } else {
      for (const Value& value : values) ARROW_RETURN_NOT_OK(builder.Append(value));
    }
    return builder.Finish();
  }));
  rows.names.emplace_back(name);
}

void RequireColumn(const OnlineResponse& response, size_t column) {
  if (column < response.size()) return;
  throw Failure(Concat("There is no column ", column, " among ", response.size(), "."));
}

}  // namespace

struct Request::Columns : EntityRows {};
struct Answer::Values : OnlineResponse {};

struct Repository::State {
  ProjectPtr project;
};

struct Reader::State {
  struct Started {
    std::mutex mutex;
    std::unique_ptr<PreloadingReader> owned;
    std::atomic<const PreloadingReader*> ready = nullptr;
  };

  const PreloadingReader& InThisProcess() const {
    Started& own = *started;
    if (const PreloadingReader* ready = own.ready) return *ready;
    const std::scoped_lock lock(own.mutex);
    if (!own.owned) {
      own.owned = OrThrow([&] { return PreloadingReader::Start(project, service, options); });
    }
    return *(own.ready = own.owned.get());
  }

  ProjectPtr project;
  std::string service;
  ReaderOptions options;
  PerProcess<Started> started;
};

Request::Request() : columns_(std::make_shared<Columns>()) {}

Request::Columns& Request::Own() {
  if (columns_.use_count() > 1) columns_ = std::make_shared<Columns>(*columns_);
  return *columns_;
}

Request& Request::Add(std::string_view name, std::span<const int64_t> values) {
  AddColumn<arrow::Int64Builder>(Own(), name, values);
  return *this;
}

Request& Request::Add(std::string_view name, std::span<const std::string> values) {
  AddColumn<arrow::StringBuilder>(Own(), name, values);
  return *this;
}

Request& Request::Add(ArrowArray* batch, ArrowSchema* schema) {
  const auto imported = OrThrow([&] { return arrow::ImportRecordBatch(batch, schema); });
  for (int c = 0; c < imported->num_columns(); ++c) {
    Own().names.push_back(imported->column_name(c));
    Own().columns.push_back(imported->column(c));
  }
  return *this;
}

Request& Request::At(std::chrono::system_clock::time_point now) {
  Own().now_us = std::chrono::floor<std::chrono::microseconds>(now.time_since_epoch()).count();
  return *this;
}

int64_t Answer::rows() const { return values_->rows; }

std::vector<std::string> Answer::names() const { return NamesOf(*values_->columns); }

std::string Answer::Fallback(size_t column) const {
  RequireColumn(*values_, column);
  return std::string(values_->FallbackOf(column));
}

std::vector<FieldStatus> Answer::Statuses(size_t column) const {
  RequireColumn(*values_, column);
  std::vector<FieldStatus> statuses;
  statuses.reserve(static_cast<size_t>(rows()));
  for (const ValueStatus status : values_->Statuses(column)) {
    statuses.push_back(static_cast<FieldStatus>(status));
  }
  return statuses;
}

void Answer::Export(ArrowArray* batch, ArrowSchema* schema) const {
  OrThrow([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto whole, values_->ToBatch());
    return arrow::ExportRecordBatch(*whole, batch, schema);
  });
}

Answer Reader::Read(const Request& request) const {
  const OnlineReader& reader = state_->InThisProcess().reader();
  Answer answer;
  answer.values_ =
      std::make_shared<Answer::Values>(OrThrow([&] { return reader.Read(*request.columns_); }));
  return answer;
}

ReaderStats Reader::stats() const { return state_->InThisProcess().stats(); }

Repository::Repository(const std::filesystem::path& folder) {
  state_ = std::make_shared<State>(OrThrow([&]() -> Result<ProjectPtr> {
    ARROW_ASSIGN_OR_RAISE(Config config, Config::Read(folder));
    return FeatureStore(std::move(config)).serving().project();
  }));
}

Reader Repository::MakeReader(const std::string& service, const ReaderOptions& options) const {
  Reader reader;
  reader.state_ = std::make_shared<Reader::State>(state_->project, service, options);
  reader.state_->InThisProcess();
  return reader;
}

}  // namespace featurewell
