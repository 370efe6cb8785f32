#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/dtype.h"
#include "model/error.h"

namespace featurewell {

using StringMap = std::map<std::string, std::string>;

/// What every named definition has.
struct Named {
  std::string name;
  std::string description;
  std::string owner;
  StringMap tags;

  bool operator==(const Named&) const = default;
};

struct Project : Named {
  bool operator==(const Project&) const = default;
};

struct Entity : Named {
  std::string join_key;
  DType dtype;

  bool operator==(const Entity&) const = default;
};

struct Field : Named {
  DType dtype;
  bool inferred = false;  ///< `dtype` describes the source; the user did not declare it.
  bool vector_index = false;
  int64_t vector_length = 0;
  std::string vector_search_metric;

  bool operator==(const Field&) const = default;
};

enum class SourceKind : uint8_t { kBatch, kPush, kRequest, kKafka };
enum class MessageFormat : uint8_t { kJson, kAvro, kProto };

/// A Kafka topic, or a search index.
struct Endpoint {
  std::string address;  ///< The bootstrap servers, or a URL.
  std::string name;
  StringMap settings;  ///< Of its client. All three may name environment variables.

  bool operator==(const Endpoint&) const = default;
};

/// Where rows are kept and what their times mean. Column names are those after `field_mapping`.
struct Source : Named {
  SourceKind kind = SourceKind::kBatch;
  std::string path;         ///< A file, folder or glob; relative to the repository.
  std::string table;        ///< Instead of `path`: a table in memory, or the registry's copy of it.
  std::string file_format;  ///< Empty to go by each file's name and content.
  StringMap field_mapping;
  std::string timestamp_field;  ///< Empty to infer it; still empty after that for a static source.
  bool is_static = false;       ///< Infer no `timestamp_field`, whatever columns there are.
  std::string timestamp_format;
  std::string created_timestamp_column;
  std::string available_at_column;
  int64_t delay_us = 0;
  bool snapshot = false;
  std::string event_id_column;
  std::string where;  ///< An expression; only the rows for which it is true count.
  int64_t allowed_lateness_us = 3'600'000'000;

  std::vector<Source> batch_sources;  ///< Of a push or Kafka source: the one with its history.
  std::vector<Field> schema;  ///< Of a request, or of a history that has no files: its columns.

  /// Of a Kafka source. Its own mapping, format and names of times are those of the messages.
  Endpoint topic;
  MessageFormat message_format = MessageFormat::kJson;
  std::string message_schema;
  Endpoint schema_registry;
  std::string dead_letter_topic;
  std::string dead_letter_folder;  ///< Empty for one in the state folder.

  /// A file source without a name goes by its path, and views may read that in different ways.
  bool is_named() const { return name != path; }

  bool operator==(const Source&) const = default;
};

/// One function over a window of a key's events. Durations are zero where they are not given.
struct Aggregation {
  std::string name;
  std::string function;
  std::string column;  ///< This and the next two are a column's name or an expression.
  std::string where;
  std::string by;
  int64_t time_window_us = 0;
  int64_t precision_us = 0;
  int64_t slide_interval_us = 0;
  int64_t session_gap_us = 0;
  int64_t half_life_us = 0;
  int64_t k = 0;
  std::vector<double> q;
  bool q_is_list = false;  ///< The result is a list too, even of one percentile.
  std::vector<double> edges;

  bool operator==(const Aggregation&) const = default;
};

/// A feature that is an expression of others.
struct Derived {
  std::string name;
  std::string expression;

  bool operator==(const Derived&) const = default;
};

/// A Python function. The engine only hands it back to Python, with the rows to call it on.
struct Transform {
  std::string mode;  ///< Empty if there is none.
  bool singleton = false;
  std::string text;
  std::string pickle;
  std::string python;  ///< The version that pickled it.

  bool operator==(const Transform&) const = default;
};

/// Some features of a view, perhaps under another name or looked up by other label columns.
struct Projection {
  std::string view;
  std::string alias;
  std::vector<std::string> features;  ///< Empty for all of them.
  StringMap join_key_map;  ///< From the view's key to a label column, or to "view:feature".

  const std::string& name() const { return alias.empty() ? view : alias; }
  bool operator==(const Projection&) const = default;
};

enum class Match : uint8_t { kAsOf, kBefore, kExact };
enum class ViewKind : uint8_t { kPlain, kBatch, kStream, kExpression, kOnDemand };

/// A stored view reads a source, and holds its keys and source by value, so one revision of it says
/// all that it means. A computed view has `inputs` and `requests` instead.
struct FeatureView : Named {
  ViewKind kind = ViewKind::kPlain;
  std::vector<std::string> entities;
  std::vector<Field> keys;  ///< Aligned with `entities`.
  /// Once inferred, all that the view gives: aggregations and derived features have a field too.
  std::vector<Field> features;
  Source source;
  std::string push_source;   ///< Whose batch source `source` is, if any.
  bool is_streamed = false;  ///< That is a Kafka source, which may have changed its options.
  int64_t ttl_us = 0;        ///< Zero for no limit.
  Match match = Match::kAsOf;
  std::vector<std::string> on;
  bool online = true;
  bool offline = false;
  std::vector<std::string> online_stores;  ///< Empty for the project's default one.

  std::vector<Aggregation> aggregations;
  std::vector<Derived> derived;
  Transform transform;
  std::vector<Projection> inputs;
  std::vector<Source> requests;

  bool is_computed() const { return kind == ViewKind::kExpression || kind == ViewKind::kOnDemand; }
  bool transforms_its_source() const { return kind == ViewKind::kBatch && !transform.mode.empty(); }
  bool operator==(const FeatureView&) const = default;
};

/// Calls a view's Python function on a table. The engine calls it on the thread that called it.
using Transformer = std::function<Result<TablePtr>(const FeatureView& view, const TablePtr& rows)>;

/// The two fallbacks that are not names of stores.
inline const std::string kCacheFallback = "cache";
inline const std::string kDefaultsFallback = "defaults";

struct FeatureService : Named {
  std::vector<Projection> projections;
  StringMap defaults;  ///< From "view:feature" to a value in JSON.

  /// The views and features that are read even under overload. Empty for all.
  std::vector<std::string> essential;
  std::vector<std::string> fallback;  ///< What stands in for a store that fails, in order.
  int64_t deadline_us = 0;            ///< For one round trip to a store; zero for the default.

  std::string log_path;  ///< The folder in which servers log its answers; empty for none.
  double log_sample_rate = 1;

  bool operator==(const FeatureService&) const = default;
};

struct SavedDataset : Named {
  std::string path;
  std::vector<std::string> features;
  std::vector<std::string> join_keys;
  bool full_feature_names = false;
  std::string feature_service;
  int64_t rows = 0;

  bool operator==(const SavedDataset&) const = default;
};

enum class SinkKind : uint8_t { kOnline, kArchive, kKafka, kSearch };

/// What one view's events go to. It is named "view/sink".
struct Pipeline : Named {
  std::string view;
  SinkKind kind = SinkKind::kOnline;
  Endpoint sink;  ///< Of an online store, only the name.
  std::string group;
  bool standalone = false;

  bool is_export() const { return kind == SinkKind::kKafka || kind == SinkKind::kSearch; }
  bool operator==(const Pipeline&) const = default;
};

/// The name of the store under `online_store:`, which holds the views that name none.
inline const std::string kDefaultStore = "default";

/// `target` is the name of the store, topic or index.
std::string PipelineName(const std::string& view, SinkKind kind, const std::string& target = "");

/// The names of the stores that hold the view, if it is online. It is read from the first.
std::vector<std::string> StoreNamesOf(const FeatureView& view);

/// Everything in one project, or the part of it that one call adds.
struct Definitions {
  std::vector<Project> projects;  ///< Only its own, and only if that is described.
  std::vector<Entity> entities;
  std::vector<Source> data_sources;
  std::vector<FeatureView> feature_views;
  std::vector<FeatureService> feature_services;
  std::vector<SavedDataset> saved_datasets;
  std::vector<Pipeline> pipelines;

  bool operator==(const Definitions&) const = default;
};

/// Each checks one definition by itself, without reading data or other definitions.
Status Validate(const Entity& entity);
Status Validate(const Source& source);
Status Validate(const FeatureView& view);
Status Validate(const Projection& projection);
Status Validate(const FeatureService& service);
Status Validate(const SavedDataset& dataset);
Status Validate(const Pipeline& pipeline);

/// Whether a feature of the view is a column of its source, and not computed.
bool IsStored(const FeatureView& view, std::string_view feature);

/// The source columns that place a row rather than describe it: keys, `on` columns and times.
std::vector<std::string> StructuralColumns(const FeatureView& view);

/// Puts "Feature view 'name'", or the like, before the message of a failure.
template <typename Outcome>
Outcome About(std::string_view noun, std::string_view name, ErrorKind kind, Outcome outcome) {
  if (outcome.ok()) return outcome;
  return InContext(std::move(outcome), kind, Concat(noun, " ", Quote(name)));
}

template <typename Outcome>
Outcome InView(std::string_view name, Outcome outcome) {
  return About("Feature view", name, ErrorKind::kData, std::move(outcome));
}

/// Null if there is none.
template <typename Definition>
const Definition* FindNamed(const std::vector<Definition>& definitions, std::string_view name) {
  const auto found = std::ranges::find(definitions, name, &Definition::name);
  return found == definitions.end() ? nullptr : &*found;
}

template <typename Definition>
std::vector<std::string> NamesOf(const std::vector<Definition>& definitions) {
  std::vector<std::string> names;
  names.reserve(definitions.size());
  for (const auto& definition : definitions) names.push_back(definition.name);
  return names;
}

}  // namespace featurewell
