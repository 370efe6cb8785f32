#pragma once

#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include "model/definitions.h"

namespace featurewell {

using Json = nlohmann::json;

/// The stored form of a definition. Members at their defaults are left out, so a member added by a
/// later release changes neither the meaning nor the text of what is already stored.
template <typename Definition>
Json ToJson(const Definition& definition);

template <typename Definition>
Result<Definition> FromJson(const Json& json);

/// Of text that may be anything. It is discarded if that is no JSON, or is nested more deeply.
Json ParseUpTo(std::string_view text, int levels);

/// Text that is not UTF-8, such as a key quoted in a warning, is replaced rather than refused.
std::string Dump(const Json& json);

}  // namespace featurewell
