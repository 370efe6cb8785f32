#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "model/error.h"

namespace featurewell {

/// Waits until a file, or a folder's list of files, is on the disk.
Status Sync(const std::filesystem::path& path);

/// Makes a file, or a folder of one file, appear whole or not at all. It is written under a hidden
/// name beside its place, synced, and renamed. Unless `Commit` succeeds, the draft is removed.
class AtomicOutput {
 public:
  /// With `file_in_folder`, `target` is the folder that holds it. An existing `target` is refused
  /// unless `overwrite` is set: now, and again in the rename itself.
  static Result<std::unique_ptr<AtomicOutput>> Begin(std::filesystem::path target, bool overwrite,
                                                     const std::string& file_in_folder = "");
  ~AtomicOutput();

  /// Where to write.
  const std::filesystem::path& draft_file() const { return draft_file_; }

  /// Call once the draft is closed.
  Status Commit();

 private:
  AtomicOutput() = default;

  Status Rename() const;

  std::filesystem::path target_;
  std::filesystem::path draft_;
  std::filesystem::path draft_file_;
  std::filesystem::path existing_folder_;  ///< The deepest ancestor that was there before.
  bool overwrite_ = false;
};

}  // namespace featurewell
