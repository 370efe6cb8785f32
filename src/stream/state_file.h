#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <arrow/builder.h>
#include <arrow/ipc/reader.h>

#include "online/manifest.h"
#include "publish/key_sorter.h"
#include "registry/job_book.h"
#include "sources/writer.h"

namespace featurewell::stream {

/// One half of a snapshot, as an Arrow file of records that appears whole or not at all.
class StateFile {
 public:
  enum class Kind : uint8_t { kHeader, kBucket, kRow, kEvent, kDeletion };

  struct Header {
    int64_t taken_us = 0;
    ViewState state;
    uint64_t archive = 0;
    Marks marks;  ///< It has every event before these.
  };

  /// For one thread.
  class Writer {
   public:
    Status Begin(const std::filesystem::path& path, const Header& header, Execution& execution);
    Status Add(Kind kind, std::string_view key, std::string_view value);
    Status Commit();

   private:
    Status Flush();

    TableWriter file_;
    arrow::UInt8Builder kinds_;
    arrow::LargeBinaryBuilder keys_;
    arrow::LargeBinaryBuilder values_;
  };

  /// None if there is no such file. It stays as it is now, even once another has replaced it.
  static Result<std::optional<StateFile>> Open(const std::filesystem::path& path);

  const Header& header() const { return header_; }

  /// In the order in which they were added.
  Status Read(const std::function<Status(Kind, const Record&)>& visit, Execution& execution) const;

 private:
  Status ReadHeader();
  Status ReadBatch(int index, const std::function<Status(Kind, const Record&)>& visit) const;

  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  Header header_;
};

}  // namespace featurewell::stream
