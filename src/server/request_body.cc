#include "server/request_body.h"

#include <algorithm>
#include <list>
#include <utility>

#include <arrow/util/string.h>
#include <arrow/util/uri.h>
#include <simdjson.h>

#include "api/arrow_messages.h"
#include "model/time_column.h"
#include "server/json_values.h"

namespace featurewell::server {
namespace {

using Shape = Parameter::Shape;
using simdjson::dom::element;

template <typename... Args>
Status Malformed(std::string_view name, const Args&... args) {
  return Blaming(WithKind(Status::TypeError(args...), ErrorKind::kArgument), std::string(name));
}

bool IsListOf(element value, const auto& fits) {
  simdjson::dom::array list;
  if (value.get(list) != simdjson::SUCCESS) return false;
  for (const element each : list) {
    if (!fits(each)) return false;
  }
  return true;
}

/// Empty if the value has that shape; otherwise what it should be.
std::string_view Misfit(element value, Shape shape) {
  const auto unless = [](bool fits, std::string_view wanted) { return fits ? "" : wanted; };
  switch (shape) {
    case Shape::kText:
    case Shape::kTime:
      return unless(value.is_string(), "a string");
    case Shape::kFlag:
      return unless(value.is_bool(), "true or false");
    case Shape::kInteger:
      return unless(value.is_int64(), "a whole number");
    case Shape::kTexts:
      return unless(IsListOf(value, [](element e) { return e.is_string(); }), "a list of strings");
    case Shape::kNumbers:
      return unless(IsListOf(value, [](element e) { return e.is_number(); }), "a list of numbers");
    case Shape::kFeatures:
      return unless(IsListOf(value, [](element e) { return e.is_string() || e.is_object(); }),
                    "a list of references such as \"view:feature\"");
    case Shape::kTextsByName:
      return unless(value.is_object(), "an object");
    case Shape::kColumns:
      break;
  }
  return unless(value.is_object(), "an object from names to lists of values");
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

struct RequestBody::State {
  Status ParseJson() {
    // A thread keeps its parser, and so its memory, only for small requests.
    constexpr size_t kLargestUsual = size_t{32} * 1024;
    constexpr size_t kDeepest = LooseValue::kDeepest + 4;
    thread_local simdjson::dom::parser usual;
    const auto parse = [&] {
      simdjson::dom::parser& parser = json.size() <= kLargestUsual ? usual : large;
      if (parser.capacity() < json.size() || parser.max_depth() != kDeepest) {
        if (const auto error = parser.allocate(json.size(), kDeepest)) return error;
      }
      return parser.parse(json).get(root);
    };
    simdjson::error_code error = parse();
    if (error != simdjson::SUCCESS && QuoteBareNumbers(json)) error = parse();
    if (error == simdjson::DEPTH_ERROR) {
      return Error(ErrorKind::kTooLarge, "The JSON is nested over ", LooseValue::kDeepest,
                   " levels deep. Flatten it.");
    }
    if (error == simdjson::SUCCESS) return Status::OK();
    return Malformed("", "The body must be one JSON object: ", simdjson::error_message(error));
  }

  Status Check(std::span<const Parameter> parameters, bool is_strict) const {
    for (const Parameter& parameter : parameters) {
      const std::optional<element> value = Find(parameter.name);
      const bool is_in_arrow = parameter.shape == Shape::kColumns && arrow_columns;
      if (!value && parameter.is_required && !is_in_arrow) {
        return Malformed(parameter.name, "The request lacks ", Quote(parameter.name), ". Add it.");
      }
      if (const auto wanted = value ? Misfit(*value, parameter.shape) : ""; !wanted.empty()) {
        return Malformed(parameter.name, Quote(parameter.name), " must be ", wanted, ".");
      }
    }
    for (const auto [name, value] : root) {
      if (!is_strict || std::ranges::count(parameters, name, &Parameter::name) > 0) continue;
      std::vector<std::string> known;
      for (const Parameter& parameter : parameters) known.emplace_back(parameter.name);
      return Malformed(name, "This route takes no ", Quote(name), ". ", Suggest(name, known));
    }
    return Status::OK();
  }

  std::optional<element> Find(std::string_view name) const {
    element value;
    if (root.at_key(name).get(value) != simdjson::SUCCESS || value.is_null()) return std::nullopt;
    return value;
  }

  template <typename Value>
  std::optional<Value> Get(std::string_view name) const {
    Value value{};
    if (root.at_key(name).get(value) != simdjson::SUCCESS) return std::nullopt;
    return value;
  }

  std::string json;
  simdjson::dom::parser large;
  simdjson::dom::object root;
  std::optional<EntityRows> arrow_columns;
  std::list<std::string> texts;
  int64_t most_rows = 0;
};

RequestBody::RequestBody(std::unique_ptr<State> state) : state_(std::move(state)) {}
RequestBody::RequestBody(RequestBody&&) noexcept = default;
RequestBody& RequestBody::operator=(RequestBody&&) noexcept = default;
RequestBody::~RequestBody() = default;

Result<RequestBody> RequestBody::Parse(http::Message& request,
                                       std::span<const Parameter> parameters, bool is_strict,
                                       int64_t most_rows) {
  auto state = std::make_unique<State>();
  state->most_rows = most_rows;
  if (request.method != "POST") {
    state->json = QueryAsJson(request.target, parameters);
  } else if (request.Header("content-type").starts_with(kArrowStream)) {
    ARROW_ASSIGN_OR_RAISE(ArrowRequest arrow, DecodeRequest(std::move(request.body)));
    state->json = arrow.json.empty() ? "{}" : std::move(arrow.json);
    state->arrow_columns = std::move(arrow.columns);
  } else {
    state->json = std::move(request.body);
  }
  ARROW_RETURN_NOT_OK(state->ParseJson());
  ARROW_RETURN_NOT_OK(state->Check(parameters, is_strict));
  return RequestBody(std::move(state));
}

bool RequestBody::Has(std::string_view name) const { return state_->Find(name).has_value(); }

std::string_view RequestBody::Text(std::string_view name) const {
  return state_->Get<std::string_view>(name).value_or("");
}

bool RequestBody::Flag(std::string_view name, bool otherwise) const {
  return state_->Get<bool>(name).value_or(otherwise);
}

std::optional<int64_t> RequestBody::Integer(std::string_view name) const {
  return state_->Get<int64_t>(name);
}

Result<std::optional<Nanos>> RequestBody::Time(std::string_view name) const {
  if (!Has(name)) return std::optional<Nanos>();
  if (const std::optional<Nanos> time = TimeFormat().Parse(Trim(Text(name)))) return time;
  return Malformed(name, Quote(name), " is ", Quote(Text(name)),
                   ". Give a time such as 2026-01-15T08:30:00Z.");
}

std::vector<float> RequestBody::Numbers(std::string_view name) const {
  std::vector<float> numbers;
  if (const auto list = state_->Get<simdjson::dom::array>(name)) {
    for (const element each : *list) numbers.push_back(static_cast<float>(double(each)));
  }
  return numbers;
}

StringMap RequestBody::TextsByName(std::string_view name) const {
  StringMap texts;
  if (const auto members = state_->Get<simdjson::dom::object>(name)) {
    for (const auto [key, value] : *members) {
      texts.emplace(key, value.is_string() ? std::string_view(value) : simdjson::minify(value));
    }
  }
  return texts;
}

std::vector<std::string_view> RequestBody::Texts(std::string_view name) {
  std::vector<std::string_view> texts;
  if (const auto list = state_->Get<simdjson::dom::array>(name)) {
    texts.reserve(list->size());
    for (const element each : *list) {
      texts.push_back(each.is_string() ? std::string_view(each)
                                       : state_->texts.emplace_back(simdjson::minify(each)));
    }
  }
  return texts;
}

Result<EntityRows> RequestBody::Columns(std::string_view name, const DeclaredTypes* declared) {
  if (state_->arrow_columns) return *state_->arrow_columns;
  const auto columns = state_->Get<simdjson::dom::object>(name);
  return columns ? ReadColumns(*columns, declared, state_->most_rows) : EntityRows();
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
