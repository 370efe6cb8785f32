#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "featurewell/featurewell.h"
#include "online/reader.h"

namespace arrow::internal {
class TemporaryDir;
}

namespace featurewell {

/// A reader that keeps features in its own process, and a thread that keeps them current. Reads
/// never wait for that thread: until it has loaded a new version, they get it from the store. Safe
/// from many threads.
class PreloadingReader {
 public:
  /// It returns once the first load is done.
  static Result<std::unique_ptr<PreloadingReader>> Start(const ProjectPtr& project,
                                                         const std::string& service,
                                                         const ReaderOptions& options);
  ~PreloadingReader();

  const OnlineReader& reader() const { return *reader_; }
  ReaderStats stats() const;

 private:
  PreloadingReader();

  /// Each loads only if what it loads from has changed.
  Status Refresh();
  Status PublishSources();
  Status Pin(const OnlineReader::Compiled& compiled);
  Result<BucketCache::Pinned> CopyVersions(const Session& session) const;
  Result<BucketCache::Pinned> ReadHotIds(const OnlineReader::Compiled& compiled) const;

  ReaderOptions options_;
  ReaderRequest request_;
  std::unique_ptr<arrow::internal::TemporaryDir> scratch_;
  ProjectPtr project_;
  std::shared_ptr<BucketCache> cache_;
  std::unique_ptr<OnlineReader> reader_;
  std::string published_from_;
  std::string pinned_from_;

  mutable std::mutex mutex_;
  int64_t loads_ = 0;
  std::string last_error_;
  std::jthread refresher_;
};

/// For a process that has no Python: it refuses a view's function, by name.
Result<TablePtr> RefuseTransform(const FeatureView& view, const TablePtr& rows);

}  // namespace featurewell
