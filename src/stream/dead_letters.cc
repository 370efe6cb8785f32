#include "stream/dead_letters.h"

#include <fstream>
#include <limits>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <arrow/util/base64.h>
#include <arrow/util/utf8.h>

#include "model/loose_json.h"
#include "model/rfc3339.h"
#include "runtime/hash.h"
#include "sources/atomic_output.h"

namespace featurewell::stream {
namespace {

namespace fs = std::filesystem;

const std::string kHeaderPrefix = "featurewell.";

std::string AsLine(const DeadLetter& letter) {
  arrow::util::InitializeUTF8();
  Json line = letter.About();
  line["offset"] = letter.offset;
  for (const auto& [name, bytes] :
       {std::pair("key", &letter.key), std::pair("value", &letter.value)}) {
    if (arrow::util::ValidateUTF8(*bytes)) {
      line[name] = *bytes;
    } else {
      line[Concat(name, "_base64")] = arrow::util::base64_encode(*bytes);
    }
  }
  return Dump(line) + "\n";
}

/// Reads each letter once, however often it was written.
class LetterInput final : public Input {
 public:
  LetterInput(std::vector<StoredFile> files, std::optional<TopicReader> topic,
              StreamArchive archive)
      : files_(std::move(files)), topic_(std::move(topic)), archive_(std::move(archive)) {}

  Status Poll(Messages& into, std::chrono::milliseconds /*patience*/) override {
    constexpr size_t kLettersAtOnce = 4096;
    while (!is_at_end_ && !into.is_full()) {
      ids_.clear();
      values_.clear();
      while (!is_at_end_ && ids_.size() < kLettersAtOnce) ARROW_RETURN_NOT_OK(ReadOne());
      ARROW_ASSIGN_OR_RAISE(const auto waiting, archive_.DeadAmong(ids_));
      for (size_t i = 0; i < ids_.size(); ++i) {
        if (!waiting.contains(ids_[i]) || !seen_.insert(HashBytes(ids_[i])).second) continue;
        const auto place = std::ssize(seen_) - 1;
        into.Add({into.IndexOf(partition_), false, place, place, {}, values_[i], ids_[i]});
      }
    }
    return Status::OK();
  }

  std::vector<std::string> Partitions() const override { return {partition_}; }
  bool is_at_end() const override { return is_at_end_; }

 private:
  Status ReadOne() {
    if (std::string line; std::getline(file_, line)) return TakeLine(line);
    if (next_file_ < files_.size()) {
      file_ = std::ifstream(files_[next_file_++].path);
      return file_
                 ? Status::OK()
                 : Unreadable(Status::IOError("it cannot be opened"), files_[next_file_ - 1].path);
    }
    ARROW_ASSIGN_OR_RAISE(const KafkaMessage message, topic_ ? topic_->Next() : KafkaMessage());
    is_at_end_ = !message;
    if (!message) return Status::OK();
    ids_.emplace_back(HeaderOf(*message, (kHeaderPrefix + "id").c_str()));
    values_.emplace_back(ValueOf(*message));
    return Status::OK();
  }

  /// A line that a crash cut short was written again, and one spoilt by hand stays waiting.
  Status TakeLine(const std::string& line) {
    const Result<LooseJson> json = LooseJson::Parse(line, LooseValue::kDeepest);
    if (!json.ok() || json->root.As<LooseValue::Entries>() == nullptr) return Status::OK();
    StringMap fields;
    for (const auto& [name, item] : *json->root.As<LooseValue::Entries>()) {
      fields[AsText(name)] = AsText(item);
    }
    ids_.push_back(fields["id"]);
    const Result<std::string> bytes = arrow::util::base64_decode(fields["value_base64"]);
    values_.push_back(fields.contains("value") ? fields["value"] : bytes.ValueOr(""));
    return Status::OK();
  }

  std::vector<StoredFile> files_;
  std::optional<TopicReader> topic_;
  StreamArchive archive_;
  std::string partition_ = "dead letters:" + ToHex(RandomId());
  size_t next_file_ = 0;
  std::ifstream file_;
  std::vector<std::string> ids_;
  std::vector<std::string> values_;
  absl::flat_hash_set<uint64_t> seen_;
  bool is_at_end_ = false;
};

}  // namespace

StringMap DeadLetter::About() const {
  std::string arrived;
  AppendRfc3339(arrived, ToNanos(arrived_us, TimeUnit::MICRO));
  return {{"id", id},
          {"reason", NameOf(why.reason)},
          {"detail", why.detail},
          {"partition", partition},
          {"offset", Concat(offset)},
          {"arrived_at", arrived}};
}

std::vector<DeadLetter> LettersOf(const Verdict& verdict, const Messages& messages) {
  std::vector<DeadLetter> letters;
  for (const auto& [row, why] : verdict.rejections) {
    const Message& message = verdict.messages[static_cast<size_t>(row)];
    const std::string& partition = messages.partitions[message.partition];
    letters.push_back({Concat(ToHex(StreamedId::HashOf(partition)).substr(4), "-", message.place),
                       partition, message.offset, verdict.addition.arrived_us, why,
                       std::string(message.key), std::string(message.value)});
  }
  return letters;
}

DeadLetters::DeadLetters(const Source& source, const SourceLocations& locations)
    : folder_(source.dead_letter_folder.empty()
                  ? Archive(locations.archive_folder)
                        .FolderOf(Archive::Shelf::kDeadLetters, source.name)
                  : locations.base_folder / source.dead_letter_folder),
      topic_{source.topic.address, source.dead_letter_topic, source.topic.settings} {}

std::string DeadLetters::Describe() const {
  return topic_.name.empty() ? folder_.string() : "the topic " + topic_.name;
}

Result<std::vector<DeadLetter>> DeadLetters::Send(const std::vector<DeadLetter>& letters) {
  if (!writer_) {
    ARROW_ASSIGN_OR_RAISE(writer_, TopicWriter::Open(topic_));
  }
  std::vector<TopicWriter::Outgoing> messages;
  for (const DeadLetter& letter : letters) {
    TopicWriter::Outgoing& message = messages.emplace_back(letter.key, letter.value);
    for (const auto& [name, value] : letter.About()) {
      message.headers.emplace_back(kHeaderPrefix + name, value);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto too_large, writer_->Write(messages));
  std::vector<DeadLetter> left;
  left.reserve(too_large.size());
  for (const size_t place : too_large) left.push_back(letters[place]);
  return left;
}

Status DeadLetters::Append(const std::vector<DeadLetter>& letters) {
  constexpr uintmax_t kLargestFile = uintmax_t{64} << 20U;
  if (letters.empty()) return Status::OK();
  // After a failure the file may end in half a line.
  fs::path file = std::exchange(file_, {});
  std::error_code gone;
  const bool is_new = file.empty() || fs::file_size(file, gone) > kLargestFile;
  if (is_new) {
    fs::create_directories(folder_);
    file = folder_ / Concat(NowMicros(), "-", ToHex(RandomId()), ".jsonl");
  }
  std::ofstream out(file, std::ios::app);
  for (const DeadLetter& letter : letters) out << AsLine(letter);
  if (!out.flush()) {
    return Status::IOError("check that it is writable, and that its disk has room.");
  }
  ARROW_RETURN_NOT_OK(Sync(file));
  if (is_new) ARROW_RETURN_NOT_OK(Sync(folder_));
  file_ = std::move(file);
  return Status::OK();
}

Status DeadLetters::Write(const std::vector<DeadLetter>& letters, const History& history) {
  using Clock = std::chrono::steady_clock;
  if (letters.empty()) return Status::OK();
  const bool tries_topic = !topic_.name.empty() && Clock::now() > topic_rests_until_;
  const Result<std::vector<DeadLetter>> left = tries_topic ? Send(letters) : letters;
  if (!left.ok()) {
    // Each attempt holds up the stream until it has timed out.
    topic_rests_until_ = Clock::now() + std::chrono::minutes(5);
    writer_.reset();
    history.Note(
        "failed",
        Concat(left.status().message(), " For now, dead letters go to ", folder_.string(), "."),
        Log::Level::kError);
  }
  return InContext(Catching([&] { return Append(left.ok() ? *left : letters); }),
                   ErrorKind::kOutput, "Cannot write dead letters to " + Quote(folder_.string()));
}

Result<InputPtr> DeadLetters::Open(StreamArchive archive) const {
  const auto unless_missing = [](const Status& status) {
    return KindOf(status) == ErrorKind::kSourceMissing ? Status::OK() : status;
  };
  const Result<std::vector<StoredFile>> files = ListFiles(folder_ / "*.jsonl");
  ARROW_RETURN_NOT_OK(unless_missing(files.status()));
  std::optional<TopicReader> topic;
  if (!topic_.name.empty()) {
    ARROW_RETURN_NOT_OK(unless_missing(
        TopicReader::Open(topic_, std::numeric_limits<int64_t>::max()).Value(&topic)));
  }
  return std::make_unique<LetterInput>(files.ValueOr({}), std::move(topic), std::move(archive));
}

}  // namespace featurewell::stream
