#include "online/manifest.h"

#include <algorithm>
#include <mutex>
#include <set>
#include <utility>

#include "model/json.h"
#include "model/time.h"
#include "runtime/process.h"

namespace featurewell {

// NOLINTBEGIN(readability-identifier-naming): nlohmann looks these up.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Segment, id, buckets, entries, bytes, expires_at)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(RowSegment, rows, vector_indexes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Progress, files, latest, as_of)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Version, number, revision, as_of_us, published_us,
                                                count, newest_row, rows, progress, vector_lengths,
                                                events, cut, live_from)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StoredRevision, id, shape, view, inputs, row_space,
                                                event_space, offset_space, has_older_rows)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(PendingSwitch, id, lead, version)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(ViewState, revisions, versions, active, last_number,
                                                pending, pushed_revision, deletion_spaces, change)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Draft, id, process, renewed_us, segments, revisions,
                                                cuts, upcoming)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(HotList, number, count, published_us, ids)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Manifest, views, hot_ids, drafts, switched,
                                                segments, spaces)
// NOLINTEND(readability-identifier-naming)

namespace {

/// Of the manifest and of all that it refers to: segments, rows, tiles and indexes.
constexpr int kFormatVersion = 1;

struct OwnDrafts {
  std::mutex mutex;
  std::multiset<uint64_t> ids;
};

/// It is never destroyed, since a thread may still be publishing when the process exits.
const PerProcess<OwnDrafts>* const kOwnDrafts = new PerProcess<OwnDrafts>;

}  // namespace

std::vector<Segment> Version::Segments() const {
  std::vector<Segment> all = events;
  for (const RowSegment& part : rows) {
    all.push_back(part.rows);
    for (const auto& index : part.vector_indexes) all.push_back(index.second);
  }
  return all;
}

const Version* ViewState::FindVersion(int64_t number) const {
  const auto found = std::ranges::find(versions, number, &Version::number);
  return found == versions.end() ? nullptr : &*found;
}

const StoredRevision* ViewState::FindRevision(uint64_t id) const {
  const auto found = std::ranges::find(revisions, id, &StoredRevision::id);
  return found == revisions.end() ? nullptr : &*found;
}

StoredRevision* ViewState::FindRevision(uint64_t id) {
  return const_cast<StoredRevision*>(std::as_const(*this).FindRevision(id));
}

uint64_t ViewState::ServingRevision() const {
  const Version* version = FindVersion(active);
  return version != nullptr ? version->revision : pushed_revision;
}

void ViewState::Activate(const Version& version) {
  if (const auto own = std::ranges::find(versions, version.number, &Version::number);
      own != versions.end()) {
    *own = version;
  } else {
    // So a rollback returns to what was serving, and not to a version that was rolled back.
    const auto serving = std::ranges::find(versions, active, &Version::number);
    if (serving != versions.end()) std::rotate(serving, serving + 1, versions.end());
    versions.push_back(version);
    if (versions.size() > kKeptVersions) versions.erase(versions.begin());
  }
  active = version.number;
  last_number = std::max(last_number, version.number);
  NoteChange();
}

void ViewState::NoteChange() { change = std::max(change + 1, NowMicros()); }

void NoteOwnDraft(uint64_t id, bool is_in_progress) {
  OwnDrafts& own = **kOwnDrafts;
  const std::scoped_lock lock(own.mutex);
  if (is_in_progress) {
    own.ids.insert(id);
  } else {
    own.ids.extract(id);
  }
}

bool Draft::IsAbandoned() const {
  if (process != ThisProcess()) {
    return HasEnded(process) ||
           std::chrono::microseconds(NowMicros() - renewed_us) > kLongestSilence;
  }
  OwnDrafts& own = **kOwnDrafts;
  const std::scoped_lock lock(own.mutex);
  return !own.ids.contains(id);
}

const ViewState* Manifest::FindView(const std::string& name) const {
  const auto found = views.find(name);
  return found == views.end() ? nullptr : &found->second;
}

uint64_t Manifest::AddSpace() { return spaces.emplace_back(RandomId()); }

std::string Manifest::Serialize() const {
  Json json = *this;
  json["format"] = kFormatVersion;
  return json.dump();
}

Result<Manifest> Manifest::Parse(std::string_view text) {
  return Catching([&]() -> Result<Manifest> {
    const Json json = Json::parse(text);
    if (const int format = json.at("format"); format > kFormatVersion) {
      return Error(ErrorKind::kStore, "it has format version ", format,
                   ", and this release reads up to ", kFormatVersion, ". Upgrade featurewell.");
    }
    return json.get<Manifest>();
  });
}

}  // namespace featurewell
