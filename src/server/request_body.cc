#include "server/request_body.h"

#include <algorithm>
#include <utility>

#include <arrow/util/string.h>
#include <arrow/util/uri.h>

#include "api/arrow_messages.h"
#include "model/loose_json.h"
#include "model/time_column.h"
#include "server/json_values.h"

namespace featurewell::server {
namespace {

using Shape = Parameter::Shape;

template <typename... Args>
Status Malformed(std::string_view name, const Args&... args) {
  return Blaming(WithKind(Status::TypeError(args...), ErrorKind::kArgument), std::string(name));
}

template <typename... Kinds>
bool Is(const LooseValue& value) {
  return ((value.As<Kinds>() != nullptr) || ...);
}

template <typename... Kinds>
bool IsListOf(const LooseValue& value) {
  const auto* list = value.As<LooseValue::List>();
  return list != nullptr && std::ranges::all_of(*list, Is<Kinds...>);
}

/// Empty if the value has that shape; otherwise what it should be.
std::string_view Misfit(const LooseValue& value, Shape shape) {
  using Text = std::string_view;
  const auto unless = [](bool fits, std::string_view wanted) { return fits ? "" : wanted; };
  switch (shape) {
    case Shape::kText:
    case Shape::kTime:
      return unless(Is<Text>(value), "a string");
    case Shape::kFlag:
      return unless(Is<bool>(value), "true or false");
    case Shape::kInteger:
      return unless(Is<int64_t>(value), "a whole number");
    case Shape::kTexts:
      return unless(IsListOf<Text>(value), "a list of strings");
    case Shape::kNumbers:
      return unless(IsListOf<double, int64_t>(value), "a list of numbers");
    case Shape::kFeatures:
      return unless(IsListOf<Text, LooseValue::Entries>(value),
                    "a list of references such as \"view:feature\"");
    case Shape::kTextsByName:
      return unless(Is<LooseValue::Entries>(value), "an object");
    case Shape::kColumns:
      break;
  }
  return unless(Is<LooseValue::Entries>(value), "an object from names to lists of values");
}

std::string QueryAsJson(std::string_view target, std::span<const Parameter> parameters) {
  Json json = Json::object();
  for (const Parameter& parameter : parameters) {
    const std::optional<std::string> text = QueryValue(target, parameter.name);
    if (!text) continue;
    const Json number = parameter.shape == Shape::kInteger && text->size() < 20
                            ? Json::parse(*text, nullptr, /*allow_exceptions=*/false)
                            : Json();
    json[parameter.name] = number.is_number() ? number : Json(*text);
  }
  return Dump(json);
}

}  // namespace

Result<RequestBody> RequestBody::Parse(http::Message& request,
                                       std::span<const Parameter> parameters, bool is_strict,
                                       int64_t most_rows) {
  RequestBody body;
  body.most_rows_ = most_rows;
  std::string json = std::move(request.body);
  if (request.method != "POST") {
    json = QueryAsJson(request.target, parameters);
  } else if (request.Header("content-type").starts_with(kArrowStream)) {
    ARROW_ASSIGN_OR_RAISE(ArrowRequest arrow, DecodeRequest(std::move(json)));
    json = arrow.json.empty() ? "{}" : std::move(arrow.json);
    body.arrow_columns_ = std::move(arrow.columns);
  }
  Result<LooseJson> parsed = LooseJson::Parse(json, LooseValue::kDeepest, kMostValues);
  if (KindOf(parsed.status())) return parsed.status();
  if (!parsed.ok() || !Is<LooseValue::Entries>(parsed->root)) {
    return Malformed("", "The body must be one JSON object", parsed.ok() ? "" : ": ",
                     parsed.status().message(), ".");
  }
  body.members_ = std::get<LooseValue::Entries>(std::move(parsed->root.is));
  body.memory_ = std::move(parsed->texts);
  ARROW_RETURN_NOT_OK(body.Check(parameters, is_strict));
  return body;
}

Status RequestBody::Check(std::span<const Parameter> parameters, bool is_strict) const {
  for (const Parameter& parameter : parameters) {
    const LooseValue& value = Find(parameter.name);
    const bool is_in_arrow = parameter.shape == Shape::kColumns && arrow_columns_;
    if (value.is_null() && parameter.is_required && !is_in_arrow) {
      return Malformed(parameter.name, "The request lacks ", Quote(parameter.name), ". Add it.");
    }
    if (const auto wanted = Misfit(value, parameter.shape); !value.is_null() && !wanted.empty()) {
      return Malformed(parameter.name, Quote(parameter.name), " must be ", wanted, ".");
    }
  }
  for (const auto& [key, value] : members_) {
    const auto name = std::get<std::string_view>(key.is);
    if (!is_strict || std::ranges::count(parameters, name, &Parameter::name) > 0) continue;
    std::vector<std::string> known;
    for (const Parameter& parameter : parameters) known.emplace_back(parameter.name);
    return Malformed(name, "This route takes no ", Quote(name), ". ", Suggest(name, known));
  }
  return Status::OK();
}

size_t RequestBody::PlaceOf(std::string_view name) const {
  const auto found = std::ranges::find(
      members_, name, [](const auto& member) { return std::get<std::string_view>(member.key.is); });
  return static_cast<size_t>(found - members_.begin());
}

const LooseValue& RequestBody::Find(std::string_view name) const {
  static const LooseValue null;
  const size_t place = PlaceOf(name);
  return place < members_.size() ? members_[place].item : null;
}

std::string_view RequestBody::Text(std::string_view name) const {
  const auto* text = Find(name).As<std::string_view>();
  return text != nullptr ? *text : "";
}

bool RequestBody::Flag(std::string_view name, bool otherwise) const {
  const auto* flag = Find(name).As<bool>();
  return flag != nullptr ? *flag : otherwise;
}

std::optional<int64_t> RequestBody::Integer(std::string_view name) const {
  const auto* number = Find(name).As<int64_t>();
  return number != nullptr ? std::optional(*number) : std::nullopt;
}

Result<std::optional<Nanos>> RequestBody::Time(std::string_view name) const {
  if (!Has(name)) return std::optional<Nanos>();
  if (const std::optional<Nanos> time = TimeFormat().Parse(Trim(Text(name)))) return time;
  return Malformed(name, Quote(name), " is ", Quote(Text(name)),
                   ". Give a time such as 2026-01-15T08:30:00Z.");
}

std::span<const LooseValue> RequestBody::Elements(std::string_view name) const {
  const auto* list = Find(name).As<LooseValue::List>();
  return list != nullptr ? *list : std::span<const LooseValue>();
}

std::vector<float> RequestBody::Numbers(std::string_view name) const {
  std::vector<float> numbers;
  for (const LooseValue& each : Elements(name)) {
    numbers.push_back(Is<double>(each) ? static_cast<float>(std::get<double>(each.is))
                                       : static_cast<float>(std::get<int64_t>(each.is)));
  }
  return numbers;
}

StringMap RequestBody::TextsByName(std::string_view name) const {
  StringMap texts;
  if (const auto* entries = Find(name).As<LooseValue::Entries>()) {
    for (const auto& [key, value] : *entries) texts.emplace(AsText(key), AsText(value));
  }
  return texts;
}

std::vector<std::string_view> RequestBody::Texts(std::string_view name) {
  std::vector<std::string_view> texts;
  texts.reserve(Elements(name).size());
  for (const LooseValue& each : Elements(name)) {
    const auto* text = each.As<std::string_view>();
    texts.push_back(text != nullptr ? *text : spelled_.emplace_back(AsText(each)));
  }
  return texts;
}

Result<EntityRows> RequestBody::Columns(std::string_view name, const DeclaredTypes* declared) {
  if (arrow_columns_) return *arrow_columns_;
  if (!Is<LooseValue::Entries>(Find(name))) return EntityRows();
  return ReadColumns(std::get<LooseValue::Entries>(members_[PlaceOf(name)].item.is), declared,
                     most_rows_);
}

std::optional<std::string> QueryValue(std::string_view target, std::string_view name) {
  const size_t start = target.find('?');
  if (start == std::string_view::npos) return std::nullopt;
  for (const std::string_view pair : arrow::internal::SplitString(target.substr(start + 1), '&')) {
    if (pair.substr(0, pair.find('=')) != name) continue;
    std::string value(pair.substr(std::min(pair.size(), name.size() + 1)));
    std::ranges::replace(value, '+', ' ');
    return arrow::util::UriUnescape(value);
  }
  return std::nullopt;
}

}  // namespace featurewell::server
