#include "clients/redis.h"

#include <array>
#include <optional>
#include <utility>

#include "online/stores/stores.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

/// For each change, ARGV has its count of keys, the expected tag, the new one and an offset, and
/// then a value for each key. With an offset, the root's is only what follows that: Lua hashes
/// every string that it sees, so long ones are slow. A root that has the new tag already was set by
/// an attempt whose answer got lost.
constexpr std::string_view kSwapScript = R"(
local call, ttl, made, key, arg = redis.call, tonumber(ARGV[1]), {}, 1, 2
while key <= #KEYS do
  local count, tag = tonumber(ARGV[arg]), call('GETRANGE', KEYS[key], '0', '7') or ''
  local is_due = tag == ARGV[arg + 1]
  for i = 0, is_due and count - 1 or -1 do
    local value = ARGV[arg + 4 + i]
    if i == 0 and ARGV[arg + 3] ~= '0' then
      call('SETRANGE', KEYS[key], ARGV[arg + 3], value)
      call('SETRANGE', KEYS[key], '0', ARGV[arg + 2])
    elseif value == '' then call('DEL', KEYS[key + i])
    elseif ttl > 0 then call('SET', KEYS[key + i], value, 'EX', ttl)
    else call('SET', KEYS[key + i], value) end
  end
  made[#made + 1] = (is_due or tag == ARGV[arg + 2]) and 1 or 0
  key, arg = key + count, arg + 4 + count
end
return made)";

/// Redis serves nobody else while it runs one command.
constexpr size_t kKeysPerCommand = 512;

/// Makes the names of keys. What it gives lasts until its next call.
class Names {
 public:
  explicit Names(std::string_view prefix) : name_(prefix), prefix_size_(prefix.size()) {}

  std::string_view Of(const Store::Bucket& bucket) {
    name_.resize(prefix_size_);
    AppendDigits(bucket.segment, 11);
    AppendDigits(bucket.index, (std::bit_width(bucket.index) + 5) / 6);
    return name_;
  }

  std::string_view OfSpace(uint64_t space) {
    name_.resize(prefix_size_);
    AppendDigits(space, 11);
    return name_ += ':';
  }

  /// The part in braces keeps the cells of one key on one node of a cluster.
  std::string_view Of(const Store::Cell& cell) {
    OfSpace(cell.space);
    name_ += cell.node.empty() ? "r{" : "n{";
    AppendDigits(HashBytes(cell.key), 3);
    return name_.append("}").append(cell.key).append(cell.node);
  }

 private:
  /// None of these means anything in a glob or to a cluster.
  void AppendDigits(uint64_t number, uint64_t count) {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_";
    for (; count > 0; --count, number >>= 6U) name_ += kDigits[number % kDigits.size()];
  }

  std::string name_;
  size_t prefix_size_;
};

/// Adds `verb` for `count` keys, in as few commands as the server allows.
void AddForKeys(const Redis& redis, std::string_view verb, size_t count, const auto& name_of,
                resp::Commands& commands) {
  const size_t most = redis.is_cluster() ? 1 : kKeysPerCommand;
  for (size_t i = 0; i < count; ++i) {
    const std::string_view name = name_of(i);
    if (i % most == 0) {
      commands.Begin(1 + std::min(most, count - i), name);
      commands.Word(verb);
    }
    commands.Word(name);
  }
}

/// Builds each batch while the server works on the one before.
class Writer final : public SegmentWriter {
 public:
  Writer(const Redis& redis, const std::string& prefix, const Segment& segment, int64_t ttl)
      : redis_(&redis),
        names_(prefix),
        segment_(segment),
        ttl_(segment.expires_at == 0 ? "" : std::to_string(ttl)),
        per_command_(redis.is_cluster() || !ttl_.empty() ? 1 : BucketsPerCommand(segment)),
        breaks_(redis.breaks()) {}

  Status Append(std::string_view bucket) override {
    constexpr size_t kBatchBytes = size_t{512} * 1024;
    const std::string_view name = names_.Of(Store::Bucket{segment_.id, written_});
    resp::Commands& batch = batches_[filling_];
    if (written_ % per_command_ == 0) {
      const size_t count = std::min(per_command_, segment_.buckets - written_);
      batch.Begin(ttl_.empty() ? 1 + (2 * count) : 4, name);
      batch.Word(ttl_.empty() ? "MSET" : "SETEX");
    }
    batch.Word(name);
    if (!ttl_.empty()) batch.Word(ttl_);
    batch.Word(bucket);
    const bool is_full = ++written_ % per_command_ == 0 && batch.bytes().size() >= kBatchBytes;
    return is_full ? Send() : Status::OK();
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(Send());
    ARROW_RETURN_NOT_OK(Wait());
    if (redis_->breaks() == breaks_) return Status::OK();
    return Error(ErrorKind::kStore, "The connection to Redis broke during the publish, so some of ",
                 "the new version may be lost. Publish again.");
  }

 private:
  static size_t BucketsPerCommand(const Segment& segment) {
    constexpr uint64_t kCommandBytes = uint64_t{128} * 1024;
    const uint64_t each = (static_cast<uint64_t>(segment.bytes) / segment.buckets) + 1;
    return std::clamp<size_t>(kCommandBytes / each, 1, kKeysPerCommand);
  }

  Status Wait() {
    auto sent = std::exchange(sent_, std::nullopt);
    return sent ? std::move(*sent).Finish().status() : Status::OK();
  }

  Status Send() {
    ARROW_RETURN_NOT_OK(Wait());
    ARROW_ASSIGN_OR_RAISE(sent_, redis_->Start(batches_[filling_]));
    filling_ = 1 - filling_;
    batches_[filling_].Clear();
    return Status::OK();
  }

  const Redis* redis_;
  Names names_;
  Segment segment_;
  std::string ttl_;
  size_t per_command_;
  uint64_t breaks_;
  uint64_t written_ = 0;
  std::array<resp::Commands, 2> batches_;
  size_t filling_ = 0;
  std::optional<Redis::Exchange> sent_;
};

class RedisStore final : public Store {
 public:
  RedisStore(RedisSettings settings, const std::string& project, int64_t key_ttl_seconds)
      : redis_(std::move(settings)), prefix_("fw:" + project + ":"), ttl_(key_ttl_seconds) {}

  std::string Describe() const override {
    const RedisSettings& settings = redis_.settings();
    return Concat("Redis ", settings.addresses.front(), "/", settings.database);
  }

  /// Redis spends about 100 bytes on each key.
  size_t bucket_bytes() const override { return 180; }
  int64_t key_ttl_seconds() const override { return ttl_; }
  uint64_t interruptions() const override { return redis_.breaks(); }

  Result<Found> Read(const Wanted& wanted) const override {
    const size_t buckets = wanted.buckets.size();
    Names names(prefix_);
    const auto name_of = [&](size_t i) {
      return i < buckets ? names.Of(wanted.buckets[i]) : names.Of(wanted.cells[i - buckets]);
    };
    resp::Commands commands;
    AddForKeys(redis_, "MGET", buckets + wanted.cells.size(), name_of, commands);
    ARROW_ASSIGN_OR_RAISE(resp::Replies answer, redis_.Run(commands));
    Found found{.memory = std::move(answer.memory)};
    found.buckets.reserve(buckets);
    for (const resp::Reply reply : answer.replies) {
      for (const resp::Value& value : reply.subspan(1)) {
        if (found.buckets.size() < buckets) {
          found.buckets.push_back(value.bytes());
        } else {
          found.cells.push_back(value.bytes().value_or(""));
        }
      }
    }
    return found;
  }

  Result<std::vector<bool>> Swap(uint64_t space, std::span<const Change> changes,
                                 Expiry expiry) const override {
    const size_t most = redis_.is_cluster() ? 1 : kKeysPerCommand;
    resp::Commands commands;
    for (size_t first = 0; first < changes.size(); first += most) {
      AddSwap(space, changes.subspan(first, std::min(most, changes.size() - first)),
              expiry == Expiry::kNever ? 0 : ttl_, commands);
    }
    ARROW_ASSIGN_OR_RAISE(const resp::Replies answer, redis_.Run(commands));
    std::vector<bool> is_made;
    for (const resp::Reply reply : answer.replies) {
      for (const resp::Value& value : reply.subspan(1)) is_made.push_back(value.number == 1);
    }
    return is_made;
  }

  Status Scan(uint64_t space, const RootVisitor& visit) const override {
    Names names(prefix_);
    const size_t key_start = names.Of(Cell{space}).size();
    return redis_.Scan(Concat(names.OfSpace(space), "r*"), [&](auto keys) -> Status {
      Wanted roots;
      for (const std::string_view key : keys) roots.cells.push_back({space, key.substr(key_start)});
      ARROW_ASSIGN_OR_RAISE(const Found found, Read(roots));
      for (size_t i = 0; i < keys.size(); ++i) {
        if (!found.cells[i].empty()) ARROW_RETURN_NOT_OK(visit(roots.cells[i].key, found.cells[i]));
      }
      return Status::OK();
    });
  }

  Result<std::unique_ptr<SegmentWriter>> Write(const Segment& segment) const override {
    ARROW_RETURN_NOT_OK(redis_.RequireNoEviction());
    return std::make_unique<Writer>(redis_, prefix_, segment, ttl_);
  }

  Status Drop(const Segment& segment) const override {
    constexpr uint64_t kKeysPerTrip = 16 * kKeysPerCommand;
    Names names(prefix_);
    for (uint64_t first = 0; first < segment.buckets; first += kKeysPerTrip) {
      ARROW_RETURN_NOT_OK(Remove(std::min(kKeysPerTrip, segment.buckets - first), [&](size_t i) {
        return names.Of(Bucket{segment.id, first + i});
      }));
    }
    return Status::OK();
  }

  Status DropSpace(uint64_t space) const override {
    return redis_.Scan(Concat(Names(prefix_).OfSpace(space), "*"), [&](auto keys) {
      return Remove(keys.size(), [&](size_t i) { return keys[i]; });
    });
  }

 private:
  Status Remove(size_t count, const std::function<std::string_view(size_t)>& name_of) const {
    resp::Commands commands;
    AddForKeys(redis_, "DEL", count, name_of, commands);
    return redis_.Run(commands).status();
  }

  void AddSwap(uint64_t space, std::span<const Change> changes, int64_t ttl,
               resp::Commands& commands) const {
    Names names(prefix_);
    size_t keys = 0;
    for (const Change& change : changes) keys += 1 + change.nodes.size();
    commands.Begin(4 + (2 * keys) + (4 * changes.size()), names.Of(Cell{space, changes[0].key}));
    commands.Word("EVAL");
    commands.Word(kSwapScript);
    commands.Word(std::to_string(keys));
    for (const Change& change : changes) {
      commands.Word(names.Of(Cell{space, change.key}));
      for (const auto& node : change.nodes) {
        commands.Word(names.Of(Cell{space, change.key, node.first}));
      }
    }
    commands.Word(std::to_string(ttl));
    for (const Change& change : changes) {
      std::string tag;
      if (change.expected_tag != 0) AppendFixed(tag, change.expected_tag);
      commands.Word(std::to_string(1 + change.nodes.size()));
      commands.Word(tag);
      // Redis keeps room for a value to grow once a part of it has been set.
      constexpr size_t kShortestSaving = 128;
      const size_t offset =
          ttl == 0 && change.unchanged >= kShortestSaving ? kTagBytes + change.unchanged : 0;
      const std::string_view root = change.root;
      commands.Word(root.substr(0, kTagBytes));
      commands.Word(std::to_string(offset));
      commands.Word(root.substr(offset));
      for (const auto& node : change.nodes) commands.Word(node.second);
    }
  }

  Redis redis_;
  std::string prefix_;
  int64_t ttl_;
};

}  // namespace

std::unique_ptr<Store> MakeRedisStore(RedisSettings settings, const std::string& project,
                                      int64_t key_ttl_seconds) {
  return std::make_unique<RedisStore>(std::move(settings), project, key_ttl_seconds);
}

}  // namespace featurewell
