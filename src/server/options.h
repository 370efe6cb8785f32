#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "model/error.h"

namespace featurewell::server {

/// What `--help` describes.
struct Options {
  /// `takes_repository` is false where the caller has already opened one.
  static Result<Options> Parse(std::vector<std::string> arguments, bool takes_repository);

  std::string help;  ///< If it is set, show it and do nothing else.

  std::filesystem::path repository = ".";
  std::filesystem::path settings_file;

  std::string host = "127.0.0.1";
  std::optional<uint16_t> http_port = 6566;
  std::optional<uint16_t> grpc_port;
  std::string key_file;
  std::string certificate_file;
  bool allows_unauthenticated = false;
  std::vector<std::string> allowed_hosts;

  size_t cache_bytes = size_t{256} << 20U;
  std::filesystem::path disk_cache;
  size_t disk_cache_bytes = size_t{10} << 30U;

  int store_deadline_ms = 5'000;
  int essential_above = 0;
  int shed_above = 0;
  int essential_after_ms = 100;
  int shed_after_ms = 2'000;

  size_t most_body_bytes = size_t{32} << 20U;
  int64_t most_rows = 100'000;
  size_t most_connections = 4'000;
  int idle_seconds = 75;
  int request_seconds = 30;

  bool logs_access = false;
  int log_flush_seconds = 30;
  int drain_delay_seconds = 0;
  int drain_seconds = 30;
};

}  // namespace featurewell::server
