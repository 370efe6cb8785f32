#include "model/error.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include <arrow/util/io_util.h>
#include <arrow/util/string.h>

namespace featurewell {
namespace {

struct KindDetail : arrow::StatusDetail {
  KindDetail(ErrorKind own_kind, std::string own_culprit)
      : kind(own_kind), culprit(std::move(own_culprit)) {}
  const char* type_id() const override { return "featurewell::ErrorKind"; }
  std::string ToString() const override { return std::string(ErrorClassOf(kind)); }

  ErrorKind kind;
  std::string culprit;
};

const KindDetail* DetailOf(const Status& status) {
  return dynamic_cast<const KindDetail*>(status.detail().get());
}

using NamedKind = std::pair<ErrorKind, std::string_view>;
constexpr auto kErrorClasses = std::to_array<NamedKind>({
    {ErrorKind::kArgument, "ArgumentError"},
    {ErrorKind::kConfig, "ConfigError"},
    {ErrorKind::kDefinition, "DefinitionError"},
    {ErrorKind::kRegistry, "RegistryError"},
    {ErrorKind::kSourceMissing, "DataSourceNotFoundException"},
    {ErrorKind::kSourceUnreadable, "SourceError"},
    {ErrorKind::kSchema, "SchemaError"},
    {ErrorKind::kData, "DataError"},
    {ErrorKind::kLabelColumnsMissing, "FeastEntityDFMissingColumnsError"},
    {ErrorKind::kLabelTime, "EntityTimestampInferenceException"},
    {ErrorKind::kRequestColumnsMissing, "RequestDataNotFoundInEntityDfException"},
    {ErrorKind::kNameCollision, "FeatureNameCollisionError"},
    {ErrorKind::kOutput, "OutputError"},
    {ErrorKind::kOutputExists, "SavedDatasetLocationAlreadyExists"},
    {ErrorKind::kProjectNotFound, "ProjectObjectNotFoundException"},
    {ErrorKind::kEntityNotFound, "EntityNotFoundException"},
    {ErrorKind::kSourceNotFound, "DataSourceObjectNotFoundException"},
    {ErrorKind::kViewNotFound, "FeatureViewNotFoundException"},
    {ErrorKind::kFeatureNotFound, "FeatureNotFoundException"},
    {ErrorKind::kServiceNotFound, "FeatureServiceNotFoundException"},
    {ErrorKind::kDatasetNotFound, "SavedDatasetNotFound"},
    {ErrorKind::kPushSourceNotFound, "PushSourceNotFoundException"},
    {ErrorKind::kStore, "OnlineStoreError"},
    {ErrorKind::kNotPublished, "NotPublishedError"},
    {ErrorKind::kPublishStopped, "PublishStoppedError"},
    {ErrorKind::kEntityKeysMissing, "EntityKeysMissingError"},
    {ErrorKind::kRequestFieldsMissing, "RequestDataNotFoundInEntityRowsException"},
    {ErrorKind::kTransform, "TransformError"},
    {ErrorKind::kUnauthenticated, "AuthenticationError"},
    {ErrorKind::kForbidden, "FeastPermissionError"},
    {ErrorKind::kTooLarge, "RequestTooLargeError"},
    {ErrorKind::kOverloaded, "OverloadedError"},
    {ErrorKind::kServer, "ServerError"},
});

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), size_t{0});
  for (const char letter : from) {
    size_t diagonal = costs[0]++;
    for (size_t i = 1; i <= to.size(); ++i) {
      const size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = costs[i];
      costs[i] = std::min({replaced, costs[i] + 1, costs[i - 1] + 1});
    }
  }
  return costs.back();
}

}  // namespace

std::string_view ErrorClassOf(std::optional<ErrorKind> kind) {
  const auto* found = std::ranges::find(kErrorClasses, kind, &NamedKind::first);
  return found == kErrorClasses.end() ? "FeaturewellError" : found->second;
}

std::optional<ErrorKind> KindOfErrorClass(std::string_view name) {
  const auto* found = std::ranges::find(kErrorClasses, name, &NamedKind::second);
  return found == kErrorClasses.end() ? std::nullopt : std::optional(found->first);
}

Status WithKind(const Status& status, ErrorKind kind) {
  return status.WithDetail(std::make_shared<KindDetail>(kind, std::string(CulpritOf(status))));
}

std::optional<ErrorKind> KindOf(const Status& status) {
  const KindDetail* detail = DetailOf(status);
  return detail != nullptr ? std::optional(detail->kind) : std::nullopt;
}

Status Blaming(const Status& status, std::string culprit) {
  const KindDetail* detail = DetailOf(status);
  if (detail == nullptr) return status;
  return status.WithDetail(std::make_shared<KindDetail>(detail->kind, std::move(culprit)));
}

std::string_view CulpritOf(const Status& status) {
  const KindDetail* detail = DetailOf(status);
  return detail != nullptr ? detail->culprit : std::string_view();
}

std::string ReasonOf(const Status& status) {
  const int code = arrow::internal::ErrnoFromStatus(status);
  return code == 0 ? status.message()
                   : Concat(status.message(), ": ", arrow::internal::ErrnoMessage(code), ".");
}

Status InContext(const Status& status, ErrorKind kind, std::string_view context) {
  if (status.ok() || status.IsCancelled()) return status;
  return WithKind(status.WithMessage(context, ": ", ReasonOf(status)),
                  KindOf(status).value_or(kind));
}

std::string Quote(std::string_view text) {
  constexpr size_t kLongest = 300;
  return Concat("'", text.substr(0, kLongest), text.size() > kLongest ? "...'" : "'");
}

std::string QuoteAll(std::span<const std::string> names) {
  constexpr size_t kMost = 20;
  std::string text;
  for (const auto& name : names.first(std::min(names.size(), kMost))) {
    text += (text.empty() ? "" : ", ") + Quote(name);
  }
  return names.size() > kMost ? Concat(text, " and ", names.size() - kMost, " more") : text;
}

std::string Suggest(std::string_view unknown, std::span<const std::string> known) {
  constexpr size_t kLongestCompared = 300;
  if (known.empty()) return "There are none.";
  const std::string wanted = arrow::internal::AsciiToLower(unknown.substr(0, kLongestCompared));
  const std::string* closest = nullptr;
  size_t least = std::max<size_t>(2, wanted.size() / 3) + 1;
  for (const auto& name : known) {
    const size_t distance = EditDistance(wanted, arrow::internal::AsciiToLower(name));
    if (distance < least && distance < wanted.size()) {
      least = distance;
      closest = &name;
    }
  }
  if (closest != nullptr) return Concat("Did you mean ", Quote(*closest), "?");
  return Concat("Choose from ", QuoteAll(known), ".");
}

std::string FormatCount(int64_t count) {
  std::string text = std::to_string(count);
  for (size_t end = text.size(); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

}  // namespace featurewell
