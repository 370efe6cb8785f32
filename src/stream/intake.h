#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "stream/decoder.h"
#include "stream/events.h"
#include "stream/taken_over.h"

namespace featurewell::stream {

enum class Reason : uint8_t { kUndecodable, kIncomplete, kFuture, kLate, kBeforeTheCut };
inline constexpr std::array kReasons{"undecodable", "incomplete", "future", "late",
                                     "before_the_cut"};

inline const char* NameOf(Reason reason) { return kReasons.at(static_cast<size_t>(reason)); }

struct Rejection {
  Reason reason = Reason::kUndecodable;
  std::string detail;

  /// Such an event is reported, but has nothing to gain from a replay: whether it counts is decided
  /// by the cut at each read.
  bool is_archived() const { return reason == Reason::kBeforeTheCut; }
};

/// What becomes of a batch of messages.
struct Verdict {
  std::vector<Message> messages;            ///< Those that had not been archived before.
  std::map<int64_t, Rejection> rejections;  ///< By their places in `messages`.
  Events events;
  std::vector<int64_t> lateness;  ///< How far each message that was behind its watermark was.
  StreamArchive::Addition addition;
  int64_t repeats = 0;                       ///< Events that a view's batch had taken over.
  std::map<std::string, int64_t> null_keys;  ///< By view: events that only other views can place.
  StringMap emptied;                         ///< As in `Decoder::Decoded`.
};

/// Decides which of a source's messages are events. All its views have a say, since they share its
/// archive, and a row that one of them cannot read would spoil its training sets. For one thread.
class Intake {
 public:
  static Result<Intake> Make(ProjectPtr project, Source source,
                             const std::vector<FeatureView>& views, Execution& execution);

  /// It writes nothing.
  Result<Verdict> Judge(const Messages& messages, const StreamArchive::Standing& standing,
                        Execution& execution);

 private:
  struct Judged {
    LayoutPtr layout;
    const OnlineStore* store = nullptr;  ///< The one that it is read from, if that has versions.
    TakenOver taken_over;
  };
  class Judging;

  ProjectPtr project_;
  Source source_;
  std::vector<Judged> views_;
  Decoder decoder_;
};

}  // namespace featurewell::stream
