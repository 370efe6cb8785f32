#include <algorithm>
#include <optional>
#include <ranges>
#include <span>
#include <utility>

#include "stream/input.h"
#include "stream/kafka.h"

namespace featurewell::stream {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPatienceMs = 10'000;

/// One member of a consumer group. The group only shares out the partitions: each is read from its
/// position in the archive, and what is committed to Kafka is for tools that watch the lag.
///
/// It starts one message early, to see that the partition still has the message that it had.
class TopicInput final : public Input {
 public:
  TopicInput(StreamArchive archive, History history)
      : archive_(std::move(archive)), history_(std::move(history)) {}

  ~TopicInput() override {
    if (kafka_) rd_kafka_consumer_close(kafka_->get());
  }

  Status Subscribe(const Endpoint& topic, const std::string& group) {
    const auto reset = topic.settings.find("auto.offset.reset");
    starts_at_end_ = reset != topic.settings.end() && reset->second == "latest";
    const auto rebalance = [this](rd_kafka_resp_err_t event,
                                  rd_kafka_topic_partition_list_t& list) {
      failure_ &= Catching([&] { return Rebalance(event, list); });
    };
    ARROW_ASSIGN_OR_RAISE(
        kafka_, Kafka::Open(topic, {.usual = {{"group.id", group},
                                              {"session.timeout.ms", "10000"},
                                              {"heartbeat.interval.ms", "1000"},
                                              {"topic.metadata.refresh.interval.ms", "10000"},
                                              {"queued.min.messages", "500000"}},
                                    .fixed = {{"enable.auto.commit", "false"},
                                              {"enable.auto.offset.store", "false"},
                                              {"enable.partition.eof", "true"},
                                              {"auto.offset.reset", "earliest"}},
                                    .on_rebalance = rebalance,
                                    .on_cut_off = [this] { is_cut_off_ = true; }}));
    return Check(
        rd_kafka_subscribe(kafka_->get(), ListOf(topic.name, {{RD_KAFKA_PARTITION_UA, 0}}).get()));
  }

  Status Poll(Messages& into, std::chrono::milliseconds patience) override {
    if (into.all.empty()) {
      into.partitions.clear();
      for (Partition& partition : std::views::values(partitions_)) partition.index.reset();
    }
    for (auto wait = static_cast<int>(patience.count()); !into.is_full() && failure_.ok();
         wait = 0) {
      const KafkaMessage message(rd_kafka_consumer_poll(kafka_->get(), wait));
      if (!message) break;
      ARROW_ASSIGN_OR_RAISE(const bool goes_on, Take(*message, into));
      if (!goes_on) break;
    }
    // Nothing tells it when a broker is back, unless that has messages for it.
    if (is_cut_off_ && into.all.empty()) {
      const Status reached = kafka_->Extents(std::chrono::milliseconds(250)).status();
      is_cut_off_ = !reached.ok() && KindOf(reached) != ErrorKind::kSourceMissing;
    }
    return failure_;
  }

  std::vector<std::string> Partitions() const override {
    std::vector<std::string> names;
    for (const Partition& partition : std::views::values(partitions_)) {
      names.push_back(partition.name);
    }
    return names;
  }

  bool is_at_end() const override {
    return is_assigned_ &&
           std::ranges::all_of(std::views::values(partitions_), &Partition::has_seen_end);
  }

  bool leads() const override { return partitions_.contains(0); }

  std::map<std::string, int64_t> Ends() const override {
    std::map<std::string, int64_t> ends;
    for (const auto& [number, partition] : partitions_) {
      if (const int64_t high = KnownExtent(number).high; high >= 0) {
        ends[partition.name] = partition.start.base + high;
      }
    }
    return ends;
  }

  void Commit(const Marks& marks) override {
    // Committing now and then even with no news mends a commit that was lost.
    const bool is_due = Clock::now() > committed_at_ + std::chrono::seconds(30);
    std::map<int32_t, int64_t> offsets;
    for (const auto& [number, partition] : partitions_) {
      const auto mark = marks.find(partition.name);
      if (mark != marks.end() && mark->second.next > partition.start.base) {
        offsets[number] = mark->second.next - partition.start.base;
      }
    }
    if (offsets.empty() || (offsets == committed_ && !is_due)) return;
    rd_kafka_commit(kafka_->get(), ListOf(kafka_->topic(), offsets).get(), /*async=*/1);
    committed_ = std::move(offsets);
    committed_at_ = Clock::now();
  }

  Status problem() const override {
    if (is_cut_off_) return kafka_->Failure("no broker can be reached");
    // The library repeats a lasting problem within this time.
    return Clock::now() < problem_at_ + std::chrono::seconds(45) ? problem_ : Status::OK();
  }

 private:
  struct Partition {
    std::string name;
    Position start;
    int64_t expected = 0;  ///< The offset of the next message.
    bool is_unchecked = false;
    bool is_rewound = false;  ///< To its first message, since it is not as it was.
    bool has_seen_end = false;
    std::optional<uint32_t> index;  ///< Into the partitions of the batch that is being filled.
  };

  Status Check(rd_kafka_resp_err_t code) const {
    return code == RD_KAFKA_RESP_ERR_NO_ERROR ? Status::OK()
                                              : kafka_->Failure(rd_kafka_err2str(code));
  }

  Status Check(rd_kafka_error_t* error) const {
    const std::shared_ptr<rd_kafka_error_t> owner(error, rd_kafka_error_destroy);
    return Check(rd_kafka_error_code(error));
  }

  Kafka::Extent KnownExtent(int32_t number) const {
    Kafka::Extent extent{-1, -1};
    rd_kafka_get_watermark_offsets(kafka_->get(), kafka_->topic().c_str(), number, &extent.low,
                                   &extent.high);
    return extent;
  }

  /// Returns the offset to read from.
  int64_t Start(int32_t number, const StreamArchive::Standing& standing) {
    const std::string name = PartitionName(kafka_->topic(), number);
    const Position start = standing.Of(name);
    const bool is_unchecked = start.last_print != 0;
    const int64_t offset = start.next - start.base - (is_unchecked ? 1 : 0);
    partitions_[number] = {name, start, offset, is_unchecked};
    if (offset > 0) return offset;
    const auto is_of_this_topic = [&](const auto& entry) {
      return entry.first.starts_with(kafka_->topic() + "/");
    };
    return starts_at_end_ && std::ranges::none_of(standing.positions, is_of_this_topic)
               ? RD_KAFKA_OFFSET_END
               : RD_KAFKA_OFFSET_BEGINNING;
  }

  Status Rebalance(rd_kafka_resp_err_t event, rd_kafka_topic_partition_list_t& list) {
    rd_kafka_t* handle = kafka_->get();
    const char* protocol = rd_kafka_rebalance_protocol(handle);
    const bool is_gradual = protocol != nullptr && std::string_view(protocol) == "COOPERATIVE";
    const std::span entries(list.elems, static_cast<size_t>(list.cnt));
    committed_.clear();
    if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
      for (const auto& entry : entries) partitions_.erase(entry.partition);
      is_assigned_ = false;
      return is_gradual ? Check(rd_kafka_incremental_unassign(handle, &list))
                        : Check(rd_kafka_assign(handle, nullptr));
    }
    // The library must get an answer in any case. After a failure, no message is taken.
    const Result<StreamArchive::Standing> standing = archive_.Read();
    for (auto& entry : entries) entry.offset = Start(entry.partition, standing.ValueOr({}));
    ARROW_RETURN_NOT_OK(is_gradual ? Check(rd_kafka_incremental_assign(handle, &list))
                                   : Check(rd_kafka_assign(handle, &list)));
    is_assigned_ = true;
    history_.Note("assigned", partitions_.empty() ? "no partition" : QuoteAll(Partitions()));
    return standing.status();
  }

  Status Seek(int32_t number, int64_t offset) {
    const PartitionList list = ListOf(kafka_->topic(), {{number, offset}});
    ARROW_RETURN_NOT_OK(Check(rd_kafka_seek_partitions(kafka_->get(), list.get(), kPatienceMs)));
    return Check(list->elems->err);
  }

  /// Returns whether more may join the batch.
  Result<bool> Take(const rd_kafka_message_t& message, Messages& into) {
    const bool is_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_end) {
      problem_ = kafka_->Failure(rd_kafka_message_errstr(&message));
      problem_at_ = Clock::now();
      if (message.err == RD_KAFKA_RESP_ERR__FATAL) return problem_;
      return true;
    }
    problem_ = Status::OK();
    is_cut_off_ = false;
    const auto found = partitions_.find(message.partition);
    if (found == partitions_.end()) return true;
    Partition& partition = found->second;
    partition.has_seen_end = (partition.has_seen_end || is_end) && !partition.is_rewound;
    const int64_t offset = message.offset - (is_end ? 1 : 0);
    if (is_end && (offset < partition.expected || partition.is_rewound)) return true;
    const bool is_another = !is_end && partition.is_unchecked && offset == partition.expected &&
                            PrintOf(ValueOf(message)) != partition.start.last_print;
    if (is_another || offset < partition.expected || partition.is_rewound) {
      // What is in the batch comes first, since it moves the position.
      const bool is_first = !is_another && into.all.empty();
      partition.is_rewound = true;
      partition.has_seen_end = false;
      ARROW_RETURN_NOT_OK(is_first ? StartAnew(message)
                                   : Seek(message.partition, RD_KAFKA_OFFSET_BEGINNING));
      return false;
    }
    if (offset > partition.expected) NoteGap(message.partition, partition);
    partition.expected = offset + 1;
    partition.is_unchecked = false;
    if (!partition.index) partition.index = into.IndexOf(partition.name);
    Message taken{*partition.index, is_end, offset, partition.start.base + offset};
    if (!is_end) {
      taken.key = KeyOf(message);
      taken.value = ValueOf(message);
    }
    into.Add(taken);
    return true;
  }

  /// Compaction and transactions leave gaps too, but not before the partition's first message.
  void NoteGap(int32_t number, const Partition& partition) const {
    const int64_t unread = partition.expected + (partition.is_unchecked ? 1 : 0);
    const int64_t low = KnownExtent(number).low;
    if (unread == 0 || low <= unread) return;
    history_.Note(
        "lost",
        Concat("Kafka removed ", FormatCount(low - unread), " messages of ", Quote(partition.name),
               " before they were read. Publish from a batch source that has them."),
        Log::Level::kError);
  }

  /// The partition no longer has what was read of it. `first` is what it starts with now.
  Status StartAnew(const rd_kafka_message_t& first) {
    const Partition& partition = partitions_.at(first.partition);
    ARROW_ASSIGN_OR_RAISE(StreamArchive::Standing standing, archive_.Read());
    const Position known = standing.Of(partition.name);
    // Otherwise another job has seen to it already.
    if (known.base == partition.start.base) {
      const bool is_new = first.offset == 0 && PrintOf(ValueOf(first)) != known.first_print;
      Kafka::Extent extent;
      ARROW_RETURN_NOT_OK(Check(
          rd_kafka_query_watermark_offsets(kafka_->get(), kafka_->topic().c_str(), first.partition,
                                           &extent.low, &extent.high, kPatienceMs)));
      const int64_t offset = is_new ? 0 : std::min(extent.high, known.next - known.base);
      ARROW_RETURN_NOT_OK(archive_.Rebase(partition.name, known, offset));
      history_.Note(
          "reset",
          Concat(Quote(partition.name), is_new ? " has been made anew" : " has lost its end",
                 ", and is read from the offset ", offset, "."),
          Log::Level::kWarning);
      ARROW_ASSIGN_OR_RAISE(standing, archive_.Read());
    }
    return Seek(first.partition, Start(first.partition, standing));
  }

  StreamArchive archive_;
  History history_;
  bool starts_at_end_ = false;
  bool is_assigned_ = false;
  bool is_cut_off_ = false;
  std::map<int32_t, Partition> partitions_;
  std::map<int32_t, int64_t> committed_;
  Clock::time_point committed_at_;
  Status failure_;
  Status problem_;
  Clock::time_point problem_at_;
  std::unique_ptr<Kafka> kafka_;
};

}  // namespace

Result<InputPtr> OpenTopic(const Source& source, const std::string& group, StreamArchive archive,
                           History history) {
  auto input = std::make_unique<TopicInput>(std::move(archive), std::move(history));
  ARROW_RETURN_NOT_OK(input->Subscribe(source.topic, group));
  return input;
}

}  // namespace featurewell::stream
