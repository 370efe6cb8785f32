#include "sources/schema_union.h"

#include <unordered_set>

#include "model/conform.h"

namespace featurewell {

Status SchemaUnion::Add(const arrow::FieldVector& fields, std::string_view origin) {
  std::unordered_set<std::string_view> seen;
  for (const auto& field : fields) {
    const std::string& name = field->name();
    if (!seen.insert(name).second) {
      return Error(ErrorKind::kSchema, "it has two columns named ", Quote(name),
                   ". Rename or remove one.");
    }
    const auto [position, is_new] = positions_.try_emplace(name, fields_.size());
    if (is_new) {
      fields_.push_back(field);
      continue;
    }
    auto& known = fields_[position->second];
    if (known->type()->Equals(*field->type())) continue;
    if (const auto common = CommonType(known->type(), field->type()); common.ok()) {
      known = arrow::field(name, *common);
    } else {
      conflicts_.try_emplace(name,
                             InContext(common.status(), ErrorKind::kSchema,
                                       Concat("column ", Quote(name), " differs in ", origin)));
    }
  }
  return Status::OK();
}

std::shared_ptr<arrow::Field> SchemaUnion::Find(const std::string& name) const {
  const auto position = positions_.find(name);
  return position == positions_.end() ? nullptr : fields_[position->second];
}

Status SchemaUnion::ConflictOf(const std::string& name) const {
  const auto conflict = conflicts_.find(name);
  return conflict == conflicts_.end() ? Status::OK() : conflict->second;
}

Status SchemaUnion::RequireConsistent() const {
  return conflicts_.empty() ? Status::OK() : conflicts_.begin()->second;
}

}  // namespace featurewell
