#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "online/reader.h"
#include "stream/history.h"
#include "stream/jobs.h"
#include "stream/outlet.h"
#include "stream/sink.h"

namespace featurewell::stream {

/// Sends the current features of keys to a topic or an index: as they are served if the view's
/// online store is kept fresh, and otherwise as a training set has them. For one thread at a time.
class Exporter final : public Sink {
 public:
  explicit Exporter(History history) : history_(std::move(history)) {}

  static Result<std::shared_ptr<Exporter>> Open(ProjectPtr project, const Route& route,
                                                History history, Transformer transformer = nullptr);

  /// The keys of the events.
  Result<int64_t> Write(Events& events, Execution& execution) override;

  /// Every key that the view has ever had. Returns how many they are.
  Result<int64_t> SendAll(SourceOpener& opener);

 private:
  Result<int64_t> Send(const TablePtr& keys, int64_t newest_us, Execution& execution);
  Result<TablePtr> ReadServed(const TablePtr& keys, int64_t time_us) const;
  Result<std::vector<Document>> DocumentsOf(const TablePtr& features, int64_t computed_us) const;

  ProjectPtr project_;
  FeatureView view_;
  Transformer transformer_;
  History history_;
  std::unique_ptr<OnlineReader> reader_;  ///< Null unless it reads the online store.
  std::unique_ptr<Outlet> outlet_;
  std::chrono::steady_clock::time_point quiet_until_;
};

}  // namespace featurewell::stream
