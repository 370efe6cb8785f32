#include "registry/references.h"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "plan/plan.h"

namespace featurewell {
namespace {

template <typename Definition>
class ByName {
 public:
  explicit ByName(const std::vector<Definition>& definitions) {
    for (const Definition& definition : definitions) {
      definitions_.emplace(definition.name, &definition);
    }
  }

  const Definition* Find(std::string_view name) const {
    const auto found = definitions_.find(name);
    return found == definitions_.end() ? nullptr : found->second;
  }

 private:
  std::unordered_map<std::string_view, const Definition*> definitions_;
};

Status LeftBehind(const FeatureView& view, std::string_view noun, std::string_view name,
                  bool exists) {
  return Error(ErrorKind::kDefinition, "The feature view ", Quote(view.name), " uses the ", noun,
               " ", Quote(name),
               exists ? " as it was before this change. Apply the view with it."
                      : ", which would not exist. Keep that, or delete the view with it.");
}

Status CheckStoredView(const FeatureView& view, const ByName<Entity>& entities,
                       const ByName<Source>& sources) {
  for (size_t i = 0; i < view.entities.size(); ++i) {
    const Entity* entity = entities.Find(view.entities[i]);
    if (entity == nullptr || entity->join_key != view.keys[i].name) {
      return LeftBehind(view, "entity", view.entities[i], entity != nullptr);
    }
  }
  const Source* source = sources.Find(view.source.name);
  if (!view.is_streamed &&
      (source == nullptr || (view.source.is_named() && *source != view.source))) {
    return LeftBehind(view, "data source", view.source.name, source != nullptr);
  }
  if (view.push_source.empty()) return Status::OK();
  const Source* push = sources.Find(view.push_source);
  if (push != nullptr && push->batch_sources == std::vector{view.source} &&
      view.is_streamed == (push->kind == SourceKind::kKafka)) {
    return Status::OK();
  }
  return LeftBehind(view, view.is_streamed ? "Kafka source" : "push source", view.push_source,
                    push != nullptr);
}

Status CheckComputedView(const FeatureView& view, const ByName<Source>& sources,
                         const ViewFinder& find) {
  for (const Source& request : view.requests) {
    const Source* source = sources.Find(request.name);
    if (source == nullptr || *source != request) {
      return LeftBehind(view, "request source", request.name, source != nullptr);
    }
  }
  return InView(view.name, MakePlan({.projections = {{.view = view.name}}}, find).status());
}

Status CheckPipeline(const Pipeline& pipeline, const Definitions& all, const ViewFinder& find) {
  const auto invalid = [](const auto&... args) { return Error(ErrorKind::kDefinition, args...); };
  ARROW_ASSIGN_OR_RAISE(const FeatureView view, find(pipeline.view));
  const Endpoint& sink = pipeline.sink;
  if (view.is_computed()) {
    return invalid("its view is computed for each request. Name a stored one.");
  }
  if (pipeline.kind == SinkKind::kOnline &&
      (!view.online || std::ranges::count(StoreNamesOf(view), sink.name) == 0)) {
    return invalid("the store ", Quote(sink.name), " would lack what is published of the view. ",
                   "Add it to the view's online_store, and set online=True.");
  }
  if (pipeline.kind == SinkKind::kArchive && view.push_source.empty()) {
    return invalid("a batch source is its own history, and has no archive. Remove the pipeline.");
  }
  if (pipeline.kind == SinkKind::kKafka && sink.address.empty() && !view.is_streamed) {
    return invalid("its view has no Kafka source. Give the sink kafka_bootstrap_servers.");
  }
  for (const Source& source : all.data_sources) {
    if (pipeline.kind != SinkKind::kKafka || source.name != view.push_source) continue;
    if (source.topic.name != sink.name) continue;
    if (sink.address.empty() || sink.address == source.topic.address) {
      return invalid("it would write to the topic that it reads. Give it another.");
    }
  }
  for (const Pipeline& other : all.pipelines) {
    if (other.name == pipeline.name || other.kind != SinkKind::kSearch) continue;
    if (other.sink.address == sink.address && other.sink.name == sink.name) {
      return invalid("it would replace the documents of ", Quote(other.name),
                     ". Give each an index of its own.");
    }
  }
  return Status::OK();
}

}  // namespace

Status CheckReferences(const Definitions& definitions) {
  const ByName entities(definitions.entities);
  const ByName sources(definitions.data_sources);
  const ByName views(definitions.feature_views);
  const ViewFinder find = [&](const std::string& name) -> Result<FeatureView> {
    if (const FeatureView* view = views.Find(name)) return *view;
    return Error(ErrorKind::kViewNotFound, "it uses the feature view ", Quote(name),
                 ", which would not exist. Apply that view too, or stop using it. ",
                 Suggest(name, NamesOf(definitions.feature_views)));
  };
  for (const FeatureView& view : definitions.feature_views) {
    ARROW_RETURN_NOT_OK(view.is_computed() ? CheckComputedView(view, sources, find)
                                           : CheckStoredView(view, entities, sources));
  }
  for (const FeatureService& service : definitions.feature_services) {
    ARROW_RETURN_NOT_OK(About("Feature service", service.name, ErrorKind::kDefinition,
                              MakePlan(FeatureRequest::Of(service), find)));
  }
  for (const Pipeline& pipeline : definitions.pipelines) {
    ARROW_RETURN_NOT_OK(About("Pipeline", pipeline.name, ErrorKind::kDefinition,
                              CheckPipeline(pipeline, definitions, find)));
  }
  return Status::OK();
}

}  // namespace featurewell
