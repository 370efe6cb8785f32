#pragma once

#include <filesystem>
#include <string>

#include "online/project.h"
#include "stream/state_file.h"

namespace featurewell::stream {

/// A copy in the state folder of what one store serves of one view, made while writes go on. It has
/// two files, since a version is large and seldom changes. Each is of use without the other.
class Snapshotter {
 public:
  Snapshotter(const OnlineProject& project, const FeatureView& view, const OnlineStore& store);

  /// The active version's segments, bucket by bucket.
  std::filesystem::path version_file() const { return folder_ / "version.arrow"; }

  /// The serving revision's live rows, events and deletions. Events are kept one by one, since the
  /// nodes of a tree that was read while it grew need not agree with each other.
  std::filesystem::path live_file() const { return folder_ / "live.arrow"; }

  /// Writes each file that is out of date: the live one also if it is older than `longest_us` and
  /// the stream has moved on. Zero writes that in any case. Returns whether it wrote any.
  Result<bool> Refresh(int64_t longest_us, Execution& execution) const;

 private:
  Status TakeVersion(const StateFile::Header& header, Execution& execution) const;
  Status TakeLive(const StateFile::Header& header, Execution& execution) const;
  Status AddEvents(uint64_t space, std::string_view key, std::string_view node,
                   StateFile::Writer& out) const;

  const OnlineProject* project_;
  const FeatureView* view_;
  const OnlineStore* store_;
  std::filesystem::path folder_;
};

}  // namespace featurewell::stream
