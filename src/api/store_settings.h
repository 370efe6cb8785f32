#pragma once

#include <filesystem>
#include <string>

#include "model/json.h"
#include "online/project.h"

namespace featurewell {

/// The stores under `online_store` and `online_stores`. None of them is opened yet.
Result<OnlineStores> ReadOnlineStores(const Json& settings, const std::string& project,
                                      const std::filesystem::path& repo_folder);

}  // namespace featurewell
