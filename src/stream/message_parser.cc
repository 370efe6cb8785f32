#include "stream/message_parser.h"

#include <utility>

#include "model/loose_json.h"

namespace featurewell::stream {
namespace {

constexpr size_t kFrameBytes = 5;
constexpr int64_t kMostValues = 1'000'000;

bool MayBeFramed(std::string_view message) {
  return message.size() >= kFrameBytes && message[0] == 0;
}

uint32_t SchemaIdOf(std::string_view framed) {
  uint32_t id = 0;
  for (const char byte : framed.substr(1, kFrameBytes - 1)) {
    id = (id << 8U) | static_cast<uint8_t>(byte);
  }
  return id;
}

Result<std::shared_ptr<const AvroSchema>> Shared(std::string_view json) {
  ARROW_ASSIGN_OR_RAISE(AvroSchema schema, AvroSchema::Parse(json));
  return std::make_shared<const AvroSchema>(std::move(schema));
}

}  // namespace

Result<std::unique_ptr<const MessageParser>> MessageParser::Make(const Source& source) {
  if (source.message_format == MessageFormat::kProto) {
    return Error(ErrorKind::kDefinition, "ProtoFormat cannot be streamed. Send JSON or Avro.");
  }
  auto parser = std::make_unique<MessageParser>();
  if (source.message_format == MessageFormat::kJson) return parser;
  ARROW_ASSIGN_OR_RAISE(parser->schema_, Shared(source.message_schema));
  if (!source.schema_registry.address.empty()) {
    ARROW_ASSIGN_OR_RAISE(parser->registry_, InContext(WebService::Open(source.schema_registry),
                                                       ErrorKind::kConfig, "The schema registry"));
  }
  return parser;
}

Status MessageParser::Parse(std::string_view message, LooseValue& into, Scratch& scratch) const {
  if (message.empty()) return Status::Invalid("It is empty.");
  if (is_json()) {
    if (MayBeFramed(message)) message.remove_prefix(kFrameBytes);
    char* texts = std::exchange(scratch.next_text_, scratch.next_text_ + message.size() + 1);
    const Status parsed =
        LooseJson::ParseInto(into, message, texts, LooseValue::kDeepest, kMostValues);
    if (!parsed.ok()) {
      return KindOf(parsed) ? parsed : Status::Invalid("It is not JSON: ", parsed.message(), ".");
    }
  } else {
    ARROW_RETURN_NOT_OK(ParseAvro(message, into, scratch));
  }
  if (into.As<LooseValue::Entries>() != nullptr) return Status::OK();
  return Status::Invalid("It is not one object with named fields.");
}

Status MessageParser::ParseAvro(std::string_view message, LooseValue& into,
                                Scratch& scratch) const {
  if (!MayBeFramed(message)) {
    if (registry_) return Status::Invalid("It does not start with the id of a schema.");
    return schema_->Read(message, into, scratch.decimals_);
  }
  const std::string_view body = message.substr(kFrameBytes);
  if (registry_) {
    auto& schema = scratch.schemas_[SchemaIdOf(message)];
    if (!schema) ARROW_RETURN_NOT_OK(SchemaOf(SchemaIdOf(message), *registry_).Value(&schema));
    return schema->Read(body, into, scratch.decimals_);
  }
  // Plain Avro can start with a zero too.
  LooseValue framed;
  const bool is_framed = schema_->Read(body, framed, scratch.decimals_).ok();
  const bool is_plain = schema_->Read(message, into, scratch.decimals_).ok();
  if (is_framed == is_plain) {
    return Status::Invalid(
        "It is Avro of the schema ", is_plain ? "both with and" : "neither with nor",
        " without a registry's framing. If it has that, set schema_registry_url.");
  }
  if (is_framed) into = std::move(framed);
  return Status::OK();
}

Result<std::shared_ptr<const AvroSchema>> MessageParser::SchemaOf(
    uint32_t id, const WebService& registry) const {
  constexpr size_t kMostSchemas = 10'000;
  // A replica of the registry may not have heard of a new schema yet.
  constexpr std::chrono::seconds kFailureLasts{10};
  const auto now = std::chrono::steady_clock::now();
  const std::scoped_lock lock(mutex_);
  const auto known = fetched_.find(id);
  if (known != fetched_.end() &&
      (known->second.schema.ok() || now < known->second.time + kFailureLasts)) {
    return known->second.schema;
  }
  ARROW_ASSIGN_OR_RAISE(const http::Message response,
                        registry.Send("GET", Concat("/schemas/ids/", id)));
  const Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  // A wrong URL gives a 404 too, and must not turn every message into a dead letter.
  constexpr int kSchemaNotFound = 40403;
  const bool is_unknown =
      answer.is_object() && answer.value("error_code", Json()) == kSchemaNotFound;
  if (!is_unknown && (response.status != 200 || !answer.contains("schema"))) {
    return InContext(registry.Refusal(response), ErrorKind::kServer, "The schema registry");
  }
  if (fetched_.size() >= kMostSchemas) fetched_.clear();
  Fetched& fetched = fetched_[id];
  fetched.time = now;
  fetched.schema = is_unknown ? Status::Invalid("The registry has no schema with the id ", id, ".")
                              : Shared(answer["schema"].get<std::string>());
  return fetched.schema;
}

}  // namespace featurewell::stream
