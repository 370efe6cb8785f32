#pragma once

#include <string>
#include <utility>

#include "registry/job_book.h"
#include "runtime/log.h"

namespace featurewell::stream {

/// Tells the log and `featurewell jobs` what happens to one job. Safe from many threads.
class History {
 public:
  History(JobBook book, std::string job) : book_(std::move(book)), job_(std::move(job)) {}

  void Note(const std::string& event, const std::string& detail,
            Log::Level level = Log::Level::kInfo) const {
    Log::Write(level, event, {{"job", job_}, {"detail", detail}});
    // The work goes on, even if there is no room for its record.
    std::ignore = book_.Note(job_, event, detail);
  }

 private:
  JobBook book_;
  std::string job_;
};

}  // namespace featurewell::stream
