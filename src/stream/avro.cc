#include "stream/avro.h"

#include <map>
#include <stdexcept>
#include <utility>

#include <arrow/util/decimal.h>

#include "model/json.h"
#include "model/loose_json.h"
#include "runtime/bytes.h"

namespace featurewell::stream {

class AvroSchema::Builder {
 public:
  explicit Builder(std::vector<Node>& nodes) : nodes_(&nodes) {}

  size_t Add(const Json& schema, const std::string& space) {
    if (schema.is_string()) return AddNamed(schema, space);
    if (schema.is_object() && !schema.at("type").is_string()) return Add(schema["type"], space);
    const std::string type = schema.is_array() ? "union" : schema.at("type");
    if (!kComplex.contains(type)) return WithLogicalType(AddNamed(type, space), schema);
    const size_t place = nodes_->size();
    nodes_->emplace_back();
    Node node = Describe(schema, kComplex.at(type), place, space);
    (*nodes_)[place] = std::move(node);
    return schema.is_array() ? place : WithLogicalType(place, schema);
  }

 private:
  static inline const std::map<std::string, Kind> kPrimitive{
      {"null", Kind::kNull},    {"boolean", Kind::kBoolean}, {"int", Kind::kInteger},
      {"long", Kind::kInteger}, {"float", Kind::kFloat},     {"double", Kind::kDouble},
      {"bytes", Kind::kBytes},  {"string", Kind::kString}};
  static inline const std::map<std::string, Kind> kComplex{
      {"fixed", Kind::kFixed}, {"enum", Kind::kEnum}, {"record", Kind::kRecord},
      {"array", Kind::kArray}, {"map", Kind::kMap},   {"union", Kind::kUnion}};

  static std::string FullName(const std::string& name, const std::string& space) {
    return space.empty() || name.find('.') != std::string::npos ? name : Concat(space, ".", name);
  }

  size_t AddNamed(const std::string& name, const std::string& space) {
    if (kPrimitive.contains(name)) {
      nodes_->push_back({kPrimitive.at(name)});
      return nodes_->size() - 1;
    }
    for (const std::string& full : {FullName(name, space), name}) {
      if (named_.contains(full)) return named_.at(full);
    }
    throw std::invalid_argument("it has no type " + Quote(name));
  }

  Node Describe(const Json& schema, Kind kind, size_t place, std::string space) {
    Node node{kind};
    if (kind == Kind::kFixed || kind == Kind::kEnum || kind == Kind::kRecord) {
      const Json own_space = schema.value("namespace", Json(space));
      const std::string name = FullName(schema.at("name"), own_space.is_null() ? "" : own_space);
      named_[name] = place;
      space = name.find('.') == std::string::npos ? "" : name.substr(0, name.rfind('.'));
    }
    if (kind == Kind::kFixed) node.size = schema.at("size");
    if (kind == Kind::kEnum) node.names = schema.at("symbols");
    if (kind == Kind::kArray) node.children = {Add(schema.at("items"), space)};
    if (kind == Kind::kMap) node.children = {Add(schema.at("values"), space)};
    if (kind == Kind::kUnion) {
      for (const Json& branch : schema) node.children.push_back(Add(branch, space));
    }
    if (kind == Kind::kRecord) {
      for (const Json& field : schema.at("fields")) {
        node.names.push_back(field.at("name"));
        node.children.push_back(Add(field.at("type"), space));
      }
    }
    return node;
  }

  /// As the specification has it, one that is unknown or does not fit is ignored.
  size_t WithLogicalType(size_t place, const Json& schema) {
    Node& node = (*nodes_)[place];
    const std::string logical = schema.value("logicalType", "");
    if (logical == "decimal") node.decimal_scale = schema.value("scale", 0);
    if (node.kind != Kind::kInteger) return place;
    if (logical == "date") node.kind = Kind::kDate;
    for (const auto& [suffix, unit] : {std::pair("timestamp-millis", TimeUnit::MILLI),
                                       std::pair("timestamp-micros", TimeUnit::MICRO),
                                       std::pair("timestamp-nanos", TimeUnit::NANO)}) {
      if (logical.ends_with(suffix)) node = {.kind = Kind::kTimestamp, .unit = unit};
    }
    return place;
  }

  std::vector<Node>* nodes_;
  std::map<std::string, size_t> named_;
};

/// It throws std::invalid_argument where the bytes do not fit.
class AvroSchema::Reading {
 public:
  Reading(const std::vector<Node>& nodes, std::string_view bytes, std::deque<std::string>& texts)
      : nodes_(&nodes), in_(bytes), texts_(&texts), values_left_(1024 + (8 * bytes.size())) {}

  bool is_done() const { return in_.is_done(); }

  void Read(size_t place, LooseValue& into, int depth) {
    // A null takes no bytes, so a few bytes could claim any number of them.
    ByteReader::Require(depth <= LooseValue::kDeepest && values_left_-- > 0);
    const Node& node = (*nodes_)[place];
    if (node.kind == Kind::kUnion) return Read(Chosen(node.children), into, depth);
    if (node.kind == Kind::kRecord) return ReadRecord(node, into, depth + 1);
    if (node.kind == Kind::kArray || node.kind == Kind::kMap) {
      return ReadBlocks(node, into, depth + 1);
    }
    into = ReadScalar(node);
  }

 private:
  int64_t Long() { return UnZigZag(in_.Varint()); }
  std::string_view Sized() { return in_.Take(static_cast<uint64_t>(Long())); }

  template <typename Choice>
  const Choice& Chosen(const std::vector<Choice>& choices) {
    const auto index = static_cast<uint64_t>(Long());
    ByteReader::Require(index < choices.size());
    return choices[index];
  }

  LooseValue ReadScalar(const Node& node) {
    switch (node.kind) {
      case Kind::kBoolean: {
        const auto byte = in_.Fixed<uint8_t>();
        ByteReader::Require(byte <= 1);
        return {byte == 1};
      }
      case Kind::kInteger:
        return {Long()};
      case Kind::kFloat:
        return {double{in_.Fixed<float>()}};
      case Kind::kDouble:
        return {in_.Fixed<double>()};
      case Kind::kString:
        return {Sized()};
      case Kind::kEnum:
        return {std::string_view(Chosen(node.names))};
      case Kind::kDate:
        return {LooseValue::Time{ClampToInt64(Nanos{Long()} * kSecondsPerDay)}};
      case Kind::kTimestamp:
        return {LooseValue::Time{Long(), node.unit}};
      case Kind::kBytes:
      case Kind::kFixed:
        return AsBytes(node, node.kind == Kind::kFixed ? in_.Take(node.size) : Sized());
      default:
        return {};
    }
  }

  LooseValue AsBytes(const Node& node, std::string_view bytes) {
    if (node.decimal_scale < 0) return {LooseValue::Bytes{bytes}};
    const auto number = arrow::Decimal256::FromBigEndian(
        reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int32_t>(bytes.size()));
    ByteReader::Require(number.ok());
    return {std::string_view(texts_->emplace_back(number->ToString(node.decimal_scale)))};
  }

  void ReadRecord(const Node& node, LooseValue& into, int depth) {
    if (into.As<LooseValue::Entries>() == nullptr) into.is = LooseValue::Entries();
    auto& fields = std::get<LooseValue::Entries>(into.is);
    fields.resize(node.children.size());
    for (size_t i = 0; i < fields.size(); ++i) {
      fields[i].key.is = std::string_view(node.names[i]);
      Read(node.children[i], fields[i].item, depth);
    }
  }

  void ReadBlocks(const Node& node, LooseValue& into, int depth) {
    LooseValue::List items;
    LooseValue::Entries entries;
    for (Nanos count = Long(); count != 0; count = Long()) {
      // A negative count is followed by the block's size in bytes.
      if (count < 0) Long();
      for (count = count < 0 ? -count : count; count > 0; --count) {
        if (node.kind == Kind::kMap) entries.emplace_back().key.is = Sized();
        Read(node.children[0], node.kind == Kind::kMap ? entries.back().item : items.emplace_back(),
             depth);
      }
    }
    into = node.kind == Kind::kMap ? LooseValue{std::move(entries)} : LooseValue{std::move(items)};
  }

  const std::vector<Node>* nodes_;
  ByteReader in_;
  std::deque<std::string>* texts_;
  size_t values_left_;
};

Result<AvroSchema> AvroSchema::Parse(std::string_view json) {
  AvroSchema schema;
  const Status parsed = Catching([&] {
    // Only for its limit on nesting.
    ARROW_RETURN_NOT_OK(LooseJson::Parse(json, LooseValue::kDeepest));
    Builder(schema.nodes_).Add(Json::parse(json), "");
    return Status::OK();
  });
  if (parsed.ok()) return schema;
  return Error(ErrorKind::kDefinition, "The Avro schema is not valid: ", parsed.message(), ".");
}

Status AvroSchema::Read(std::string_view bytes, LooseValue& into,
                        std::deque<std::string>& texts) const {
  try {
    Reading reading(nodes_, bytes, texts);
    reading.Read(0, into, 0);
    ByteReader::Require(reading.is_done());
    return Status::OK();
  } catch (const std::invalid_argument&) {
    return Error(ErrorKind::kData, "It is not Avro of the schema.");
  }
}

}  // namespace featurewell::stream
