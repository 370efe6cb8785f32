#include "registry/changes.h"

#include <algorithm>
#include <set>

#include "model/time.h"

namespace featurewell {
namespace {

constexpr std::string_view kDurationSuffix = "_us";

/// What identifies an element of a list, so that lists of definitions are compared by name.
std::string IdentityOf(const Json& element) {
  for (const char* key : {"name", "alias", "view"}) {
    if (element.is_object() && element.contains(key)) return element.value(key, "");
  }
  return "";
}

/// The elements by identity; empty unless each has one of its own.
std::map<std::string, Json> ByIdentity(const Json& list) {
  std::map<std::string, Json> elements;
  if (!list.is_array()) return {};
  for (const Json& element : list) {
    const std::string identity = IdentityOf(element);
    if (identity.empty() || !elements.emplace(identity, element).second) return {};
  }
  return elements;
}

std::string Show(std::string_view path, const Json& value) {
  if (value.is_null()) return "(default)";
  if (path.ends_with(kDurationSuffix) && value.is_number_integer()) {
    return FormatDuration(ToNanos(value.get<int64_t>(), TimeUnit::MICRO));
  }
  // A function's text is many lines, and its pickle is not for people.
  if (path == "transform.text" || path == "transform.pickle") {
    return Concat("(", FormatCount(std::ssize(value.dump())), " characters)");
  }
  if (path.ends_with(".dtype")) {
    if (const auto dtype = FromJson<DType>(value); dtype.ok()) return ToString(*dtype);
  }
  return value.dump();
}

template <typename Value>
std::set<std::string> KeysOfBoth(const std::map<std::string, Value>& one,
                                 const std::map<std::string, Value>& other) {
  std::set<std::string> keys;
  for (const auto* map : {&one, &other}) {
    for (const auto& entry : *map) keys.insert(entry.first);
  }
  return keys;
}

template <typename Map>
Map::mapped_type ValueOrEmpty(const Map& map, const std::string& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

void Describe(const std::string& path, const Json& before, const Json& after,
              std::vector<std::string>& lines);

void DescribeElements(const std::string& path, const std::map<std::string, Json>& before,
                      const std::map<std::string, Json>& after, std::vector<std::string>& lines) {
  const size_t lines_before = lines.size();
  for (const std::string& name : KeysOfBoth(before, after)) {
    if (!after.contains(name)) {
      lines.push_back(Concat(path, ": remove ", name));
    } else if (!before.contains(name)) {
      const Json dtype = after.at(name).value("dtype", Json());
      lines.push_back(
          Concat(path, ": add ", name, dtype.is_null() ? "" : " (" + Show(".dtype", dtype) + ")"));
    } else {
      Describe(Concat(path, ".", name), before.at(name), after.at(name), lines);
    }
  }
  if (lines.size() == lines_before) lines.push_back(path + ": reorder");
}

void Describe(const std::string& path, const Json& before, const Json& after,
              std::vector<std::string>& lines) {
  if (before == after) return;
  const auto is_map = [](const Json& value) { return value.is_object() || value.is_null(); };
  const auto members = [](const Json& value) {
    return value.is_null() ? std::map<std::string, Json>()
                           : value.get<std::map<std::string, Json>>();
  };
  const auto is_named_list = [](const Json& value) {
    return value.is_null() || !ByIdentity(value).empty();
  };
  if (is_map(before) && is_map(after) && !path.ends_with(".dtype")) {
    const auto old_members = members(before);
    const auto new_members = members(after);
    for (const std::string& key : KeysOfBoth(old_members, new_members)) {
      Describe(path.empty() ? key : Concat(path, ".", key), ValueOrEmpty(old_members, key),
               ValueOrEmpty(new_members, key), lines);
    }
  } else if (is_named_list(before) && is_named_list(after)) {
    DescribeElements(path, ByIdentity(before), ByIdentity(after), lines);
  } else {
    const size_t suffix = path.ends_with(kDurationSuffix) ? kDurationSuffix.size() : 0;
    lines.push_back(Concat(path.substr(0, path.size() - suffix), ": ", Show(path, before), " -> ",
                           Show(path, after)));
  }
}

}  // namespace

Result<Kind> KindNamed(std::string_view key) {
  const auto* found = std::ranges::find(kKinds, key, &Kind::key);
  if (found == kKinds.end()) {
    return Error(ErrorKind::kArgument, Quote(key), " is not a kind of definition.");
  }
  return *found;
}

Result<Records> ToRecords(const Definitions& definitions) {
  const Json all = ToJson(definitions);
  Records records;
  for (const Kind& kind : kKinds) {
    auto& named = records[std::string(kind.key)];
    for (const Json& definition : all.value(std::string(kind.key), Json::array())) {
      const auto [known, is_new] = named.emplace(definition.value("name", ""), definition);
      if (!is_new && known->second != definition) {
        return Error(ErrorKind::kDefinition, "Two definitions of the ", kind.noun, " ",
                     Quote(known->first), " differ (",
                     DescribeUpdate(known->second, definition).front(), "). Rename one.");
      }
    }
  }
  return records;
}

Result<Definitions> FromRecords(const Records& records) {
  Json all = Json::object();
  for (const auto& [kind, named] : records) {
    for (const auto& [name, definition] : named) all[kind].push_back(definition);
  }
  return FromJson<Definitions>(all);
}

std::vector<Change> Compare(const Records& before, const Records& after) {
  std::vector<Change> changes;
  for (const Kind& kind : kKinds) {
    const std::string key(kind.key);
    const auto old_named = ValueOrEmpty(before, key);
    const auto new_named = ValueOrEmpty(after, key);
    for (const std::string& name : KeysOfBoth(old_named, new_named)) {
      Change change{key, name, ValueOrEmpty(old_named, name), ValueOrEmpty(new_named, name)};
      if (change.before != change.after) changes.push_back(std::move(change));
    }
  }
  return changes;
}

std::vector<std::string> DescribeUpdate(const Json& before, const Json& after) {
  std::vector<std::string> lines;
  Describe("", before, after, lines);
  return lines;
}

}  // namespace featurewell
