#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "stream/input.h"
#include "stream/message_parser.h"

namespace featurewell::stream {

/// Turns messages into rows of their batch source. Safe from many threads.
class Decoder {
 public:
  struct Column {
    enum class Use : uint8_t {
      kNone,     ///< It is only archived, and a value that does not fit becomes null.
      kRead,     ///< Such a value spoils its message.
      kFeature,  ///< Likewise, and a message may give it as null but not leave it out.
      kTime,  ///< Read with the `timestamp_format`, to the microsecond or as much finer as need be.
    };

    std::string name;
    TypePtr type;
    Use use = Use::kNone;
  };

  struct Decoded {
    TablePtr rows;                              ///< One for each message, in single chunks.
    std::map<int64_t, std::string> failures;    ///< By row.
    std::map<int64_t, std::string> incomplete;  ///< Rows that leave features out, with their names.
    StringMap emptied;  ///< The unused columns in which a value did not fit, and the first reason.
  };

  /// `source` is a Kafka or push source.
  static Result<Decoder> Make(const Source& source, std::vector<Column> columns);

  Result<Decoded> Decode(std::span<const Message> messages, Execution& execution) const;

 private:
  class Piece;

  Result<ArrayPtr> Convert(size_t column, std::span<const LooseValue> values) const;

  std::shared_ptr<const MessageParser> parser_;
  std::vector<Column> columns_;
  std::vector<DType> dtypes_;
  absl::flat_hash_map<std::string, size_t> column_of_field_;
  std::vector<TimeFormat> time_formats_;  ///< The first that fits a value counts.
};

}  // namespace featurewell::stream
