#include "stream/follower.h"

#include <algorithm>
#include <ranges>

#include <arrow/table.h>

#include "stream/exporter.h"
#include "stream/input.h"
#include "stream/store_sink.h"
#include "stream/stored_marks.h"

namespace featurewell::stream {

Execution ExecutionUntil(std::stop_token stop, Resources resources) {
  return Execution(resources,
                   [own = std::move(stop)](std::string_view /*stage*/, double /*share*/) {
                     return !own.stop_requested();
                   });
}

bool Follower::Has(const Positions& positions) const {
  return failure_.ok() && std::ranges::all_of(positions, [&](const auto& entry) {
           const auto mark = done_.find(entry.first);
           return mark != done_.end() && mark->second.next >= entry.second.next;
         });
}

Status Follower::Write(Events& events, Execution& execution) const {
  const int64_t count = events.rows()->num_rows();
  if (count == 0) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const int64_t unfit,
                        Catching([&] { return sink_->Write(events, execution); }));
  const StringMap labels{{"pipeline", route_.pipeline.name}};
  place_->metrics->Add(Metrics::Counter::kWritten, labels, count);
  place_->metrics->Add(Metrics::Counter::kUnfit, labels, unfit);
  if (unfit > 0) {
    Log::Write(Log::Level::kWarning, "unfit",
               {{"pipeline", route_.pipeline.name}, {"count", unfit}});
  }
  std::vector<int64_t> delays = TimesOf(*events.rows(), route_.view.source.timestamp_field);
  for (const Nanos now = Now(); int64_t& delay : delays) {
    delay = ClampToInt64(std::max<Nanos>(now - delay, 0));
  }
  place_->metrics->Observe(Metrics::Histogram::kDelay, labels, delays);
  return execution.Advance(0);
}

void Follower::Deliver(Events& events, const StreamArchive::Addition& addition,
                       Execution& execution) {
  // An export takes much longer, and gains from taking many batches at once.
  if (!sink_ || !failure_.ok() || route_.pipeline.is_export()) return;
  if (const Status written = Write(events, execution); !written.ok()) return Fail(written);
  for (const auto& [partition, after] : addition.after) {
    const auto mark = promised_.find(partition);
    if (mark != promised_.end() && mark->second.next == addition.before.at(partition).next) {
      mark->second = {after.next, after.file};
    }
  }
  if (!backlog_.valid()) done_ = promised_;
}

Status Follower::WorkOff(Marks from, const Positions& to) const {
  std::vector<std::string> unknown = PartitionsOf(to);
  std::erase_if(unknown, [&](const std::string& partition) { return from.contains(partition); });
  if (!unknown.empty() || to.empty()) {
    ARROW_ASSIGN_OR_RAISE(std::optional<Marks> own, sink_->Load(unknown));
    if (!own) {
      ARROW_ASSIGN_OR_RAISE(
          own,
          ArchiveOf(*place_->project).jobs().ProgressOf(route_.pipeline.name, place_->archive_id));
    }
    from.merge(own.value_or(Marks()));
  }
  const Backlog backlog = Backlog::Between(from, to);
  if (backlog.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const int64_t oldest, sink_->OldestUseful(NewestWatermark(to)));
  Execution execution = ExecutionUntil(stop_.get_token());
  return backlog.Read(place_->archive, oldest, execution,
                      [&](Events& events) { return Write(events, execution); });
}

Status Follower::OpenSink() {
  if (sink_) return Status::OK();
  if (route_.pipeline.is_export()) {
    return Exporter::Open(place_->project, route_, place_->history).Value(&sink_);
  }
  return MakeStoreSink(place_->project, route_.view, route_.pipeline.sink.name, place_->archive_id)
      .Value(&sink_);
}

void Follower::Collect() {
  if (!backlog_.valid() ||
      backlog_.wait_for(Clock::duration::zero()) != std::future_status::ready) {
    return;
  }
  if (const Status outcome = backlog_.get(); !outcome.ok()) return Fail(outcome);
  // It is empty if a batch has failed meanwhile.
  done_ = promised_;
  if (failure_.ok() || Clock::now() < retry_at_) return;
  failure_ = Status::OK();
  place_->history.Note("resumed", route_.pipeline.name);
}

void Follower::CatchUp(const Positions& owned, bool may_start) {
  Collect();
  for (Marks* marks : {&saved_, &done_, &promised_}) {
    std::erase_if(*marks, [&](const auto& entry) { return !owned.contains(entry.first); });
  }
  if (backlog_.valid() || !may_start || Clock::now() < retry_at_) return;
  if (sink_ && Has(owned)) {
    for (auto& [partition, mark] : done_) mark.file = std::max(mark.file, owned.at(partition).file);
    promised_ = done_;
    return;
  }
  if (const Status opened = OpenSink(); !opened.ok()) return Fail(opened);
  promised_ = MarksOf(owned);
  backlog_ = std::async(std::launch::async, [this, from = done_, owned] {
    return Catching([&] { return WorkOff(from, owned); });
  });
  // The usual backlog is short, and then rows with equal times keep the order of their arrival.
  if (failure_.ok() && !route_.pipeline.is_export()) {
    backlog_.wait_for(std::chrono::milliseconds(250));
  }
  Collect();
}

Marks Follower::Checkpoint() {
  if (!sink_ || !failure_.ok() || (backlog_.valid() && done_.empty())) return {};
  // Each file that was ever streamed has a mark, and that never moves again.
  Marks moved = done_;
  std::erase_if(moved, [&](const auto& entry) {
    const auto before = saved_.find(entry.first);
    return !IsOfTopic(entry.first) && before != saved_.end() &&
           before->second.next == entry.second.next;
  });
  const Result<bool> is_whole = Catching([&] { return sink_->Save(saved_, moved); });
  if (is_whole.ValueOr(false)) {
    saved_ = done_;
    return moved;
  }
  is_whole.ok() ? Forget() : Fail(is_whole.status());
  return {};
}

void Follower::Fail(const Status& failure) {
  if (failure.message() != failure_.message() && !failure.IsCancelled()) {
    place_->history.Note("failing", Concat(route_.pipeline.name, ": ", failure.message()),
                         Log::Level::kError);
  }
  failure_ = failure;
  retry_at_ = Clock::now() + std::chrono::seconds(1);
  Forget();
}

void Follower::Forget() { saved_ = done_ = promised_ = {}; }

}  // namespace featurewell::stream
