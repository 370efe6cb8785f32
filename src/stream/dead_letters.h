#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "stream/intake.h"
#include "stream/kafka.h"

namespace featurewell::stream {

/// A message that was not taken, and why.
struct DeadLetter {
  /// In a folder, the letter as a line of JSON. In a topic, these are the message's headers.
  StringMap About() const;

  std::string id;  ///< What the archive knows it by.
  std::string partition;
  int64_t offset = 0;
  int64_t arrived_us = 0;
  Rejection why;
  std::string key;
  std::string value;
};

/// Those of a verdict on `messages`.
std::vector<DeadLetter> LettersOf(const Verdict& verdict, const Messages& messages);

/// Where one source's dead letters go. A letter is written before the archive moves on, so after a
/// crash it may be there twice; it is replayed only once. For one thread.
class DeadLetters {
 public:
  DeadLetters(const Source& source, const SourceLocations& locations);

  /// Durable once it returns. What the topic does not take goes to the folder.
  Status Write(const std::vector<DeadLetter>& letters, const History& history);

  /// The letters, in the folder and the topic, that are still waiting.
  Result<InputPtr> Open(StreamArchive archive) const;

  std::string Describe() const;

 private:
  /// Returns those that are still to be written.
  Result<std::vector<DeadLetter>> Send(const std::vector<DeadLetter>& letters);
  Status Append(const std::vector<DeadLetter>& letters);

  std::filesystem::path folder_;
  Endpoint topic_;  ///< It has no name if there is none.
  std::optional<TopicWriter> writer_;
  std::chrono::steady_clock::time_point topic_rests_until_;
  std::filesystem::path file_;
};

}  // namespace featurewell::stream
