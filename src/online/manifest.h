#pragma once

#include <chrono>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.h"
#include "online/segment.h"

namespace featurewell {

inline constexpr int64_t kEarliestNanos = std::numeric_limits<int64_t>::min();
inline constexpr int64_t kLatestNanos = std::numeric_limits<int64_t>::max();

/// The newest row of some keys.
struct RowSegment {
  Segment rows;
  std::map<std::string, Segment> vector_indexes;  ///< By feature.

  bool operator==(const RowSegment&) const = default;
};

/// A version has every row of these files that was visible then and is no newer than `latest`.
struct Progress {
  std::vector<uint64_t> files;  ///< A hash of each one's name and version, ascending.
  int64_t latest = kEarliestNanos;
  int64_t as_of = kEarliestNanos;

  bool operator==(const Progress&) const = default;
};

/// What one publish made of a view.
struct Version {
  int64_t number = 0;
  uint64_t revision = 0;
  int64_t as_of_us = 0;
  int64_t published_us = 0;
  int64_t count = 0;                    ///< Of rows or, in a view of windows alone, of events.
  int64_t newest_row = kEarliestNanos;  ///< Its event time.

  std::vector<RowSegment> rows;  ///< Oldest and largest first.
  Progress progress;
  std::map<std::string, int64_t> vector_lengths;  ///< Of the features that are indexed.

  std::vector<Segment> events;  ///< One, or none.
  int64_t cut = kEarliestNanos;
  int64_t live_from = kEarliestNanos;  ///< For an event that has an id.

  std::vector<Segment> Segments() const;
  bool operator==(const Version&) const = default;
};

/// A `Layout`, and where its live rows and events are. A space is zero until something is pushed.
struct StoredRevision {
  uint64_t id = 0;
  uint64_t shape = 0;
  std::string view;    ///< As JSON.
  std::string inputs;  ///< An Arrow schema, in Base64.
  uint64_t row_space = 0;
  uint64_t event_space = 0;
  uint64_t offset_space = 0;    ///< How far each partition of a stream has been written to it.
  bool has_older_rows = false;  ///< What was pushed to the revision before it has been copied.

  bool operator==(const StoredRevision&) const = default;
};

/// A version that is active as soon as the manifest of the store `lead` lists `id` as switched.
struct PendingSwitch {
  uint64_t id = 0;
  std::string lead;
  Version version;

  bool operator==(const PendingSwitch&) const = default;
};

struct ViewState {
  static constexpr size_t kKeptVersions = 3;

  std::vector<StoredRevision> revisions;
  std::vector<Version> versions;  ///< A rollback goes to the one before the active one.
  int64_t active = 0;
  int64_t last_number = 0;
  std::vector<PendingSwitch> pending;  ///< One, or none.
  /// The revision that was defined at the last push. It serves while there is no version.
  uint64_t pushed_revision = 0;
  std::map<std::string, uint64_t> deletion_spaces;  ///< By `KeySignature`.
  int64_t change = 0;  ///< When what it serves last changed, in microseconds; it never goes back.

  const Version* FindVersion(int64_t number) const;
  const StoredRevision* FindRevision(uint64_t id) const;
  StoredRevision* FindRevision(uint64_t id);
  uint64_t ServingRevision() const;

  /// Adds `version`, or replaces the one with its number, and drops the least recently active.
  void Activate(const Version& version);
  void NoteChange();

  bool operator==(const ViewState&) const = default;
};

/// Work in progress, and what it has made that nothing else refers to yet.
struct Draft {
  uint64_t id = 0;
  std::string process;
  int64_t renewed_us = 0;
  std::vector<uint64_t> segments;
  std::vector<uint64_t> revisions;
  std::map<std::string, int64_t> cuts;      ///< By view. Pushes heed them before they are active.
  std::map<std::string, Version> upcoming;  ///< By view, for servers to warm their caches with.

  /// Whoever works on it renews it well within this time.
  static constexpr std::chrono::minutes kLongestSilence{10};

  bool IsAbandoned() const;
  bool operator==(const Draft&) const = default;
};

/// Says whether this process is working on a draft, so that it need not wait out the silence of one
/// that it could not end. Calls nest.
void NoteOwnDraft(uint64_t id, bool is_in_progress);

struct HotList {
  int64_t number = 0;
  int64_t count = 0;
  int64_t published_us = 0;
  Segment ids;

  bool operator==(const HotList&) const = default;
};

/// What one store holds of one project. Replacing it is the one step in which anything switches.
struct Manifest {
  std::map<std::string, ViewState> views;
  std::map<std::string, std::vector<HotList>> hot_ids;  ///< By entity, oldest first.
  std::vector<Draft> drafts;
  std::vector<uint64_t> switched;  ///< The newest `PendingSwitch::id`s that this store led.

  /// All that may exist. Each is listed before it is written, so that none is ever left behind.
  std::vector<Segment> segments;
  std::vector<uint64_t> spaces;

  /// Null if there is none.
  const ViewState* FindView(const std::string& name) const;

  uint64_t AddSpace();

  std::string Serialize() const;
  static Result<Manifest> Parse(std::string_view text);

  bool operator==(const Manifest&) const = default;
};

}  // namespace featurewell
