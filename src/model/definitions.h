#pragma once

#include <cstdint>
#include <map>
#include <string>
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

/// Where rows are kept and what their times mean. Column names are those after `field_mapping`.
struct Source : Named {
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

  /// A file source without a name goes by its path, and views may read that in different ways.
  bool is_named() const { return name != path; }

  bool operator==(const Source&) const = default;
};

enum class Match : uint8_t { kAsOf, kBefore, kExact };

/// A view holds its keys and source by value, so one revision of it says all that it means.
struct FeatureView : Named {
  std::vector<std::string> entities;
  std::vector<Field> keys;  ///< Aligned with `entities`.
  std::vector<Field> features;
  Source source;
  int64_t ttl_us = 0;  ///< Zero for no limit.
  Match match = Match::kAsOf;
  std::vector<std::string> on;
  bool online = true;
  bool offline = false;

  bool operator==(const FeatureView&) const = default;
};

/// Some features of a view, perhaps under another name or looked up by other label columns.
struct Projection {
  std::string view;
  std::string alias;
  std::vector<std::string> features;  ///< Empty for all of them.
  StringMap join_key_map;             ///< From the view's key to the label column.

  const std::string& name() const { return alias.empty() ? view : alias; }
  bool operator==(const Projection&) const = default;
};

struct FeatureService : Named {
  std::vector<Projection> projections;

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

/// Everything in one project, or the part of it that one call adds.
struct Definitions {
  std::vector<Project> projects;  ///< Only its own, and only if that is described.
  std::vector<Entity> entities;
  std::vector<Source> data_sources;
  std::vector<FeatureView> feature_views;
  std::vector<FeatureService> feature_services;
  std::vector<SavedDataset> saved_datasets;

  bool operator==(const Definitions&) const = default;
};

/// Each checks one definition by itself, without reading data or other definitions.
Status Validate(const Entity& entity);
Status Validate(const Source& source);
Status Validate(const FeatureView& view);
Status Validate(const Projection& projection);
Status Validate(const FeatureService& service);
Status Validate(const SavedDataset& dataset);

/// The source columns that place a row rather than describe it: keys, `on` columns and times.
std::vector<std::string> StructuralColumns(const FeatureView& view);

template <typename Definition>
std::vector<std::string> NamesOf(const std::vector<Definition>& definitions) {
  std::vector<std::string> names;
  names.reserve(definitions.size());
  for (const auto& definition : definitions) names.push_back(definition.name);
  return names;
}

}  // namespace featurewell
