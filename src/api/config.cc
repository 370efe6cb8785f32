#include "api/config.h"

#include <regex>
#include <string_view>

#include <yaml-cpp/yaml.h>

#include "api/settings.h"
#include "api/store_settings.h"

namespace featurewell {
namespace {

using namespace settings;

// clang-format off
const Names kTopKeys{
    "project", "project_description", "provider", "registry", "offline_store", "online_store",
    "online_stores", "entity_key_serialization_version", "auth", "batch_engine", "feature_server",
    "flags", "materialization", "coerce_tz_aware", "openlineage", "mlflow"};
const Names kRegistryKeys{
    "registry_type", "path", "cache_ttl_seconds", "cache_mode", "sqlalchemy_config_kwargs",
    "purge_feast_metadata", "enable_online_feature_view_versioning"};
const StoreKeys kOfflineKeys{
    {"file", {}},
    {"dask", {}},
    {"duckdb", {"staging_location", "staging_location_endpoint_override"}}};
// clang-format on

Result<Json> ScalarToJson(const YAML::Node& node) {
  if (const bool is_quoted = node.Tag() == "!"; !is_quoted) {
    Json typed = Json::parse(node.Scalar(), nullptr, /*allow_exceptions=*/false);
    if (typed.is_boolean() || typed.is_number_integer()) return typed;
  }
  // After parsing, so that a value such as a password stays text whatever is in it.
  ARROW_ASSIGN_OR_RAISE(const std::string text, ExpandVariables(node.Scalar()));
  return Json(text);
}

/// Aliases can make a small file endless or enormous, so depth and values are counted down.
Result<Json> NodeToJson(const YAML::Node& node, int depth_left, int& values_left) {
  if (depth_left < 0 || --values_left < 0) {
    return Invalid(
        "it has over 32 levels or 10,000 values. Look for an alias that repeats itself.");
  }
  if (node.IsScalar()) return ScalarToJson(node);
  if (node.IsNull()) return Json();
  Json json = node.IsMap() ? Json::object() : Json::array();
  for (const auto& item : node) {
    ARROW_ASSIGN_OR_RAISE(Json value, NodeToJson(node.IsMap() ? item.second : YAML::Node(item),
                                                 depth_left - 1, values_left));
    if (!node.IsMap()) {
      json.push_back(std::move(value));
    } else if (!json.emplace(item.first.Scalar(), std::move(value)).second) {
      return Invalid("the key ", Quote(item.first.Scalar()), " appears twice. Remove one.");
    }
  }
  return json;
}

Result<std::string> ProjectOf(const Json& settings) {
  ARROW_ASSIGN_OR_RAISE(std::string project, TextOf(settings, "project", ""));
  if (project.empty()) {
    return Invalid("the project has no name. Add a line such as 'project: my_project'.");
  }
  static const std::regex pattern("[A-Za-z0-9][A-Za-z0-9_-]{0,199}");
  if (std::regex_match(project, pattern)) return project;
  return Invalid("the project is named ", Quote(project),
                 ". Use letters and digits, and '_' or '-' after the first.");
}

Result<std::string> RegistryPathOf(const Json& settings) {
  const Json section = SectionOf(settings, "registry", "path");
  ARROW_RETURN_NOT_OK(CheckKeys(section, " under registry", kRegistryKeys));
  ARROW_ASSIGN_OR_RAISE(std::string path, TextOf(section, "path", "data/registry.db"));
  for (const std::string_view local : {"sqlite:///", "file://"}) {
    if (path.starts_with(local)) return path.substr(local.size());
  }
  ARROW_ASSIGN_OR_RAISE(const std::string type, TextOf(section, "registry_type", "file"));
  // The path is not repeated: a URL may hold a password.
  if (type != "file" || path.find("://") != std::string::npos) {
    return Invalid("the registry must be a local path, such as 'registry: data/registry.db'.");
  }
  return path;
}

}  // namespace

Result<Config> Config::FromSettings(const Json& settings,
                                    const std::filesystem::path& repo_folder) {
  ARROW_RETURN_NOT_OK(CheckKeys(settings, "", kTopKeys));
  ARROW_RETURN_NOT_OK(CheckStore(SectionOf(settings, "offline_store", "type"), "offline_store",
                                 "file", kOfflineKeys));
  Config config{.repo_folder = std::filesystem::absolute(repo_folder)};
  ARROW_ASSIGN_OR_RAISE(config.project, ProjectOf(settings));
  ARROW_ASSIGN_OR_RAISE(const std::string registry, RegistryPathOf(settings));
  config.state_folder = config.repo_folder / (registry + ".featurewell");
  ARROW_ASSIGN_OR_RAISE(config.online_stores,
                        ReadOnlineStores(settings, config.project, config.repo_folder));
  config.auth = SectionOf(settings, "auth", "type");
  ARROW_ASSIGN_OR_RAISE(config.remote, ReadRemoteServer(settings, config.repo_folder));
  return config;
}

Result<Config> Config::Read(const std::filesystem::path& repo_folder, std::filesystem::path file) {
  if (file.empty()) file = repo_folder / "feature_store.yaml";
  ARROW_ASSIGN_OR_RAISE(const Json settings, ReadSettings(file));
  return InContext(FromSettings(settings, repo_folder), ErrorKind::kConfig, file.string());
}

Result<Json> ReadSettings(const std::filesystem::path& file) {
  if (!std::filesystem::is_regular_file(file)) {
    return Invalid("There is no ", Quote(file.string()),
                   ". Go to a feature repository, name one with repo_path or -c, or make one with "
                   "`featurewell init`.");
  }
  int values_left = 10'000;
  return InContext(
      Catching([&] { return NodeToJson(YAML::LoadFile(file), /*depth_left=*/32, values_left); }),
      ErrorKind::kConfig, file.string());
}

}  // namespace featurewell
