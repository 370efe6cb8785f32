#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/remote_server.h"
#include "online/vector_search.h"
#include "publish/hot_ids.h"
#include "publish/publisher.h"
#include "publish/pusher.h"

namespace featurewell {

/// Who is making a change: $FEATUREWELL_USER, or else the system's user.
std::string CurrentAuthor();

/// The online half of a `FeatureStore`. Each change is a recorded run. Safe from many threads.
class Serving {
 public:
  /// What the caller of one operation brings.
  struct Caller {
    CallerObjects objects;
    Execution& execution;
    std::string author;  ///< Empty for `CurrentAuthor`.
  };

  /// `remote` is null unless a server does the work.
  Serving(ProjectPtr project, std::shared_ptr<const RemoteServer> remote)
      : project_(std::move(project)), remote_(std::move(remote)) {}

  const ProjectPtr& project() const { return project_; }
  const RemoteServer* remote() const { return remote_.get(); }
  const VectorSearch& search() const { return search_; }

  /// It fills in the request's views. With no subjects, those are all that are online.
  Result<Outcome> Publish(const std::vector<Subject>& subjects, PublishRequest request,
                          const Caller& caller) const;

  Result<Outcome> RollBack(const Subject& subject, std::optional<int64_t> to,
                           const Caller& caller) const;
  Result<Outcome> Push(const PushRequest& request, const Caller& caller) const;
  Result<Outcome> Delete(const std::string& view, const TablePtr& keys, const Caller& caller) const;

  /// `ids` is null to derive them from `labels`.
  Result<HotIds> SetHotIds(const std::string& entity, ArrayPtr ids, const HotLabels& labels,
                           const Caller& caller) const;

  /// Each once. With no subjects, all that are online.
  Result<std::vector<FeatureView>> ViewsOf(const std::vector<Subject>& subjects) const;

  Result<std::vector<VersionInfo>> Versions(const Subject& subject) const;
  Result<std::vector<Run>> Runs(int64_t limit) const;

  /// Only one that may take long is also recorded when it starts.
  Result<Outcome> Record(std::string operation, std::string subject, const Caller& caller,
                         bool may_take_long, const std::function<Status(Outcome&)>& work) const;
  SourceOpener OpenerFor(const Caller& caller) const {
    return {project_->Locations(caller.objects), caller.execution};
  }

 private:
  ProjectPtr project_;
  std::shared_ptr<const RemoteServer> remote_;
  Pusher pusher_;
  VectorSearch search_;
};

}  // namespace featurewell
