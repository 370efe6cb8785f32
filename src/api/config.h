#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "api/remote_server.h"
#include "model/json.h"
#include "online/project.h"

namespace featurewell {

/// The settings of feature_store.yaml, which has Feast's keys.
struct Config {
  std::string project;
  std::filesystem::path repo_folder;
  /// Beside the configured registry, which stays Feast's: `<path>.featurewell`.
  std::filesystem::path state_folder;
  OnlineStores online_stores;
  std::shared_ptr<const RemoteServer> remote;  ///< Null unless `online_store` is a server.
  Json auth;

  /// Checks every key and value of `settings`. Relative paths start from `repo_folder`.
  static Result<Config> FromSettings(const Json& settings,
                                     const std::filesystem::path& repo_folder);

  /// `file` is empty for the folder's feature_store.yaml.
  static Result<Config> Read(const std::filesystem::path& repo_folder,
                             std::filesystem::path file = {});
};

/// A YAML file as JSON, with `${NAME}` in its values replaced from the environment.
Result<Json> ReadSettings(const std::filesystem::path& file);

}  // namespace featurewell
