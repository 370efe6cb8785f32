#include "server/json_answer.h"

#include <array>
#include <utility>
#include <vector>

#include "model/json.h"
#include "model/json_text.h"
#include "model/rfc3339.h"

namespace featurewell::server {
namespace {

Status AppendValues(std::string& out, const OnlineResponse& response, size_t column) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, Joined(*response.values(column)));
  const bool is_zoned = response.column(column).dtype.name == "ZonedTimestamp";
  ARROW_ASSIGN_OR_RAISE(const JsonColumn json, JsonColumn::Of(values, is_zoned));
  json.AppendAsList(out);
  return Status::OK();
}

void AppendStatuses(std::string& out, const std::vector<ValueStatus>& statuses) {
  constexpr std::array<std::string_view, 5> kNames{
      R"("INVALID")", R"("PRESENT")", R"("NULL_VALUE")", R"("NOT_FOUND")", R"("OUTSIDE_MAX_AGE")"};
  AppendJsonItems(out, "[]", std::ssize(statuses), [&](int64_t row) {
    out += kNames[static_cast<size_t>(statuses[static_cast<size_t>(row)])];
  });
}

/// `matches` is null for a column that has no rows of its own.
void AppendTimes(std::string& out, const Matches* matches, int64_t rows) {
  if (matches == nullptr) {
    return AppendJsonItems(out, "[]", rows, [&](int64_t) { out += R"("1970-01-01T00:00:00Z")"; });
  }
  AppendJsonItems(out, "[]", rows, [&](int64_t row) {
    const Matches::Match& match = matches->At(static_cast<size_t>(row));
    AppendRfc3339(out += '"', match.seconds, match.nanos);
    out.push_back('"');
  });
}

void AppendMetadata(std::string& out, const OnlineResponse& response, bool with_versions) {
  out += R"("metadata":{"feature_names":)";
  AppendJsonItems(out, "[]", static_cast<int64_t>(response.size()), [&](int64_t i) {
    AppendJsonString(out, response.column(static_cast<size_t>(i)).name);
  });
  if (with_versions) {
    Json versions = Json::array();
    for (const auto& [view, number] : response.Versions()) {
      versions.push_back({{"name", view}, {"version", number}});
    }
    out += R"(,"feature_view_metadata":)" + Dump(versions);
  }
  if (response.is_degraded()) out += R"(,"degraded":)" + Dump(response.Fallbacks());
  out += "}}";
}

}  // namespace

Result<std::string> JsonAnswer(const OnlineResponse& response, bool with_versions) {
  constexpr size_t kUsualValue = 56;
  constexpr size_t kUsualColumn = 96;
  std::string out;
  out.reserve(response.size() *
              (kUsualColumn + (static_cast<size_t>(response.rows) * kUsualValue)));
  out += R"({"results":[)";
  // The features of a view have the same times, and mostly the same statuses.
  std::vector<ValueStatus> last_statuses;
  std::string statuses_text;
  std::string times_text;
  for (size_t i = 0; i < response.size(); ++i) {
    out += i == 0 ? R"({"values":)" : R"(,{"values":)";
    const OnlineResponse::Column& column = response.column(i);
    ARROW_RETURN_NOT_OK(
        About("The feature", column.name, ErrorKind::kData, AppendValues(out, response, i)));
    if (std::vector<ValueStatus> own = response.Statuses(i); i == 0 || own != last_statuses) {
      last_statuses = std::move(own);
      AppendStatuses(statuses_text = R"(,"statuses":)", last_statuses);
    }
    if (i == 0 || column.step != response.column(i - 1).step) {
      AppendTimes(times_text = R"(,"event_timestamps":)",
                  column.step ? &response.matches[*column.step] : nullptr, response.rows);
    }
    out.append(statuses_text).append(times_text).push_back('}');
  }
  AppendMetadata(out += "],", response, with_versions);
  return out;
}

}  // namespace featurewell::server
