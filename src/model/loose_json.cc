#include "model/loose_json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include <arrow/util/base64.h>
#include <arrow/util/utf8.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

// Not simdjson: pyarrow's libparquet exports a copy of that, which would stand in for part of ours.

namespace featurewell {
namespace {

class TreeBuilder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, TreeBuilder> {
 public:
  TreeBuilder(LooseValue& root, int most_levels, int64_t most_values)
      : root_(&root),
        most_levels_(std::min(most_levels, LooseValue::kDeepest)),
        most_values_(most_values) {}

  const Status& failure() const { return failure_; }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): that is how RapidJSON calls them.
  bool Null() { return Add(std::monostate()); }
  bool Bool(bool value) { return Add(value); }

  bool RawNumber(const char* start, size_t size, bool /*copy*/) {
    const std::string_view text(start, size);
    const auto read = [text](auto& number) {
      const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
      return end == text.end() && error == std::errc();
    };
    if (int64_t integer = 0; read(integer)) return Add(integer);
    if (std::ranges::all_of(text, [](char c) { return c == '-' || (c >= '0' && c <= '9'); })) {
      uint64_t large = 0;
      return read(large) ? Add(large) : Add(text);
    }
    if (double real = 0; read(real)) return Add(real);
    // What is too small for a double is zero, and what is too large is a mistake.
    if (text.find("e-") != std::string_view::npos || text.find("E-") != std::string_view::npos) {
      return Add(text.starts_with('-') ? -0.0 : 0.0);
    }
    return Fail(Status::Invalid("no double holds ", Quote(text)));
  }

  bool String(const char* text, size_t size, bool /*copy*/) {
    return IsUtf8({text, size}) && Add(std::string_view(text, size));
  }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    std::get<LooseValue::Entries>(open_[depth_ - 1]->is).emplace_back().key.is =
        std::string_view(text, size);
    return IsUtf8({text, size});
  }

  bool StartArray() { return Open<LooseValue::List>(); }
  bool StartObject() { return Open<LooseValue::Entries>(); }
  bool EndArray(size_t size) { return EndObject(size); }
  bool EndObject(size_t /*size*/) {
    --depth_;
    return true;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  bool Fail(Status failure) {
    failure_ = std::move(failure);
    return false;
  }

  bool IsUtf8(std::string_view text) {
    return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; }) ||
           (arrow::util::InitializeUTF8(), arrow::util::ValidateUTF8(text)) ||
           Fail(Status::Invalid("a string is not UTF-8"));
  }

  /// Null if it is one too many.
  LooseValue* NextPlace() {
    if (++values_ > most_values_) {
      Fail(Error(ErrorKind::kTooLarge, "The JSON has over ", FormatCount(most_values_),
                 " values. Split it."));
      return nullptr;
    }
    if (depth_ == 0) return root_;
    auto& parent = open_[depth_ - 1]->is;
    auto* list = std::get_if<LooseValue::List>(&parent);
    return list != nullptr ? &list->emplace_back()
                           : &std::get<LooseValue::Entries>(parent).back().item;
  }

  bool Add(auto held) {
    LooseValue* place = NextPlace();
    if (place != nullptr) place->is = held;
    return place != nullptr;
  }

  template <typename Kind>
  bool Open() {
    if (std::cmp_equal(depth_, most_levels_)) {
      return Fail(Error(ErrorKind::kTooLarge, "The JSON is nested over ", most_levels_,
                        " levels deep. Flatten it."));
    }
    LooseValue* place = open_[depth_] = NextPlace();
    if (place == nullptr) return false;
    ++depth_;
    if (auto* reused = std::get_if<Kind>(&place->is)) {
      reused->clear();
    } else {
      place->is = Kind();
    }
    return true;
  }

  LooseValue* root_;
  int most_levels_;
  int64_t most_values_;
  int64_t values_ = 0;
  std::array<LooseValue*, LooseValue::kDeepest> open_;
  size_t depth_ = 0;
  Status failure_;
};

}  // namespace

Result<LooseJson> LooseJson::Parse(std::string_view json, int most_levels, int64_t most_values) {
  LooseJson tree{.texts = std::make_unique_for_overwrite<char[]>(json.size() + 1)};
  ARROW_RETURN_NOT_OK(ParseInto(tree.root, json, tree.texts.get(), most_levels, most_values));
  return tree;
}

Status LooseJson::ParseInto(LooseValue& root, std::string_view json, char* texts, int most_levels,
                            int64_t most_values) {
  using namespace rapidjson;
  constexpr unsigned kFlags = unsigned{kParseInsituFlag} | unsigned{kParseNumbersAsStringsFlag} |
                              unsigned{kParseNanAndInfFlag};
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (json.starts_with(kByteOrderMark)) json.remove_prefix(kByteOrderMark.size());
  *std::ranges::copy(json, texts).out = '\0';
  InsituStringStream in(texts);
  TreeBuilder builder(root, most_levels, most_values);
  const ParseResult result = Reader().Parse<kFlags>(in, builder);
  ARROW_RETURN_NOT_OK(builder.failure());
  if (!result.IsError() && in.Tell() == json.size()) return Status::OK();
  const std::string_view reason = result.IsError() ? GetParseError_En(result.Code()) : "A NUL.";
  return Status::Invalid("at byte ", (result.IsError() ? result.Offset() : in.Tell()) + 1, ": ",
                         reason.substr(0, reason.size() - 1));
}

Status JsonInterpreter::Interpret(LooseValue& value, const DType* declared) {
  const std::string_view type = declared != nullptr ? declared->name : std::string_view();
  if (const auto* text = value.As<std::string_view>()) return InterpretText(*text, type, value);
  if (auto* list = std::get_if<LooseValue::List>(&value.is)) {
    const bool is_typed = declared != nullptr && IsCollection(*declared);
    for (LooseValue& each : *list) {
      ARROW_RETURN_NOT_OK(Interpret(each, is_typed ? declared->children.data() : nullptr));
    }
  } else if (const auto* real = value.As<double>(); real != nullptr && std::isnan(*real)) {
    // It is how pandas writes a missing value, of whatever type.
    if (!type.empty() && !type.starts_with("Float")) value.is = std::monostate();
  }
  if (!type.ends_with("Timestamp")) return Status::OK();
  // As in Feast, and as in answers.
  if (const auto* seconds = value.As<int64_t>()) value = {LooseValue::Time{*seconds}};
  if (value.As<double>() == nullptr && value.As<uint64_t>() == nullptr) return Status::OK();
  return Error(ErrorKind::kData, "a time is ", AsText(value),
               ". Give whole seconds, or text such as 2026-01-15T08:30:00.25Z.");
}

Status JsonInterpreter::InterpretText(std::string_view text, std::string_view type,
                                      LooseValue& value) {
  if (type.starts_with("Float") && (text == "NaN" || text == "Infinity" || text == "-Infinity")) {
    std::from_chars(text.begin(), text.end(), value.is.emplace<double>());
  } else if (type.ends_with("Bytes")) {
    Result<std::string> bytes = arrow::util::base64_decode(text);
    if (!bytes.ok()) {
      return Error(ErrorKind::kData, Quote(text), " is not Base64, which is how JSON holds bytes.");
    }
    value.is = LooseValue::Bytes{decoded_.emplace_back(*std::move(bytes))};
  }
  return Status::OK();
}

Result<ArrayPtr> ParseJson(const arrow::Array& strings, const TypePtr& type) {
  std::vector<std::unique_ptr<char[]>> memory;
  std::vector<LooseValue> values;
  ARROW_RETURN_NOT_OK(WithStrings(strings, [&](const auto& texts) {
    for (const std::optional<std::string_view> text : texts) {
      Result<LooseJson> json = LooseJson::Parse(text.value_or("null"), LooseValue::kDeepest);
      if (!json.ok() || !(json->root.is_null() || json->root.As<LooseValue::Entries>())) {
        return Error(ErrorKind::kData, Quote(text.value_or("")), " is not a JSON object of up to ",
                     LooseValue::kDeepest, " levels, so it does not fit ", *type, ".");
      }
      values.push_back(std::move(json->root));
      memory.push_back(std::move(json->texts));
    }
    return Status::OK();
  }));
  return ToArray(values, type);
}

}  // namespace featurewell
