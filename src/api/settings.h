#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/json.h"

// Reads the sections of a configuration. No message repeats a value that could be a secret.

namespace featurewell::settings {

using Names = std::vector<std::string>;
/// For each type of store, the keys that it takes besides `type`.
using StoreKeys = std::map<std::string, Names>;

template <typename... Args>
Status Invalid(const Args&... args) {
  return Error(ErrorKind::kConfig, args...);
}

/// `where` is empty, or like " under registry".
Status CheckKeys(const Json& section, std::string_view where, const Names& known);

Result<std::string> TextOf(const Json& section, const char* key, std::string_view otherwise);
Result<int64_t> CountOf(const Json& section, const char* key, int64_t otherwise);

/// One of `choices`; the first if it is left out. Returns its place.
Result<size_t> ChoiceOf(const Json& section, const char* key, const Names& choices);

/// A section is given in full or, for short, as the value of its `main_key`.
Json SectionOf(const Json& settings, const std::string& name, const char* main_key);

/// Checks the keys of a store's section, and returns its type.
Result<std::string> CheckStore(const Json& section, std::string_view name,
                               std::string_view usual_type, const StoreKeys& types);

/// With each `${NAME}` replaced from the environment, and each `$NAME` that is set.
Result<std::string> ExpandVariables(const std::string& text);

}  // namespace featurewell::settings
