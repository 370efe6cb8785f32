#include "clients/postgres.h"

#include <libpq-fe.h>
#include <poll.h>

#include <cerrno>
#include <utility>

#include "runtime/bytes.h"
#include "runtime/deadline.h"

namespace featurewell {
namespace {

constexpr int kBinary = 1;

std::string ArrayHeader(size_t size, uint32_t element_type) {
  std::string header;
  // One dimension, no nulls, the type, the length, and the index of the first element.
  for (const uint32_t word : {1U, 0U, element_type, static_cast<uint32_t>(size), 1U}) {
    AppendBigEndian(header, word);
  }
  return header;
}

std::string FirstLine(std::string_view message) {
  message = Trim(message.substr(0, message.find('\n')));
  return std::string(message.substr(0, message.size() - (message.ends_with('.') ? 1 : 0)));
}

Status TimedOut() {
  return WithKind(Status::IOError("Cannot use PostgreSQL: no answer in ",
                                  Deadline::Allowed().count(), " ms. Check that it is running."),
                  ErrorKind::kStore);
}

Status Await(pg_conn* connection, short events) {
  pollfd wanted{.fd = PQsocket(connection), .events = events};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(Deadline::Left().count()));
  } while (ready < 0 && errno == EINTR);
  return ready == 0 ? TimedOut() : Status::OK();
}

/// libpq's blocking calls have no timeout. These two leave any other failure in the connection.
Status AwaitResult(pg_conn* connection) {
  for (int unsent = PQflush(connection); unsent > 0 || PQisBusy(connection) != 0;
       unsent = PQflush(connection)) {
    ARROW_RETURN_NOT_OK(Await(connection, unsent > 0 ? POLLIN | POLLOUT : POLLIN));
    if (PQconsumeInput(connection) == 0) break;
  }
  return Status::OK();
}

Status AwaitConnection(pg_conn* connection) {
  auto state =
      PQstatus(connection) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
  for (; state != PGRES_POLLING_OK && state != PGRES_POLLING_FAILED;
       state = PQconnectPoll(connection)) {
    ARROW_RETURN_NOT_OK(Await(connection, state == PGRES_POLLING_READING ? POLLIN : POLLOUT));
  }
  return Status::OK();
}

}  // namespace

Postgres::Rows::Rows(pg_result* result) : result_(result, PQclear) {}

int Postgres::Rows::size() const { return PQntuples(result_.get()); }

std::optional<std::string_view> Postgres::Rows::At(int row, int column) const {
  if (PQgetisnull(result_.get(), row, column) != 0) return std::nullopt;
  return std::string_view(PQgetvalue(result_.get(), row, column),
                          static_cast<size_t>(PQgetlength(result_.get(), row, column)));
}

int64_t Postgres::Rows::BigintAt(int row, int column) const {
  return static_cast<int64_t>(
      __builtin_bswap64(ByteReader(At(row, column).value_or("")).Fixed<uint64_t>()));
}

Postgres::Session::Session(pg_conn* connection) : connection_(connection, PQfinish) {}

Status Postgres::Session::Failure(const pg_result* result) const {
  const char* field = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  const std::string_view state = field == nullptr ? "" : field;
  const std::string reason = FirstLine(PQerrorMessage(connection_.get()));
  Status status = Status::Invalid("PostgreSQL answered: ", reason,
                                  ". Check the user's rights, and that the disk has room.");
  if (state == "42P01" || state == "3F000") status = Status::KeyError(reason);
  if (state.starts_with("40") || PQstatus(connection_.get()) != CONNECTION_OK) {
    status = Status::IOError("Cannot use PostgreSQL: ", reason,
                             ". Check that it is running, and the store's settings.");
  }
  return WithKind(status, ErrorKind::kStore);
}

Result<Postgres::Rows> Postgres::Session::Checked(pg_result* result) const {
  Rows rows(result);
  const ExecStatusType status = PQresultStatus(result);
  if (status == PGRES_TUPLES_OK || status == PGRES_COMMAND_OK || status == PGRES_COPY_IN) {
    return rows;
  }
  return Failure(result);
}

Result<Postgres::Rows> Postgres::Session::Query(const std::string& sql,
                                                std::span<const std::string> parameters) {
  std::vector<const char*> values;
  std::vector<int> lengths;
  for (const std::string& parameter : parameters) {
    values.push_back(parameter.data());
    lengths.push_back(static_cast<int>(parameter.size()));
  }
  const std::vector<int> formats(values.size(), kBinary);
  pg_conn* connection = connection_.get();
  PQsetnonblocking(connection, Deadline::IsSet() ? 1 : 0);
  if (PQsendQueryParams(connection, sql.c_str(), static_cast<int>(values.size()), nullptr,
                        values.data(), lengths.data(), formats.data(), kBinary) == 0) {
    return Failure(nullptr);
  }
  // The last result counts, as a commit can fail after the rows have come.
  Result<Rows> last = Status::UnknownError("no result");
  while (true) {
    ARROW_RETURN_NOT_OK(AwaitResult(connection));
    pg_result* result = PQgetResult(connection);
    if (result == nullptr) return PQstatus(connection) == CONNECTION_OK ? last : Failure(nullptr);
    const bool is_copying = PQresultStatus(result) == PGRES_COPY_IN;
    last = Checked(result);
    if (is_copying || PQstatus(connection) != CONNECTION_OK) return last;
  }
}

Status Postgres::Session::Copy(std::string_view bytes) {
  const int sent = PQputCopyData(connection_.get(), bytes.data(), static_cast<int>(bytes.size()));
  return sent == 1 ? Status::OK() : Failure(nullptr);
}

Status Postgres::Session::EndCopy() {
  if (PQputCopyEnd(connection_.get(), nullptr) != 1) return Failure(nullptr);
  Status status;
  while (pg_result* result = PQgetResult(connection_.get())) status &= Checked(result).status();
  return status;
}

Result<std::unique_ptr<Postgres::Session>> Postgres::Borrow() const {
  if (auto idle = pool_.Take("")) return idle;
  std::vector<const char*> names;
  std::vector<const char*> values;
  for (const auto& [name, value] : keywords_) {
    names.push_back(name.c_str());
    values.push_back(value.c_str());
  }
  names.push_back(nullptr);
  values.push_back(nullptr);
  const ForkGuard guard;
  const auto connect = Deadline::IsSet() ? PQconnectStartParams : PQconnectdbParams;
  pg_conn* connection = connect(names.data(), values.data(), /*expand_dbname=*/0);
  auto session = std::make_unique<Session>(connection);
  if (Deadline::IsSet()) ARROW_RETURN_NOT_OK(AwaitConnection(connection));
  if (PQstatus(connection) != CONNECTION_OK) return session->Failure(nullptr);
  PQsetNoticeProcessor(connection, [](void* /*state*/, const char* /*notice*/) {}, nullptr);
  return session;
}

Result<Postgres::Rows> Postgres::Query(const std::string& sql,
                                       std::span<const std::string> parameters) const {
  Turns& turns = *turns_;
  std::unique_lock lock(turns.mutex);
  if (!turns.freed.wait_for(lock, Deadline::Left(), [&] { return turns.taken < most_queries_; })) {
    return TimedOut();
  }
  ++turns.taken;
  lock.unlock();
  Result<Rows> rows = Catching([&] { return Persist(sql, parameters); });
  lock.lock();
  --turns.taken;
  turns.freed.notify_one();
  return rows;
}

Result<Postgres::Rows> Postgres::Persist(const std::string& sql,
                                         std::span<const std::string> parameters) const {
  constexpr int kMostAttempts = 5;
  for (int attempt = 1;; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(auto session, Borrow());
    Result<Rows> rows = session->Query(sql, parameters);
    if (!rows.status().IsIOError()) {
      Return(std::move(session));
      return rows;
    }
    pool_.Clear();
    if (attempt == kMostAttempts || Deadline::HasPassed()) return rows;
  }
}

std::string Postgres::Identifier(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string Postgres::Bigint(int64_t value) {
  std::string bytes;
  AppendBigEndian(bytes, static_cast<uint64_t>(value));
  return bytes;
}

std::string Postgres::ByteaArray(std::span<const std::string_view> values) {
  constexpr uint32_t kBytea = 17;
  std::string array = ArrayHeader(values.size(), kBytea);
  for (const std::string_view value : values) {
    AppendBigEndian(array, static_cast<uint32_t>(value.size()));
    array += value;
  }
  return array;
}

std::string Postgres::BigintArray(std::span<const int64_t> values) {
  constexpr uint32_t kBigint = 20;
  std::string array = ArrayHeader(values.size(), kBigint);
  for (const int64_t value : values) {
    AppendBigEndian(array, uint32_t{sizeof(value)});
    AppendBigEndian(array, static_cast<uint64_t>(value));
  }
  return array;
}

}  // namespace featurewell
