#include "api/settings.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <regex>

namespace featurewell::settings {

Status CheckKeys(const Json& section, std::string_view where, const Names& known) {
  if (!section.is_object()) return Invalid("expected 'key: value' lines", where, ".");
  for (const auto& [key, value] : section.items()) {
    if (std::ranges::count(known, key) == 0) {
      return Invalid("unknown key ", Quote(key), where, ". ", Suggest(key, known));
    }
  }
  return Status::OK();
}

Result<std::string> TextOf(const Json& section, const char* key, std::string_view otherwise) {
  const Json value = section.value(key, Json());
  if (value.is_null()) return std::string(otherwise);
  if (value.is_structured()) return Invalid(Quote(key), " must be a single value.");
  return value.is_string() ? value.get<std::string>() : value.dump();
}

Result<int64_t> CountOf(const Json& section, const char* key, int64_t otherwise) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, TextOf(section, key, std::to_string(otherwise)));
  const Json number = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (number.is_number_unsigned() && number.get<uint64_t>() < (1ULL << 32U)) {
    return number.get<int64_t>();
  }
  return Invalid(Quote(key), " must be a whole number, from 0 to 4,294,967,295.");
}

Result<size_t> ChoiceOf(const Json& section, const char* key, const Names& choices) {
  ARROW_ASSIGN_OR_RAISE(const std::string text, TextOf(section, key, choices.front()));
  const auto found = std::ranges::find(choices, text);
  if (found != choices.end()) return static_cast<size_t>(found - choices.begin());
  return Invalid(Quote(key), " is ", Quote(text), ". ", Suggest(text, choices));
}

Json SectionOf(const Json& settings, const std::string& name, const char* main_key) {
  const Json section = settings.value(name, Json());
  if (section.is_null()) return Json::object();
  return section.is_string() ? Json{{main_key, section}} : section;
}

Result<std::string> CheckStore(const Json& section, std::string_view name,
                               std::string_view usual_type, const StoreKeys& types) {
  const std::string where = Concat(" under ", name);
  ARROW_ASSIGN_OR_RAISE(std::string type,
                        TextOf(section.is_object() ? section : Json::object(), "type", usual_type));
  const auto found = types.find(type);
  if (found == types.end()) {
    const auto known = std::views::keys(types);
    return Invalid("the type ", Quote(type), where, " is not supported. ",
                   Suggest(type, Names(known.begin(), known.end())));
  }
  Names keys = found->second;
  keys.emplace_back("type");
  ARROW_RETURN_NOT_OK(CheckKeys(section, where, keys));
  return type;
}

Result<std::string> ExpandVariables(const std::string& text) {
  if (text.find('$') == std::string::npos) return text;
  static const std::regex variable(R"(\$\{(\w{1,256})\}|\$(\w{1,256}))");
  std::string expanded;
  auto rest = text.cbegin();
  for (std::smatch match; std::regex_search(rest, text.cend(), match, variable);
       rest = match.suffix().first) {
    const std::string name = match.str(match[1].matched ? 1 : 2);
    const char* value = std::getenv(name.c_str());
    if (value == nullptr && match[1].matched) {
      return Invalid("the environment variable ", name, " is not set. Set it, or write the value.");
    }
    expanded += match.prefix().str() + (value != nullptr ? value : match.str());
  }
  return expanded + std::string(rest, text.cend());
}

}  // namespace featurewell::settings
