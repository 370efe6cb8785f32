#include "clients/postgres.h"

#include <array>
#include <map>
#include <utility>

#include "online/stores/stores.h"

namespace featurewell {
namespace {

using Texts = std::vector<std::string_view>;

/// A root changes only if its tag is as expected, and a key's nodes only if its root did. A root
/// that is already the new one was set by an attempt whose answer got lost.
///
/// Rows are found one by one through the primary key, and then changed by their place. As joins,
/// they would get a quadratic plan whenever a space is newer than the table's statistics.
constexpr std::string_view kSwap = R"(
WITH c AS MATERIALIZED (
  SELECT * FROM unnest($2::bytea[], $3::bytea[], $4::bytea[]) WITH ORDINALITY c (key, tag, value, n)
  LEFT JOIN LATERAL (SELECT ctid AS place, value AS old FROM {cells} t
                     WHERE (t.space, t.node, t.key) = ($1, '', c.key) LIMIT 1) t ON true),
updated AS (UPDATE {cells} t SET value = c.value FROM c WHERE t.ctid = c.place
            AND c.value <> '' AND substr(t.value, 1, 8) = c.tag RETURNING t.key),
deleted AS (DELETE FROM {cells} t USING c WHERE t.ctid = c.place
            AND c.value = '' AND substr(t.value, 1, 8) = c.tag RETURNING t.key),
added AS (INSERT INTO {cells} SELECT $1, '', key, value FROM c WHERE tag = '' AND value <> ''
          ORDER BY key ON CONFLICT DO NOTHING RETURNING key),
made AS (TABLE updated UNION ALL TABLE deleted UNION ALL TABLE added),
nodes AS (SELECT * FROM unnest($5::bytea[], $6::bytea[], $7::bytea[]) n (key, node, value)
          WHERE (key IN (TABLE made)) IS TRUE),
put AS (INSERT INTO {cells} SELECT $1, node, key, value FROM nodes WHERE value <> ''
        ON CONFLICT (space, node, key) DO UPDATE SET value = excluded.value),
cut AS (DELETE FROM {cells} WHERE ctid = ANY (ARRAY(
          SELECT (SELECT ctid FROM {cells} t WHERE (t.space, t.node, t.key) = ($1, n.node, n.key))
          FROM nodes n WHERE value = '')))
SELECT n FROM c WHERE key IN (TABLE made) OR value = coalesce(old, ''))";

/// The table appears, whole and indexed, when its transaction commits.
class Writer final : public SegmentWriter {
 public:
  Writer(const Postgres& database, std::unique_ptr<Postgres::Session> session, std::string table)
      : database_(&database), session_(std::move(session)), table_(std::move(table)) {}

  Status Begin() {
    for (const std::string& sql :
         {std::string("BEGIN"), Concat("CREATE TABLE ", table_, " (index bigint, bucket bytea)"),
          Concat("COPY ", table_, " FROM STDIN (FORMAT binary, FREEZE)")}) {
      ARROW_RETURN_NOT_OK(session_->Query(sql));
    }
    // The signature, no flags and no extension.
    pending_.assign("PGCOPY\n\377\r\n").append(9, '\0');
    return Status::OK();
  }

  Status Append(std::string_view bucket) override {
    constexpr size_t kFlushBytes = size_t{256} * 1024;
    AppendBigEndian(pending_, uint16_t{2});
    AppendBigEndian(pending_, uint32_t{sizeof(written_)});
    AppendBigEndian(pending_, written_++);
    AppendBigEndian(pending_, static_cast<uint32_t>(bucket.size()));
    pending_ += bucket;
    return pending_.size() < kFlushBytes ? Status::OK()
                                         : session_->Copy(std::exchange(pending_, ""));
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(session_->Copy(pending_ + "\377\377"));
    ARROW_RETURN_NOT_OK(session_->EndCopy());
    ARROW_RETURN_NOT_OK(
        session_->Query(Concat("ALTER TABLE ", table_, " ADD PRIMARY KEY (index)")));
    ARROW_RETURN_NOT_OK(session_->Query("COMMIT"));
    database_->Return(std::move(session_));
    return Status::OK();
  }

 private:
  const Postgres* database_;
  std::unique_ptr<Postgres::Session> session_;
  std::string table_;
  std::string pending_;
  uint64_t written_ = 0;
};

class PostgresStore final : public Store {
 public:
  PostgresStore(StringMap keywords, int64_t most_queries, const std::string& schema,
                const std::string& project)
      : description_(Concat("PostgreSQL ", keywords["host"], ":", keywords["port"], "/",
                            keywords["dbname"], "/", schema)),
        database_(std::move(keywords), most_queries),
        schema_(schema),
        project_(project),
        cells_(Postgres::Identifier(schema) + ".featurewell_cells"),
        swap_(kSwap) {
    constexpr std::string_view kMark = "{cells}";
    for (size_t at = swap_.rfind(kMark); at != std::string::npos; at = swap_.rfind(kMark, at - 1)) {
      swap_.replace(at, kMark.size(), cells_);
    }
  }

  std::string Describe() const override { return description_; }
  size_t bucket_bytes() const override { return 200; }

  Result<Found> Read(const Wanted& wanted) const override {
    std::vector<std::string> parameters = CellArrays(wanted.cells);
    std::string sql = Concat("SELECT -n, (SELECT value FROM ", cells_,
                             " t WHERE (t.space, t.node, t.key) = (c.space, c.node, c.key))",
                             " FROM unnest($1::bytea[], $2::bytea[], $3::bytea[]) WITH ORDINALITY "
                             "c (space, node, key, n)");
    std::map<uint64_t, std::array<std::vector<int64_t>, 2>> of_segments;
    for (size_t i = 0; i < wanted.buckets.size(); ++i) {
      auto& [places, indices] = of_segments[wanted.buckets[i].segment];
      places.push_back(static_cast<int64_t>(i));
      indices.push_back(static_cast<int64_t>(wanted.buckets[i].index));
    }
    for (const auto& [segment, arrays] : of_segments) {
      for (const auto& array : arrays) parameters.push_back(Postgres::BigintArray(array));
      sql += Concat(" UNION ALL SELECT n, (SELECT bucket FROM ", TableOf(segment),
                    " WHERE index = i) FROM unnest($", parameters.size() - 1, "::bigint[], $",
                    parameters.size(), "::bigint[]) b (n, i)");
    }
    Found found;
    found.buckets.resize(wanted.buckets.size());
    found.cells.resize(wanted.cells.size());
    const auto rows = database_.Query(sql, parameters);
    if (rows.status().IsKeyError()) return found;
    ARROW_RETURN_NOT_OK(rows);
    for (int row = 0; row < rows->size(); ++row) {
      if (const int64_t place = rows->BigintAt(row, 0); place >= 0) {
        found.buckets[static_cast<size_t>(place)] = rows->At(row, 1);
      } else {
        found.cells[static_cast<size_t>(-place - 1)] = rows->At(row, 1).value_or("");
      }
    }
    found.memory.push_back(rows->memory());
    return found;
  }

  Result<std::vector<bool>> Swap(uint64_t space, std::span<const Change> changes,
                                 Expiry /*expiry*/) const override {
    std::array<Texts, 6> arrays;
    auto& [keys, tags, roots, node_keys, nodes, values] = arrays;
    for (const Change& change : changes) {
      keys.emplace_back(change.key);
      tags.emplace_back(reinterpret_cast<const char*>(&change.expected_tag),
                        change.expected_tag == 0 ? 0 : kTagBytes);
      roots.emplace_back(change.root);
      for (const auto& [node, value] : change.nodes) {
        node_keys.emplace_back(change.key);
        nodes.emplace_back(node);
        values.emplace_back(value);
      }
    }
    std::vector<std::string> parameters{NameOf(space)};
    for (const Texts& array : arrays) parameters.push_back(Postgres::ByteaArray(array));
    auto rows = database_.Query(swap_, parameters);
    if (rows.status().IsKeyError()) {
      ARROW_RETURN_NOT_OK(CreateTables());
      rows = database_.Query(swap_, parameters);
    }
    ARROW_RETURN_NOT_OK(rows);
    std::vector<bool> is_made(changes.size());
    for (int row = 0; row < rows->size(); ++row) {
      is_made[static_cast<size_t>(rows->BigintAt(row, 0) - 1)] = true;
    }
    return is_made;
  }

  Status Scan(uint64_t space, const RootVisitor& visit) const override {
    const std::string sql = Concat("SELECT key, value FROM ", cells_, " WHERE space = $1",
                                   " AND node = '' AND key >= $2 ORDER BY key LIMIT 10000");
    for (std::array<std::string, 2> from{NameOf(space), ""};;) {
      ARROW_ASSIGN_OR_RAISE(const Postgres::Rows rows, database_.Query(sql, from));
      if (rows.size() == 0) return Status::OK();
      for (int row = 0; row < rows.size(); ++row) {
        from[1] = rows.At(row, 0).value_or("");
        ARROW_RETURN_NOT_OK(visit(from[1], rows.At(row, 1).value_or("")));
      }
      from[1] += '\0';
    }
  }

  Result<std::unique_ptr<SegmentWriter>> Write(const Segment& segment) const override {
    ARROW_ASSIGN_OR_RAISE(auto session, database_.Borrow());
    auto writer = std::make_unique<Writer>(database_, std::move(session), TableOf(segment.id));
    ARROW_RETURN_NOT_OK(writer->Begin());
    return writer;
  }

  Status Drop(const Segment& segment) const override {
    return database_.Query("DROP TABLE IF EXISTS " + TableOf(segment.id)).status();
  }

  Status DropSpace(uint64_t space) const override {
    return database_.Query(Concat("DELETE FROM ", cells_, " WHERE space = $1"), {{NameOf(space)}})
        .status();
  }

 private:
  std::string NameOf(uint64_t space) const {
    std::string name = project_;
    AppendFixed(name, space);
    return name;
  }

  std::string TableOf(uint64_t segment) const {
    return Concat(Postgres::Identifier(schema_), ".featurewell_", ToHex(segment));
  }

  std::vector<std::string> CellArrays(const std::vector<Cell>& cells) const {
    std::map<uint64_t, std::string> names;
    Texts spaces;
    Texts nodes;
    Texts keys;
    for (const Cell& cell : cells) {
      if (!names.contains(cell.space)) names[cell.space] = NameOf(cell.space);
      spaces.emplace_back(names[cell.space]);
      nodes.push_back(cell.node);
      keys.push_back(cell.key);
    }
    return {Postgres::ByteaArray(spaces), Postgres::ByteaArray(nodes), Postgres::ByteaArray(keys)};
  }

  /// "IF NOT EXISTS" alone fails when two clients race, and for a schema it needs the right to
  /// create one.
  Status CreateTables() const {
    ARROW_ASSIGN_OR_RAISE(const auto session, database_.Borrow());
    ARROW_RETURN_NOT_OK(session->Query("SELECT pg_advisory_lock(hashtext('featurewell'))"));
    ARROW_ASSIGN_OR_RAISE(
        const Postgres::Rows schemas,
        session->Query("SELECT FROM pg_namespace WHERE nspname = $1", {{schema_}}));
    if (schemas.size() == 0) {
      ARROW_RETURN_NOT_OK(session->Query("CREATE SCHEMA " + Postgres::Identifier(schema_)));
    }
    return session
        ->Query(Concat("CREATE TABLE IF NOT EXISTS ", cells_,
                       " (space bytea, node bytea, key bytea, value bytea NOT NULL,"
                       " PRIMARY KEY (space, node, key))"))
        .status();
  }

  std::string description_;
  Postgres database_;
  std::string schema_;
  std::string project_;
  std::string cells_;
  std::string swap_;
};

}  // namespace

std::unique_ptr<Store> MakePostgresStore(StringMap keywords, int64_t most_queries,
                                         const std::string& schema, const std::string& project) {
  return std::make_unique<PostgresStore>(std::move(keywords), most_queries, schema, project);
}

}  // namespace featurewell
