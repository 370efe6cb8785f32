#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "registry/job_book.h"
#include "runtime/log.h"

namespace featurewell::stream {

/// Tells the log and `featurewell jobs` what happens to one job. Copies share everything. Safe from
/// many threads.
class History {
 public:
  History(JobBook book, std::string job) : book_(std::move(book)) { Rename(std::move(job)); }

  /// A job takes the name of a group as soon as one of its pipelines has that.
  void Rename(std::string job) {
    const std::scoped_lock lock(job_->mutex);
    job_->name = std::move(job);
  }

  void Note(const std::string& event, const std::string& detail,
            Log::Level level = Log::Level::kInfo) const {
    const std::scoped_lock lock(job_->mutex);
    Log::Write(level, event, {{"job", job_->name}, {"detail", detail}});
    // The work goes on, even if there is no room for its record.
    std::ignore = book_.Note(job_->name, event, detail);
  }

 private:
  struct Job {
    std::mutex mutex;
    std::string name;
  };

  JobBook book_;
  std::shared_ptr<Job> job_ = std::make_shared<Job>();
};

}  // namespace featurewell::stream
