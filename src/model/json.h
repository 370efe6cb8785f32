#pragma once

#include <string>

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

/// Text that is not UTF-8, such as a key quoted in a warning, is replaced rather than refused.
std::string Dump(const Json& json);

}  // namespace featurewell
