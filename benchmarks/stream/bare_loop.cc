// bare_loop SERVERS TOPIC COUNT BATCH FOLDER: the least that a consumer could do. It parses each
// message, appends it to Parquet, and writes each key's count and sum to LMDB once for each batch.
// It prints the seconds that it took, and the sum of all amounts.

#include <lmdb.h>

#include <chrono>
#include <cstdint>
#include <iostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <arrow/api.h>
#include <arrow/io/file.h>
#include <parquet/arrow/writer.h>
#include <rapidjson/reader.h>

#include "kafka.h"

namespace {

struct Totals {
  int64_t count = 0;
  double sum = 0;
};

/// It takes the fields as they are parsed, by their first letters.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how RapidJSON calls them.
struct Event : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Event> {
  bool Key(const char* name, size_t /*size*/, bool /*copy*/) {
    field = name[0];
    return true;
  }
  bool Uint(unsigned value) { return Uint64(value); }
  bool Uint64(uint64_t value) {
    (field == 'u' ? user : field == 'i' ? item : time) = static_cast<int64_t>(value);
    return true;
  }
  bool Double(double value) {
    amount = value;
    return true;
  }
  bool String(const char* text, size_t size, bool /*copy*/) {
    kind = {text, size};
    return true;
  }

  char field = 0;
  int64_t user = 0;
  int64_t item = 0;
  int64_t time = 0;
  double amount = 0;
  std::string_view kind;
};
// NOLINTEND(bugprone-derived-method-shadowing-base-method)

void Require(bool holds) {
  if (!holds) throw std::runtime_error("a library call failed");
}

class Loop {
 public:
  explicit Loop(const std::string& folder) {
    Require(mdb_env_create(&store_) == 0 && mdb_env_set_mapsize(store_, size_t{1} << 34U) == 0 &&
            mdb_env_open(store_, folder.c_str(), 0, 0666) == 0);
    parquet::WriterProperties::Builder properties;
    properties.compression(arrow::Compression::SNAPPY)
        ->disable_dictionary()
        ->enable_dictionary("kind");
    file_ = parquet::arrow::FileWriter::Open(
                *schema_, arrow::default_memory_pool(),
                arrow::io::FileOutputStream::Open(folder + "/events.parquet").ValueOrDie(),
                properties.build())
                .ValueOrDie();
  }

  double sum() const { return sum_; }

  void Take(const rd_kafka_message_t& message) {
    text_.assign(static_cast<const char*>(message.payload), message.len);
    rapidjson::InsituStringStream in(text_.data());
    Event event;
    Require(!parser_.Parse<rapidjson::kParseInsituFlag>(in, event).IsError());
    const double amount = event.amount;
    Require((users_.Append(event.user) & items_.Append(event.item) & amounts_.Append(amount) &
             kinds_.Append(event.kind) & times_.Append(event.time))
                .ok());
    Totals& totals = changed_[event.user];
    ++totals.count;
    totals.sum += amount;
    sum_ += amount;
  }

  void Flush() {
    const auto rows =
        arrow::Table::Make(schema_, {users_.Finish().ValueOrDie(), items_.Finish().ValueOrDie(),
                                     amounts_.Finish().ValueOrDie(), kinds_.Finish().ValueOrDie(),
                                     times_.Finish().ValueOrDie()});
    Require(file_->WriteTable(*rows).ok());
    MDB_txn* writing = nullptr;
    MDB_dbi table = 0;
    Require(mdb_txn_begin(store_, nullptr, 0, &writing) == 0 &&
            mdb_dbi_open(writing, nullptr, 0, &table) == 0);
    for (auto& [user, added] : changed_) {
      int64_t name = user;
      Totals& totals = all_[user];
      totals = {totals.count + added.count, totals.sum + added.sum};
      MDB_val key{sizeof(name), &name};
      MDB_val value{sizeof(totals), &totals};
      Require(mdb_put(writing, table, &key, &value, 0) == 0);
    }
    Require(mdb_txn_commit(writing) == 0);
    changed_.clear();
  }

  void Close() { Require(file_->Close().ok()); }

 private:
  std::shared_ptr<arrow::Schema> schema_ = arrow::schema({{"user_id", arrow::int64()},
                                                          {"item_id", arrow::int64()},
                                                          {"amount", arrow::float64()},
                                                          {"kind", arrow::utf8()},
                                                          {"ts", arrow::int64()}});
  MDB_env* store_ = nullptr;
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  std::string text_;
  rapidjson::Reader parser_;
  arrow::Int64Builder users_, items_, times_;
  arrow::DoubleBuilder amounts_;
  arrow::StringBuilder kinds_;
  absl::flat_hash_map<int64_t, Totals> changed_, all_;
  double sum_ = 0;
};

void Run(const std::vector<std::string>& words) {
  const auto began = std::chrono::steady_clock::now();
  const Client consumer = Subscribe(words.at(1), words.at(2), words.at(5), "earliest");
  const std::shared_ptr<rd_kafka_queue_t> queue(rd_kafka_queue_get_consumer(consumer.get()),
                                                rd_kafka_queue_destroy);
  const int64_t batch = std::stoll(words.at(4));
  Loop loop(words.at(5));
  std::vector<rd_kafka_message_t*> messages(1000);
  for (int64_t left = std::stoll(words.at(3)), unflushed = 0; left > 0;) {
    const auto most = static_cast<size_t>(std::min<int64_t>(left, std::ssize(messages)));
    const ssize_t count = rd_kafka_consume_batch_queue(queue.get(), 100, messages.data(), most);
    for (rd_kafka_message_t* message : std::span(messages).first(static_cast<size_t>(count))) {
      Require(message->err == RD_KAFKA_RESP_ERR_NO_ERROR);
      loop.Take(*message);
      rd_kafka_message_destroy(message);
    }
    left -= count;
    unflushed += count;
    if (unflushed < batch && left > 0) continue;
    loop.Flush();
    unflushed = 0;
  }
  loop.Close();
  const std::chrono::duration<double> took = std::chrono::steady_clock::now() - began;
  std::cout << std::fixed << took.count() << ' ' << loop.sum() << '\n';
}

}  // namespace

int main(int count, char** arguments) try {
  Run({arguments, arguments + count});
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
