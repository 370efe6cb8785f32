#include <array>

#include "api/arrow_messages.h"
#include "server/routes.h"

namespace featurewell::server {
namespace {

/// In the order of `Parameter::Shape`.
constexpr std::array kShapes{
    R"({"type": "string"})",
    R"({"type": "string", "format": "date-time"})",
    R"({"type": "boolean"})",
    R"({"type": "integer", "format": "int64"})",
    R"({"type": "array", "items": {"type": "string"}})",
    R"({"type": "array", "items": {"type": "number"}})",
    R"({"type": "array", "items": {"oneOf": [{"type": "string"},
                                             {"$ref": "#/components/schemas/Projection"}]}})",
    R"({"type": "object", "additionalProperties": {"type": "string"}})",
    R"({"type": "object", "additionalProperties": {"type": "array", "items": {}}})",
};

constexpr const char* kComponents = R"({
  "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
  "schemas": {
    "Projection": {"type": "object", "required": ["view"], "properties": {
      "view": {"type": "string"},
      "features": {"type": "array", "items": {"type": "string"}},
      "alias": {"type": "string"},
      "join_key_map": {"type": "object", "additionalProperties": {"type": "string"}}}},
    "Rows": {"type": "object", "required": ["results", "metadata"], "properties": {
      "results": {"type": "array", "items": {"type": "object", "properties": {
        "values": {"type": "array", "items": {}},
        "statuses": {"type": "array", "items": {
          "enum": ["PRESENT", "NULL_VALUE", "NOT_FOUND", "OUTSIDE_MAX_AGE"]}},
        "event_timestamps": {"type": "array", "items": {"type": "string", "format": "date-time"}}}}},
      "metadata": {"type": "object", "properties": {
        "feature_names": {"type": "array", "items": {"type": "string"}},
        "feature_view_metadata": {"type": "array", "items": {"type": "object", "properties": {
          "name": {"type": "string"}, "version": {"type": "integer"}}}},
        "degraded": {"description": "For each column that is degraded, its fallback",
                     "type": "object", "additionalProperties": {"type": "string"}}}}}},
    "Outcome": {"type": "object", "required": ["run", "versions"], "properties": {
      "run": {"type": "object", "properties": {
        "number": {"type": "integer"},
        "counts": {"type": "object", "additionalProperties": {"type": "integer"}},
        "warnings": {"type": "array", "items": {"type": "string"}}}},
      "versions": {"type": "array", "items": {"type": "object", "properties": {
        "view": {"type": "string"}, "number": {"type": "integer"}, "rows": {"type": "integer"},
        "active": {"type": "boolean"}}}}}},
    "Error": {"type": "object", "required": ["error"], "properties": {
      "error": {"type": "object", "properties": {
        "class": {"type": "string"}, "message": {"type": "string"}}}}}
  }
})";

Json Content(std::string_view type, Json schema) {
  return {{type, {{"schema", std::move(schema)}}}};
}
Json Named(std::string_view name) { return {{"$ref", Concat("#/components/schemas/", name)}}; }
Json ArrowContent() { return Content(kArrowStream, {{"type", "string"}, {"format", "binary"}}); }

Json ResponsesOf(const Route& route) {
  using enum Route::Gives;
  Json success{{"description", "Done"}};
  if (route.gives == kPlain) success["content"] = Content("text/plain", {{"type", "string"}});
  if (route.gives == kObject) {
    success["content"] = Content("application/json", {{"type", "object"}});
  }
  if (route.gives == kOutcome) success["content"] = Content("application/json", Named("Outcome"));
  if (route.gives == kRows) {
    (success["content"] = Content("application/json", Named("Rows"))).update(ArrowContent());
  }
  Json failure{{"description", "Refused, with the cause and the cure"}};
  if (route.is_ours()) failure["content"] = Content("application/json", Named("Error"));
  return {{"200", success}, {"default", failure}};
}

Json Describe(const Route& route) {
  Json operation{{"summary", route.summary}, {"responses", ResponsesOf(route)}};
  if (route.role != Role::kNone) {
    operation["description"] = Concat("With auth, it needs the role ", NameOf(route.role), ".");
    operation["security"] = Json::parse(R"([{"token": []}, {}])");
  }
  Json body{{"type", "object"}, {"additionalProperties", !route.is_ours()}};
  bool has_columns = false;
  for (const Parameter& parameter : route.parameters) {
    Json schema = Json::parse(kShapes.at(static_cast<size_t>(parameter.shape)));
    schema["description"] = parameter.description;
    has_columns = has_columns || parameter.shape == Parameter::Shape::kColumns;
    body["properties"][parameter.name] = schema;
    if (parameter.is_required) body["required"].push_back(parameter.name);
    if (route.method != "GET") continue;
    operation["parameters"].push_back({{"name", parameter.name},
                                       {"in", "query"},
                                       {"required", parameter.is_required},
                                       {"schema", schema}});
  }
  if (route.method == "GET") return operation;
  operation["requestBody"] = {{"required", true}, {"content", Content("application/json", body)}};
  if (has_columns) operation["requestBody"]["content"].update(ArrowContent());
  return operation;
}

}  // namespace

Json DescribeRoutes() {
  Json document{{"openapi", "3.1.0"},
                {"info", {{"title", "featurewell"}, {"version", FEATUREWELL_VERSION}}},
                {"components", Json::parse(kComponents)}};
  for (const Route& route : Routes()) {
    document["paths"][route.path][route.method == "GET" ? "get" : "post"] = Describe(route);
  }
  return document;
}

}  // namespace featurewell::server
