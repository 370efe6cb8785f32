#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "api/remote_server.h"
#include "model/json.h"
#include "online/project.h"

namespace featurewell {

/// The stores under `online_store` and `online_stores`. None of them is opened yet.
Result<OnlineStores> ReadOnlineStores(const Json& settings, const std::string& project,
                                      const std::filesystem::path& repo_folder);

/// Null unless `online_store` has the type "remote".
Result<std::shared_ptr<const RemoteServer>> ReadRemoteServer(
    const Json& settings, const std::filesystem::path& repo_folder);

}  // namespace featurewell
