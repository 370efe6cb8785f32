#include "api/serving.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdlib>
#include <utility>

#include <arrow/util/string.h>

#include "publish/deletion.h"

namespace featurewell {

Result<std::vector<FeatureView>> Serving::ViewsOf(const std::vector<Subject>& subjects) const {
  const OnlineProject& project = *project_;
  std::vector<FeatureView> views;
  for (const Subject& subject : subjects) {
    ARROW_ASSIGN_OR_RAISE(const auto own, subject.Views(project));
    for (const FeatureView& view : own) {
      if (FindNamed(views, view.name) == nullptr) views.push_back(view);
    }
  }
  if (!subjects.empty()) return views;
  ARROW_ASSIGN_OR_RAISE(const auto all, project.registry().List(kViews));
  for (const Json& stored : all) {
    ARROW_ASSIGN_OR_RAISE(FeatureView view, FromJson<FeatureView>(stored));
    if (RequireOnline(view).ok()) views.push_back(std::move(view));
  }
  return views;
}

std::string CurrentAuthor() {
  if (const char* named = std::getenv("FEATUREWELL_USER"); named != nullptr && *named != '\0') {
    return named;
  }
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> strings{};
  getpwuid_r(geteuid(), &entry, strings.data(), strings.size(), &found);
  return found != nullptr ? found->pw_name : Concat("uid ", geteuid());
}

Result<Outcome> Serving::Record(std::string operation, std::string subject, const Caller& caller,
                                bool may_take_long,
                                const std::function<Status(Outcome&)>& work) const {
  Outcome outcome{{.operation = std::move(operation),
                   .subject = std::move(subject),
                   .author = caller.author.empty() ? CurrentAuthor() : caller.author,
                   .process = ThisProcess(),
                   .started_us = NowMicros()}};
  Run& run = outcome.run;
  const auto began = std::chrono::steady_clock::now();
  if (may_take_long) std::ignore = project_->runs().Record(run);
  const Status status = Catching([&] { return work(outcome); });
  run.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  run.state = status.ok() ? "succeeded" : "failed";
  run.error = status.message();
  // What has been done stays done, so failing to record it is no reason to say that it failed.
  if (const Status recorded = project_->runs().Record(run); !recorded.ok()) {
    run.warnings.push_back("This run was not recorded. " + recorded.message());
  }
  ARROW_RETURN_NOT_OK(status);
  return outcome;
}

Result<Outcome> Serving::Publish(const std::vector<Subject>& subjects, PublishRequest request,
                                 const Caller& caller) const {
  if (remote_) return remote_->Publish(subjects, request);
  const std::string names =
      subjects.empty() ? "(all)" : arrow::internal::JoinStrings(NamesOf(subjects), ", ");
  return Record(kPublishModes.at(static_cast<size_t>(request.mode)), names, caller, true,
                [&](Outcome& outcome) {
                  ARROW_ASSIGN_OR_RAISE(request.views, ViewsOf(subjects));
                  SourceOpener opener = OpenerFor(caller);
                  return featurewell::Publish(*project_, request, opener, outcome.run)
                      .Value(&outcome.versions);
                });
}

Result<Outcome> Serving::RollBack(const Subject& subject, std::optional<int64_t> to,
                                  const Caller& caller) const {
  if (remote_) return remote_->RollBack(subject, to);
  return Record("rollback", subject.name, caller, false, [&](Outcome& outcome) {
    return featurewell::RollBack(*project_, subject, to, outcome.run).Value(&outcome.versions);
  });
}

Result<Outcome> Serving::Push(const PushRequest& request, const Caller& caller) const {
  if (remote_) return remote_->Push(request);
  const char* of_view = request.to_online ? "write_to_online_store" : "write_to_offline_store";
  return Record(request.view.empty() ? "push" : of_view, request.view + request.push_source, caller,
                false, [&](Outcome& outcome) {
                  SourceOpener opener = OpenerFor(caller);
                  return pusher_.Push(*project_, request, opener, outcome.run);
                });
}

Result<Outcome> Serving::Delete(const std::string& view, const TablePtr& keys,
                                const Caller& caller) const {
  if (remote_) return remote_->Delete(view, keys);
  return Record("delete_online", view, caller, false, [&](Outcome& outcome) {
    SourceOpener opener = OpenerFor(caller);
    return DeleteKeys(*project_, view, keys, opener, outcome.run);
  });
}

Result<HotIds> Serving::SetHotIds(const std::string& entity, ArrayPtr ids, const HotLabels& labels,
                                  const Caller& caller) const {
  HotIds hot;
  ARROW_RETURN_NOT_OK(Record("set_hot_ids", entity, caller, false, [&](Outcome& outcome) {
    SourceOpener opener = OpenerFor(caller);
    if (!ids) ARROW_RETURN_NOT_OK(DeriveHotIds(*project_, entity, labels, opener).Value(&ids));
    return featurewell::SetHotIds(*project_, entity, ids, outcome.run).Value(&hot);
  }));
  return hot;
}

Result<std::vector<VersionInfo>> Serving::Versions(const Subject& subject) const {
  return remote_ ? remote_->Versions(subject) : ListVersions(*project_, subject);
}

Result<std::vector<Run>> Serving::Runs(int64_t limit) const {
  return remote_ ? remote_->Runs(limit) : project_->runs().Newest(limit);
}

}  // namespace featurewell
