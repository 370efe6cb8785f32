#include "model/definitions.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string_view>

#include "model/time_column.h"

namespace featurewell {
namespace {

template <typename... Args>
Status Require(bool holds, const Args&... otherwise) {
  return holds ? Status::OK() : Error(ErrorKind::kDefinition, otherwise...);
}

/// Names appear in references ("view:feature") and in lists of them on the command line.
Status ValidateName(std::string_view name) {
  constexpr size_t kLongest = 255;
  const bool is_plain =
      std::ranges::none_of(name, [](unsigned char c) { return c <= ' ' || c == ':' || c == ','; });
  return Require(!name.empty() && name.size() <= kLongest && is_plain, "the name must have 1 to ",
                 kLongest, " characters, with no space, colon or comma.");
}

Status RequireDistinct(const std::vector<std::string>& names, std::string_view what) {
  std::set<std::string_view> seen;
  for (const auto& name : names) {
    ARROW_RETURN_NOT_OK(Require(!name.empty(), "a ", what, " has an empty name. Name it."));
    ARROW_RETURN_NOT_OK(Require(seen.insert(name).second, "the ", what, " ", Quote(name),
                                " is listed twice. Remove one."));
  }
  return Status::OK();
}

template <typename Check>
Status Checking(std::string_view noun, std::string_view name, const Check& check) {
  return About(noun, name, ErrorKind::kDefinition, check());
}

Status ValidateFields(const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    if (!field.dtype.name.empty()) ARROW_RETURN_NOT_OK(Validate(field.dtype));
  }
  return RequireDistinct(NamesOf(fields), "column");
}

std::vector<std::string> Joined(std::vector<std::string> names,
                                const std::vector<std::string>& more) {
  names.insert(names.end(), more.begin(), more.end());
  return names;
}

Status ValidateBatchSource(const Source& source) {
  ARROW_RETURN_NOT_OK(Require(source.path.empty() != source.table.empty() || !source.schema.empty(),
                              "the path is empty. Give a file, folder or glob."));
  ARROW_RETURN_NOT_OK(Require(source.delay_us >= 0, "delay is negative. Use zero or more."));
  ARROW_RETURN_NOT_OK(
      Require(source.allowed_lateness_us >= 0, "allowed_lateness is negative. Use zero or more."));
  ARROW_RETURN_NOT_OK(
      Require(!source.timestamp_field.empty() || (!source.snapshot && source.delay_us == 0),
              "snapshot and delay need the time of each row. Set timestamp_field."));
  ARROW_RETURN_NOT_OK(Require(!source.is_static || source.timestamp_field.empty(),
                              "a static source has no timestamp_field. Remove one of them."));
  std::vector<std::string> targets;
  for (const auto& [from, to] : source.field_mapping) targets.push_back(to);
  ARROW_RETURN_NOT_OK(RequireDistinct(targets, "field_mapping target"));
  return TimeFormat(source.timestamp_format).Validate();
}

/// Definitions are shown, stored and kept in every revision of the registry.
Status RequireNoSecrets(const Endpoint& endpoint) {
  for (const auto& [key, value] : endpoint.settings) {
    const bool is_secret = key.ends_with("password") || key.ends_with("secret") ||
                           key.ends_with("key.pem") || key == "api_key";
    ARROW_RETURN_NOT_OK(Require(!is_secret || (value.starts_with("${") && value.ends_with('}')),
                                "the registry would keep the setting ", Quote(key),
                                " for ever. Write '${NAME}', and set that environment variable."));
  }
  return Require(endpoint.address.find('@') == std::string::npos,
                 "an address has a password in it. Give username and password as settings.");
}

Status ValidateTopicName(const std::string& name, std::string_view option) {
  constexpr size_t kLongest = 249;
  const bool is_legal = std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-';
  });
  return Require(!name.empty() && name.size() <= kLongest && is_legal, option, " is ", Quote(name),
                 ". A topic's name has 1 to ", kLongest, " letters, digits, '.', '_' or '-'.");
}

Status ValidateKafkaSource(const Source& source) {
  // Feast lets a repository leave the topic out until it streams.
  if (!source.topic.name.empty()) {
    ARROW_RETURN_NOT_OK(ValidateTopicName(source.topic.name, "topic"));
  }
  if (const std::string& letters = source.dead_letter_topic; !letters.empty()) {
    ARROW_RETURN_NOT_OK(ValidateTopicName(letters, "dead_letter_topic"));
    ARROW_RETURN_NOT_OK(Require(letters != source.topic.name,
                                "its dead letters would be read again. Give them another topic."));
  }
  ARROW_RETURN_NOT_OK(RequireNoSecrets(source.topic) & RequireNoSecrets(source.schema_registry));
  return TimeFormat(source.timestamp_format).Validate();
}

Status ValidateAggregating(const FeatureView& view) {
  ARROW_RETURN_NOT_OK(Require(!view.source.timestamp_field.empty(),
                              "aggregations need the time of each event. Set timestamp_field on "
                              "the source."));
  ARROW_RETURN_NOT_OK(Require(!view.source.snapshot,
                              "each copy in a snapshot source repeats its rows, so they are not "
                              "events to aggregate. To aggregate them all, remove snapshot=True."));
  return Require(view.match != Match::kExact,
                 "match='exact' has no meaning for aggregations. Put them in a view of their own.");
}

Status ValidateStoredView(const FeatureView& view) {
  ARROW_RETURN_NOT_OK(Validate(view.source));
  ARROW_RETURN_NOT_OK(
      Require(view.keys.size() == view.entities.size(), "each entity must have one join key."));
  ARROW_RETURN_NOT_OK(Require(view.ttl_us >= 0, "ttl is negative. Use zero for no limit."));
  ARROW_RETURN_NOT_OK(Require(view.match == Match::kAsOf || !view.source.timestamp_field.empty(),
                              "match compares times. Set timestamp_field on the source."));
  ARROW_RETURN_NOT_OK(Require(view.match != Match::kExact || view.source.delay_us == 0,
                              "with match='exact' and a delay, no row is ever visible in time. "
                              "Remove one of them."));
  ARROW_RETURN_NOT_OK(Require(view.push_source.empty() || !view.source.snapshot,
                              "a snapshot source takes no pushes. Use the batch source itself."));
  ARROW_RETURN_NOT_OK(Require(!view.is_streamed || !view.source.timestamp_field.empty(),
                              "a stream needs the time of each event. Set timestamp_field on the "
                              "batch source."));
  ARROW_RETURN_NOT_OK(RequireDistinct(view.online_stores, "online store"));
  return view.aggregations.empty() ? Status::OK() : ValidateAggregating(view);
}

Status ValidateComputedView(const FeatureView& view) {
  for (const Projection& input : view.inputs) ARROW_RETURN_NOT_OK(Validate(input));
  for (const Source& request : view.requests) ARROW_RETURN_NOT_OK(Validate(request));
  for (const Field& feature : view.features) {
    ARROW_RETURN_NOT_OK(Require(
        view.kind == ViewKind::kOnDemand || FindNamed(view.derived, feature.name) != nullptr,
        "the schema has ", Quote(feature.name), ", which has no expression. ",
        Suggest(feature.name, NamesOf(view.derived))));
  }
  return Require(view.kind == ViewKind::kOnDemand ? !view.features.empty() : !view.derived.empty(),
                 "it has no features. Give it at least one.");
}

}  // namespace

Status Validate(const Entity& entity) {
  return Checking("Entity", entity.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(entity.name));
    ARROW_RETURN_NOT_OK(Require(!entity.join_key.empty(), "the join key is empty. Name a column."));
    return entity.dtype.name.empty() ? Status::OK() : Validate(entity.dtype);
  });
}

Status Validate(const Source& source) {
  return Checking("Source", source.name, [&] {
    if (source.kind == SourceKind::kBatch) return ValidateBatchSource(source);
    ARROW_RETURN_NOT_OK(Require(!source.name.empty(), "the name is empty. Give it one."));
    return source.kind == SourceKind::kKafka ? ValidateKafkaSource(source)
                                             : ValidateFields(source.schema);
  });
}

Status Validate(const FeatureView& view) {
  return Checking("Feature view", view.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(view.name));
    ARROW_RETURN_NOT_OK(view.is_computed() ? ValidateComputedView(view) : ValidateStoredView(view));
    ARROW_RETURN_NOT_OK(ValidateFields(view.keys));
    ARROW_RETURN_NOT_OK(ValidateFields(view.features));
    const std::vector<std::string> keys = Joined(NamesOf(view.keys), view.on);
    ARROW_RETURN_NOT_OK(RequireDistinct(Joined(keys, NamesOf(view.features)), "column"));
    return RequireDistinct(Joined(Joined(keys, NamesOf(view.aggregations)), NamesOf(view.derived)),
                           "feature");
  });
}

Status Validate(const Projection& projection) {
  return Checking("Projection", projection.name(), [&] {
    ARROW_RETURN_NOT_OK(ValidateName(projection.name()));
    return RequireDistinct(projection.features, "feature");
  });
}

Status Validate(const FeatureService& service) {
  return Checking("Feature service", service.name, [&] {
    ARROW_RETURN_NOT_OK(ValidateName(service.name));
    for (const auto& projection : service.projections) ARROW_RETURN_NOT_OK(Validate(projection));
    ARROW_RETURN_NOT_OK(RequireDistinct(service.fallback, "fallback"));
    ARROW_RETURN_NOT_OK(Require(std::ranges::count(service.fallback, kDefaultsFallback) == 0 ||
                                    service.fallback.back() == kDefaultsFallback,
                                "no fallback after 'defaults' is ever used. Put that one last."));
    ARROW_RETURN_NOT_OK(Require(service.deadline_us >= 0, "deadline is negative. Use more."));
    ARROW_RETURN_NOT_OK(Require(service.log_sample_rate >= 0 && service.log_sample_rate <= 1,
                                "sample_rate is ", service.log_sample_rate, ". Give 0 to 1."));
    return Require(!service.projections.empty(), "features is empty. List at least one view.");
  });
}

Status Validate(const SavedDataset& dataset) {
  return Checking("Saved dataset", dataset.name, [&] { return ValidateName(dataset.name); });
}

Status Validate(const Pipeline& pipeline) {
  return Checking("Pipeline", pipeline.name, [&] {
    const Endpoint& sink = pipeline.sink;
    if (!pipeline.group.empty()) ARROW_RETURN_NOT_OK(ValidateName(pipeline.group));
    ARROW_RETURN_NOT_OK(Require(pipeline.group.empty() || !pipeline.standalone,
                                "a standalone pipeline has no group. Remove one of them."));
    if (pipeline.kind == SinkKind::kKafka) {
      ARROW_RETURN_NOT_OK(ValidateTopicName(sink.name, "topic"));
    }
    const bool is_index =
        !sink.name.empty() && sink.name.find_first_of("_-+.") != 0 &&
        sink.name.find_first_of("\\/*?\"<>|,#: ") == std::string::npos &&
        std::ranges::none_of(sink.name, [](char c) { return c >= 'A' && c <= 'Z'; });
    ARROW_RETURN_NOT_OK(Require(pipeline.kind != SinkKind::kSearch || is_index, "index is ",
                                Quote(sink.name),
                                ". Use lower-case letters, digits, '-' and '_'."));
    return RequireNoSecrets(sink);
  });
}

std::string PipelineName(const std::string& view, SinkKind kind, const std::string& target) {
  if (kind == SinkKind::kArchive) return view + "/archive";
  if (kind != SinkKind::kOnline) {
    return Concat(view, kind == SinkKind::kKafka ? "/topic:" : "/index:", target);
  }
  return view + (target == kDefaultStore ? "/online" : "/online:" + target);
}

std::vector<std::string> StoreNamesOf(const FeatureView& view) {
  return view.online_stores.empty() ? std::vector{kDefaultStore} : view.online_stores;
}

bool IsStored(const FeatureView& view, std::string_view feature) {
  return !view.is_computed() && FindNamed(view.aggregations, feature) == nullptr &&
         FindNamed(view.derived, feature) == nullptr;
}

std::vector<std::string> StructuralColumns(const FeatureView& view) {
  std::vector<std::string> columns = Joined(NamesOf(view.keys), view.on);
  const Source& source = view.source;
  for (const auto& time :
       {source.timestamp_field, source.created_timestamp_column, source.available_at_column}) {
    if (!time.empty()) columns.push_back(time);
  }
  return columns;
}

}  // namespace featurewell
