#include "model/loose_json.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "model/json.h"

// Not simdjson: pyarrow's libparquet exports a copy of that, which would stand in for part of ours.

namespace featurewell {
namespace {

class TreeBuilder final : public nlohmann::json_sax<Json> {
 public:
  TreeBuilder(LooseJson& tree, int most_levels, int64_t most_values)
      : root_(&tree.root),
        next_text_(tree.texts.get()),
        most_levels_(most_levels),
        most_values_(most_values) {}

  const Status& failure() const { return failure_; }

  bool null() override { return Add(std::monostate()) != nullptr; }
  bool boolean(bool value) override { return Add(value) != nullptr; }
  bool number_integer(int64_t value) override { return Add(value) != nullptr; }
  bool number_unsigned(uint64_t value) override {
    return (std::in_range<int64_t>(value) ? Add(static_cast<int64_t>(value)) : Add(value)) !=
           nullptr;
  }
  bool number_float(double value, const std::string& text) override {
    const bool is_integer = text.find_first_not_of("-0123456789") == std::string::npos;
    return (is_integer ? Add(Keep(text)) : Add(value)) != nullptr;
  }
  bool string(std::string& text) override { return Add(Keep(text)) != nullptr; }
  bool binary(binary_t& /*bytes*/) override { return false; }

  bool start_array(size_t /*size*/) override { return Open(Add(LooseValue::List())); }
  bool start_object(size_t /*size*/) override { return Open(Add(LooseValue::Entries())); }
  bool key(std::string& text) override {
    std::get<LooseValue::Entries>(open_.back()->is).emplace_back().key.is = Keep(text);
    return true;
  }
  bool end_array() override { return end_object(); }
  bool end_object() override {
    open_.pop_back();
    return true;
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const nlohmann::detail::exception& error) override {
    const std::string_view reason = error.what();
    const std::string_view plain = reason.substr(reason.find(']') + 2);
    failure_ = Status::Invalid(plain.substr(0, std::min<size_t>(plain.find("; last read"), 300)));
    return false;
  }

 private:
  std::string_view Keep(std::string_view text) {
    char* start = std::exchange(next_text_, std::ranges::copy(text, next_text_).out);
    return {start, text.size()};
  }

  /// Null if it is one too many.
  LooseValue* Add(auto held) {
    if (++values_ > most_values_) {
      failure_ = Error(ErrorKind::kTooLarge, "The JSON has over ", FormatCount(most_values_),
                       " values. Split it.");
      return nullptr;
    }
    LooseValue* place = root_;
    if (!open_.empty()) {
      auto* list = std::get_if<LooseValue::List>(&open_.back()->is);
      place = list != nullptr ? &list->emplace_back()
                              : &std::get<LooseValue::Entries>(open_.back()->is).back().item;
    }
    place->is = std::move(held);
    return place;
  }

  bool Open(LooseValue* value) {
    if (value == nullptr) return false;
    open_.push_back(value);
    if (std::ssize(open_) <= most_levels_) return true;
    failure_ = Error(ErrorKind::kTooLarge, "The JSON is nested over ", most_levels_,
                     " levels deep. Flatten it.");
    return false;
  }

  LooseValue* root_;
  char* next_text_;
  int most_levels_;
  int64_t most_values_;
  int64_t values_ = 0;
  std::vector<LooseValue*> open_;
  Status failure_;
};

}  // namespace

Result<LooseJson> LooseJson::Parse(std::string_view json, int most_levels, int64_t most_values) {
  // No string is longer than its spelling.
  LooseJson tree{.texts = std::make_unique_for_overwrite<char[]>(json.size())};
  TreeBuilder builder(tree, most_levels, most_values);
  if (Json::sax_parse(json, &builder)) return tree;
  return builder.failure();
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
