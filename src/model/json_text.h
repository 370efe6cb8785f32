#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "model/arrays.h"

// Writes columns as JSON, with no tree in between.

namespace featurewell {

void AppendJsonString(std::string& out, std::string_view text);

/// Calls `append(i)` for each of `count` items, with commas between them.
void AppendJsonItems(std::string& out, std::string_view brackets, int64_t count,
                     const auto& append) {
  out.push_back(brackets[0]);
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) out.push_back(',');
    append(i);
  }
  out.push_back(brackets[1]);
}

/// Bytes are Base64, and numbers that are not finite are "NaN", "Infinity" and "-Infinity".
class JsonColumn {
 public:
  /// Times are whole seconds, as in Feast, or with `is_zoned` text as in RFC 3339.
  static Result<JsonColumn> Of(const ArrayPtr& values, bool is_zoned);

  void AppendRow(std::string& out, int64_t row) const;
  void AppendAsList(std::string& out) const;

 private:
  ArrayPtr values_;
  bool is_zoned_ = false;
};

}  // namespace featurewell
