#include "stream/intake.h"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include <arrow/table.h>

#include "expr/function.h"
#include "sources/formats.h"
#include "sources/source_expression.h"
#include "stream/bisect.h"
#include "stream/message_columns.h"

namespace featurewell::stream {
namespace {

/// As the store has it now or, if it is slow to say, as it last had it.
ViewState StateOf(const OnlineStore& store, const std::string& view) {
  const StorePatience patience(std::chrono::milliseconds(500));
  const SnapshotPtr manifest = store.Load().ValueOr(store.LastKnown());
  const ViewState* state = manifest->FindView(view);
  return state == nullptr ? ViewState() : *state;
}

}  // namespace

class Intake::Judging {
 public:
  Judging(Intake& intake, const Messages& given, const StreamArchive::Standing& standing,
          Execution& execution)
      : intake_(&intake),
        given_(&given),
        execution_(&execution),
        batch_(&intake.source_.batch_sources.front()) {
    for (const std::string& partition : given.partitions) before_.push_back(standing.Of(partition));
    after_ = before_;
    verdict_.addition.arrived_us = NowMicros();
  }

  Result<Verdict> Judge() && {
    TakeFresh();
    ARROW_ASSIGN_OR_RAISE(Decoder::Decoded decoded,
                          intake_->decoder_.Decode(verdict_.messages, *execution_));
    rows_ = decoded.rows;
    times_ = TimesOf(*rows_, batch_->timestamp_field);
    verdict_.emptied = std::move(decoded.emptied);
    for (auto& [row, why] : decoded.failures) Reject(row, Reason::kUndecodable, std::move(why));
    ARROW_RETURN_NOT_OK(RejectIncomplete(decoded.incomplete));
    RejectUntimely();
    ARROW_RETURN_NOT_OK(Stamp());
    for (const Judged& view : intake_->views_) {
      states_.push_back(view.store != nullptr ? StateOf(*view.store, view.layout->view.name)
                                              : ViewState());
    }
    for (bool has_rejected = true; has_rejected;) {
      ARROW_RETURN_NOT_OK(Gather());
      ARROW_ASSIGN_OR_RAISE(has_rejected, RejectUnfit());
    }
    for (size_t v = 0; v < states_.size(); ++v) {
      ARROW_RETURN_NOT_OK(Report(intake_->views_[v], states_[v]));
    }
    Conclude();
    return std::move(verdict_);
  }

 private:
  Nanos arrival() const { return ToNanos(verdict_.addition.arrived_us, TimeUnit::MICRO); }

  /// The first reason stands.
  void Reject(int64_t row, Reason reason, std::string detail) {
    verdict_.rejections.try_emplace(row, Rejection{reason, std::move(detail)});
  }

  bool IsRejected(int64_t row) const { return verdict_.rejections.contains(row); }

  void TakeFresh() {
    std::vector<const Message*> last(after_.size());
    verdict_.messages.reserve(given_->all.size());
    for (const Message& message : given_->all) {
      Position& position = after_[message.partition];
      if (message.place < position.next) continue;
      position.next = message.place + 1;
      last[message.partition] = &message;
      if (message.is_marker) continue;
      if (message.offset == 0) position.first_print = PrintOf(message.value);
      verdict_.messages.push_back(message);
    }
    for (size_t p = 0; p < last.size(); ++p) {
      if (last[p] != nullptr) {
        after_[p].last_print = last[p]->is_marker ? 0 : PrintOf(last[p]->value);
      }
    }
  }

  /// The rows that no view can place.
  std::vector<int64_t> KeylessRows() const {
    std::vector<uint32_t> views_without(times_.size());
    for (const Judged& view : intake_->views_) {
      arrow::ArrayVector keys;
      for (const Field& key : view.layout->view.keys) {
        const ColumnPtr column = rows_->GetColumnByName(key.name);
        if (column->null_count() > 0) keys.push_back(column->chunk(0));
      }
      if (keys.empty()) return {};
      for (int64_t row = 0; row < rows_->num_rows(); ++row) {
        const auto is_null = [row](const ArrayPtr& key) { return key->IsNull(row); };
        if (std::ranges::any_of(keys, is_null)) ++views_without[static_cast<size_t>(row)];
      }
    }
    std::vector<int64_t> keyless;
    for (size_t row = 0; row < views_without.size(); ++row) {
      if (views_without[row] == intake_->views_.size()) {
        keyless.push_back(static_cast<int64_t>(row));
      }
    }
    return keyless;
  }

  /// Those of `lacking` for which the source's `where` is true.
  Result<std::vector<int64_t>> Wanted(const std::map<int64_t, std::string>& lacking) const {
    const auto keys = std::views::keys(lacking);
    std::vector<int64_t> all(keys.begin(), keys.end());
    if (batch_->where.empty() || all.empty()) return all;
    ARROW_ASSIGN_OR_RAISE(TablePtr rows,
                          KeepRows(rows_, [&](int64_t row) { return lacking.contains(row); }));
    const auto numbers = std::make_shared<arrow::Int64Array>(all.size(), arrow::Buffer::Wrap(all));
    ARROW_RETURN_NOT_OK(SetColumn(rows, kPushId, numbers));
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset,
                          Dataset::Make("the messages", {{.data = OpenTable(rows)}}, {}));
    const Result<TablePtr> kept = ReadFiltered(dataset, batch_->where, *execution_);
    if (!kept.ok()) return all;
    std::vector<int64_t> wanted;
    for (const ArrayPtr& piece : (*kept)->GetColumnByName(kPushId)->chunks()) {
      std::copy_n(piece->data()->GetValues<int64_t>(1), piece->length(),
                  std::back_inserter(wanted));
    }
    return wanted;
  }

  Status RejectIncomplete(std::map<int64_t, std::string>& lacking) {
    for (std::string& names : std::views::values(lacking)) {
      names = Concat("It lacks ", names,
                     ". A row replaces all of its key's features, so give each, if only as null.");
    }
    for (const int64_t row : KeylessRows()) {
      lacking[row] = Concat("It has no value for the key ",
                            QuoteAll(NamesOf(intake_->views_[0].layout->view.keys)), ".");
    }
    ARROW_ASSIGN_OR_RAISE(const auto wanted, Wanted(lacking));
    for (const int64_t row : wanted) Reject(row, Reason::kIncomplete, std::move(lacking[row]));
    return Status::OK();
  }

  void RejectUntimely() {
    const Nanos allowed = ToNanos(batch_->allowed_lateness_us, TimeUnit::MICRO);
    const int64_t now = ClampToInt64(arrival());
    const std::string& own_name = intake_->source_.timestamp_field;
    for (int64_t row = 0; row < std::ssize(times_); ++row) {
      const int64_t time = times_[static_cast<size_t>(row)];
      const Message& message = verdict_.messages[static_cast<size_t>(row)];
      Watermark& watermark = after_[message.partition].watermark;
      if (time == kEarliestNanos) {
        Reject(row, Reason::kIncomplete,
               Concat("It has no time in ",
                      Quote(own_name.empty() ? batch_->timestamp_field : own_name), "."));
      } else if (time > now + kClockSlack) {
        Reject(
            row, Reason::kFuture,
            Concat("It is dated ", FormatInstant(time), ", over five minutes ahead of the clock (",
                   FormatInstant(now), " UTC). Check its time zone and unit."));
      } else if (message.letter.empty() && !IsRejected(row)) {
        const Nanos behind = Nanos{watermark.time} - time;
        if (behind > 0) verdict_.lateness.push_back(ClampToInt64(behind));
        if (behind > allowed) {
          Reject(row, Reason::kLate,
                 Concat("It is dated ", FormatInstant(time), ", ", FormatDuration(behind),
                        " behind its partition's watermark, and allowed_lateness is ",
                        FormatDuration(allowed), "."));
        }
        watermark.Observe(std::min(time, now));
      }
    }
  }

  Status Stamp() {
    std::vector<uint64_t> partitions;
    std::ranges::transform(given_->partitions, std::back_inserter(partitions), StreamedId::HashOf);
    std::string bytes(verdict_.messages.size() * StreamedId::kBytes, 0);
    std::vector<int32_t> ends{0};
    ends.reserve(verdict_.messages.size() + 1);
    for (const Message& message : verdict_.messages) {
      StreamedId{partitions[message.partition], message.place}.WriteTo(
          &bytes[static_cast<size_t>(ends.back())]);
      ends.push_back(ends.back() + static_cast<int32_t>(StreamedId::kBytes));
    }
    const auto ids = std::make_shared<arrow::BinaryArray>(
        rows_->num_rows(), arrow::Buffer::FromVector(std::move(ends)),
        arrow::Buffer::FromString(std::move(bytes)));
    PushedRows stamped{rows_};
    ARROW_RETURN_NOT_OK(stamped.Stamp(ids, arrival(), *batch_));
    rows_ = stamped.table;
    const ColumnPtr own = rows_->GetColumnByName(batch_->available_at_column);
    if (!own || own->null_count() == 0) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(
        const arrow::Datum filled,
        expr::Compute("coalesce", {own->chunk(0), rows_->GetColumnByName(kArrivedAt)->chunk(0)}));
    return SetColumn(rows_, batch_->available_at_column, filled.make_array());
  }

  Status Gather() {
    accepted_.resize(times_.size());
    std::iota(accepted_.begin(), accepted_.end(), 0);
    TablePtr rows = rows_;
    if (!verdict_.rejections.empty()) {
      std::erase_if(accepted_, [&](int64_t row) { return IsRejected(row); });
      ARROW_ASSIGN_OR_RAISE(rows, KeepRows(rows_, [&](int64_t row) { return !IsRejected(row); }));
    }
    verdict_.events = Events(std::move(rows));
    return Status::OK();
  }

  /// Returns whether there were any.
  Result<bool> RejectUnfit() {
    const size_t before = verdict_.rejections.size();
    const auto reject = [&](int64_t row, const Status& why) {
      Reject(accepted_[static_cast<size_t>(row)], Reason::kUndecodable, why.message());
      return Status::OK();
    };
    for (size_t v = 0; v < states_.size(); ++v) {
      const LayoutPtr& layout = intake_->views_[v].layout;
      ARROW_ASSIGN_OR_RAISE(
          const auto* encoded,
          InView(layout->view.name, verdict_.events.For(layout, nullptr, *execution_)));
      for (const auto& [row, why] : encoded->unfit) {
        ARROW_RETURN_NOT_OK(reject(row, Status::Invalid(why)));
      }
      const auto check_vectors = [&](int64_t first, int64_t count) {
        return RequireVectorLengths(states_[v], *layout,
                                    *verdict_.events.rows()->Slice(first, count));
      };
      ARROW_RETURN_NOT_OK(Bisect(0, std::ssize(accepted_), check_vectors, reject));
    }
    return verdict_.rejections.size() > before;
  }

  /// Of the events that the view is not going to count.
  Status Report(Judged& view, const ViewState& state) {
    const std::string& name = view.layout->view.name;
    ARROW_ASSIGN_OR_RAISE(const auto* encoded,
                          verdict_.events.For(view.layout, nullptr, *execution_));
    if (encoded->unplaced > 0) verdict_.null_keys[name] = encoded->unplaced;
    const Version* active = state.FindVersion(state.active);
    if (active == nullptr || !view.layout->has_events()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto split, view.taken_over.Sort(*encoded, active->cut,
                                                                 *intake_->project_, *execution_));
    verdict_.repeats += split.repeats;
    for (const int64_t row : split.late) {
      Reject(accepted_[static_cast<size_t>(row)], Reason::kBeforeTheCut,
             Concat("The view ", Quote(name), " counts its batch source up to ",
                    FormatInstant(Nanos{active->cut} - 1),
                    ", and that lacks this event. Add it there and publish, or give the source an ",
                    "event_id_column and a longer allowed_lateness."));
    }
    return Status::OK();
  }

  void Conclude() {
    StreamArchive::Addition& addition = verdict_.addition;
    for (size_t p = 0; p < after_.size(); ++p) {
      if (after_[p].next == before_[p].next) continue;
      addition.before[given_->partitions[p]] = before_[p];
      addition.after[given_->partitions[p]] = after_[p];
    }
    addition.rows = verdict_.events.rows();
    addition.newest_event = kEarliestNanos;
    for (const int64_t row : accepted_) {
      addition.newest_event = std::max(addition.newest_event, times_[static_cast<size_t>(row)]);
      const std::string_view letter = verdict_.messages[static_cast<size_t>(row)].letter;
      if (!letter.empty()) addition.revived.emplace_back(letter);
    }
  }

  Intake* intake_;
  const Messages* given_;
  Execution* execution_;
  const Source* batch_;
  std::vector<Position> before_;
  std::vector<Position> after_;
  std::vector<ViewState> states_;
  TablePtr rows_;
  std::vector<int64_t> times_;
  std::vector<int64_t> accepted_;
  Verdict verdict_;
};

Result<Intake> Intake::Make(ProjectPtr project, Source source,
                            const std::vector<FeatureView>& views, Execution& execution) {
  Intake intake;
  SourceOpener opener(project->Locations({}), execution);
  ARROW_ASSIGN_OR_RAISE(const MessageColumns wanted, MessageColumns::Of(views, *project, opener));
  for (const LayoutPtr& layout : wanted.layouts) {
    intake.views_.push_back({layout, VersionedStoreOf(layout->view, *project)});
  }
  ARROW_ASSIGN_OR_RAISE(intake.decoder_, About("Source", source.name, ErrorKind::kDefinition,
                                               Decoder::Make(source, wanted.columns)));
  intake.project_ = std::move(project);
  intake.source_ = std::move(source);
  return intake;
}

Result<Verdict> Intake::Judge(const Messages& messages, const StreamArchive::Standing& standing,
                              Execution& execution) {
  return Judging(*this, messages, standing, execution).Judge();
}

}  // namespace featurewell::stream
