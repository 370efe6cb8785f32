#include "model/json.h"

#include <concepts>
#include <stdexcept>
#include <string_view>

namespace featurewell {
namespace {

std::vector<std::string> Spellings(Match /*tag*/) { return {"asof", "before", "exact"}; }
std::vector<std::string> Spellings(SourceKind /*tag*/) {
  return {"batch", "push", "request", "kafka"};
}
std::vector<std::string> Spellings(MessageFormat /*tag*/) { return {"json", "avro", "proto"}; }
std::vector<std::string> Spellings(SinkKind /*tag*/) {
  return {"online", "archive", "kafka", "search"};
}
std::vector<std::string> Spellings(ViewKind /*tag*/) {
  return {"plain", "batch", "stream", "expression", "on_demand"};
}

template <typename T>
concept HasSpellings = requires(T value) { Spellings(value); };

// Each `Members` overload lists a definition's stored members once, for both directions.

void Members(const Named* /*tag*/, const auto& member) {
  member("name", &Named::name);
  member("description", &Named::description);
  member("owner", &Named::owner);
  member("tags", &Named::tags);
}

void Members(const Project* /*tag*/, const auto& /*member*/) {}

void Members(const Entity* /*tag*/, const auto& member) {
  member("join_key", &Entity::join_key);
  member("dtype", &Entity::dtype);
}

void Members(const Field* /*tag*/, const auto& member) {
  member("dtype", &Field::dtype);
  member("inferred", &Field::inferred);
  member("vector_index", &Field::vector_index);
  member("vector_length", &Field::vector_length);
  member("vector_search_metric", &Field::vector_search_metric);
}

void Members(const Endpoint* /*tag*/, const auto& member) {
  member("address", &Endpoint::address);
  member("name", &Endpoint::name);
  member("settings", &Endpoint::settings);
}

void Members(const Source* /*tag*/, const auto& member) {
  member("kind", &Source::kind);
  member("path", &Source::path);
  member("table", &Source::table);
  member("file_format", &Source::file_format);
  member("field_mapping", &Source::field_mapping);
  member("timestamp_field", &Source::timestamp_field);
  member("static", &Source::is_static);
  member("timestamp_format", &Source::timestamp_format);
  member("created_timestamp_column", &Source::created_timestamp_column);
  member("available_at_column", &Source::available_at_column);
  member("delay_us", &Source::delay_us);
  member("snapshot", &Source::snapshot);
  member("event_id_column", &Source::event_id_column);
  member("where", &Source::where);
  member("allowed_lateness_us", &Source::allowed_lateness_us);
  member("batch_sources", &Source::batch_sources);
  member("schema", &Source::schema);
  member("topic", &Source::topic);
  member("message_format", &Source::message_format);
  member("message_schema", &Source::message_schema);
  member("schema_registry", &Source::schema_registry);
  member("dead_letter_topic", &Source::dead_letter_topic);
  member("dead_letter_folder", &Source::dead_letter_folder);
}

void Members(const Aggregation* /*tag*/, const auto& member) {
  member("name", &Aggregation::name);
  member("function", &Aggregation::function);
  member("column", &Aggregation::column);
  member("where", &Aggregation::where);
  member("by", &Aggregation::by);
  member("time_window_us", &Aggregation::time_window_us);
  member("precision_us", &Aggregation::precision_us);
  member("slide_interval_us", &Aggregation::slide_interval_us);
  member("session_gap_us", &Aggregation::session_gap_us);
  member("half_life_us", &Aggregation::half_life_us);
  member("k", &Aggregation::k);
  member("q", &Aggregation::q);
  member("q_is_list", &Aggregation::q_is_list);
  member("edges", &Aggregation::edges);
}

void Members(const Derived* /*tag*/, const auto& member) {
  member("name", &Derived::name);
  member("expression", &Derived::expression);
}

void Members(const Transform* /*tag*/, const auto& member) {
  member("mode", &Transform::mode);
  member("singleton", &Transform::singleton);
  member("text", &Transform::text);
  member("pickle", &Transform::pickle);
  member("python", &Transform::python);
}

void Members(const FeatureView* /*tag*/, const auto& member) {
  member("entities", &FeatureView::entities);
  member("keys", &FeatureView::keys);
  member("features", &FeatureView::features);
  member("source", &FeatureView::source);
  member("ttl_us", &FeatureView::ttl_us);
  member("match", &FeatureView::match);
  member("on", &FeatureView::on);
  member("online", &FeatureView::online);
  member("offline", &FeatureView::offline);
  member("online_stores", &FeatureView::online_stores);
  member("kind", &FeatureView::kind);
  member("push_source", &FeatureView::push_source);
  member("streamed", &FeatureView::is_streamed);
  member("aggregations", &FeatureView::aggregations);
  member("derived", &FeatureView::derived);
  member("transform", &FeatureView::transform);
  member("inputs", &FeatureView::inputs);
  member("requests", &FeatureView::requests);
}

void Members(const Projection* /*tag*/, const auto& member) {
  member("view", &Projection::view);
  member("alias", &Projection::alias);
  member("features", &Projection::features);
  member("join_key_map", &Projection::join_key_map);
}

void Members(const FeatureService* /*tag*/, const auto& member) {
  member("projections", &FeatureService::projections);
  member("defaults", &FeatureService::defaults);
  member("essential", &FeatureService::essential);
  member("fallback", &FeatureService::fallback);
  member("deadline_us", &FeatureService::deadline_us);
  member("log_path", &FeatureService::log_path);
  member("log_sample_rate", &FeatureService::log_sample_rate);
}

void Members(const SavedDataset* /*tag*/, const auto& member) {
  member("path", &SavedDataset::path);
  member("features", &SavedDataset::features);
  member("join_keys", &SavedDataset::join_keys);
  member("full_feature_names", &SavedDataset::full_feature_names);
  member("feature_service", &SavedDataset::feature_service);
  member("rows", &SavedDataset::rows);
}

void Members(const Pipeline* /*tag*/, const auto& member) {
  member("view", &Pipeline::view);
  member("kind", &Pipeline::kind);
  member("sink", &Pipeline::sink);
  member("group", &Pipeline::group);
  member("standalone", &Pipeline::standalone);
}

void Members(const Definitions* /*tag*/, const auto& member) {
  member("projects", &Definitions::projects);
  member("entities", &Definitions::entities);
  member("data_sources", &Definitions::data_sources);
  member("feature_views", &Definitions::feature_views);
  member("feature_services", &Definitions::feature_services);
  member("saved_datasets", &Definitions::saved_datasets);
  member("pipelines", &Definitions::pipelines);
}

template <typename T>
concept HasMembers =
    std::derived_from<T, Named> || std::same_as<T, Aggregation> || std::same_as<T, Derived> ||
    std::same_as<T, Transform> || std::same_as<T, Projection> || std::same_as<T, Endpoint> ||
    std::same_as<T, Definitions>;

template <HasMembers T>
void AllMembers(const auto& member) {
  if constexpr (std::derived_from<T, Named>) Members(static_cast<const Named*>(nullptr), member);
  Members(static_cast<const T*>(nullptr), member);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): nlohmann looks these up.

template <HasSpellings T>
void to_json(Json& json, const T& choice) {
  json = Spellings(choice).at(static_cast<size_t>(choice));
}

template <HasSpellings T>
void from_json(const Json& json, T& choice) {
  const std::vector<std::string> names = Spellings(choice);
  const auto found = std::ranges::find(names, json.get<std::string>());
  if (found == names.end()) {
    throw std::invalid_argument(Concat(std::same_as<T, Match> ? "match" : "kind", " is ",
                                       Quote(json.get<std::string>()), ". Use one of ",
                                       QuoteAll(names), "."));
  }
  choice = static_cast<T>(found - names.begin());
}

/// "Int64", {"Array": "Int64"} or {"Struct": [["member", "Int64"], ...]}.
void to_json(Json& json, const DType& dtype) {
  if (dtype.name == "Struct") {
    json[dtype.name] = Json::array();
    for (size_t i = 0; i < dtype.children.size(); ++i) {
      json[dtype.name].push_back(Json::array({dtype.member_names[i], dtype.children[i]}));
    }
  } else if (dtype.children.empty()) {
    json = dtype.name;
  } else {
    json[dtype.name] = dtype.children.front();
  }
}

void from_json(const Json& json, DType& dtype) {
  if (!json.is_object() || json.empty()) {
    json.get_to(dtype.name);
    return;
  }
  dtype.name = json.begin().key();
  if (dtype.name != "Struct") {
    dtype.children = {json.front().get<DType>()};
    return;
  }
  for (const Json& member : json.front()) {
    dtype.member_names.push_back(member.at(0).get<std::string>());
    dtype.children.push_back(member.at(1).get<DType>());
  }
}

template <HasMembers T>
void to_json(Json& json, const T& definition) {
  static const T defaults{};
  json = Json::object();
  AllMembers<T>([&](const char* key, auto member) {
    if (definition.*member != defaults.*member) json[key] = definition.*member;
  });
}

template <HasMembers T>
void from_json(const Json& json, T& definition) {
  AllMembers<T>([&](const char* key, auto member) {
    const auto found = json.find(key);
    if (found == json.end()) return;
    try {
      found->get_to(definition.*member);
    } catch (const Json::type_error& error) {
      const std::string_view reason = error.what();
      throw std::invalid_argument(Concat(key, " of ", json.value("name", Json()).dump(), " is ",
                                         found->dump(), ":", reason.substr(reason.find(']') + 1),
                                         "."));
    }
  });
}

// NOLINTEND(readability-identifier-naming)

template <typename Definition>
Json ToJson(const Definition& definition) {
  return definition;
}

template <typename Definition>
Result<Definition> FromJson(const Json& json) {
  return InContext(Catching([&]() -> Result<Definition> { return json.get<Definition>(); }),
                   ErrorKind::kDefinition, "Invalid definition");
}

std::string Dump(const Json& json) {
  return json.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

template Json ToJson(const Definitions&);
template Result<Definitions> FromJson(const Json&);
template Result<FeatureView> FromJson(const Json&);
template Result<Source> FromJson(const Json&);
template Result<DType> FromJson(const Json&);
template Json ToJson(const FeatureView&);
template Json ToJson(const Projection&);
template Result<Projection> FromJson(const Json&);
template Result<FeatureService> FromJson(const Json&);
template Result<Entity> FromJson(const Json&);
template Result<SavedDataset> FromJson(const Json&);

}  // namespace featurewell
