#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

// Data crosses this header by the Arrow C data interface, so a program may use any Arrow, or none.
// These are defined in Arrow's <arrow/c/abi.h>, and in its copy <featurewell/abi.h>.
struct ArrowArray;
struct ArrowSchema;

namespace featurewell {
inline namespace v1 {

/// What every function here throws. Its message names the thing, the cause and the cure.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The keys and request fields of one read. A column of length one stands for every row.
/// It can be read any number of times, from many threads.
class Request {
 public:
  Request();

  /// Each of these two copies its values.
  Request& Add(std::string_view name, std::span<const int64_t> values);
  Request& Add(std::string_view name, std::span<const std::string> values);

  /// Adds the columns of a record batch, without copying. It releases both, even if it throws.
  Request& Add(ArrowArray* batch, ArrowSchema* schema);

  /// Replaces the clock, for tests and replays.
  Request& At(std::chrono::system_clock::time_point now);

 private:
  friend class Reader;
  struct Columns;
  Columns& Own();

  std::shared_ptr<Columns> columns_;
};

enum class FieldStatus : uint8_t { kPresent = 1, kNullValue, kNotFound, kOutsideMaxAge };

/// A row for each of the request's: its join keys, and then the service's features in order.
class Answer {
 public:
  int64_t rows() const;
  std::vector<std::string> names() const;
  std::vector<FieldStatus> Statuses(size_t column) const;

  /// The service's fallback that stood in for a store that the column needs; empty if none did.
  std::string Fallback(size_t column) const;

  /// As a record batch, without copying. The caller releases both; they may outlive the reader.
  /// `schema` may be null: it changes only when a new revision of a view is published.
  void Export(ArrowArray* batch, ArrowSchema* schema) const;

 private:
  friend class Reader;
  struct Values;

  std::shared_ptr<const Values> values_;
};

/// What a reader loads into its own process, and loads again when that changes.
enum class Preload : uint8_t {
  kNothing,
  kHotIds,     ///< What the entity's newest list of hot ids needs.
  kPublished,  ///< The whole of the active versions.
  kSource,     ///< The views' offline sources, with no publish. Pushed views stay in their store.
};

struct ReaderOptions {
  /// If set, the reader gives only the service's features that need no key but this entity's.
  std::string entity;
  Preload preload = Preload::kNothing;

  /// For other keys of published versions. Pushed rows and events are never cached.
  size_t cache_bytes = size_t{64} << 20U;

  /// How often it looks for something new to preload. Reads see a new version at once regardless,
  /// except with `kSource`.
  std::chrono::milliseconds refresh_interval{1000};

  bool full_feature_names = false;
};

struct ReaderStats {
  int64_t cache_hits = 0;  ///< These two count lookups that would otherwise go to a server.
  int64_t cache_misses = 0;
  int64_t loads = 0;
  std::string load_error;  ///< Why the last refresh failed, if it did. Reads go on regardless.
};

/// Gives one service's features. One read sees one version of each view, and never waits for a new
/// version to load. Copies share everything. Safe from many threads; after a fork, the child's
/// first read preloads again.
class Reader {
 public:
  Answer Read(const Request& request) const;
  ReaderStats stats() const;

 private:
  friend class Repository;
  struct State;

  std::shared_ptr<const State> state_;
};

/// A folder with a feature_store.yaml, whose definitions have been applied. Safe from many threads.
class Repository {
 public:
  explicit Repository(const std::filesystem::path& folder);

  /// It returns once it has preloaded, and refuses a service that has a Python function. The reader
  /// may outlive the repository.
  Reader MakeReader(const std::string& service, const ReaderOptions& options = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

}  // namespace v1
}  // namespace featurewell
