#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/arrays.h"

namespace featurewell {

/// The columns of several files or batches by name, in order of first appearance, each with the
/// type that holds all of its values.
class SchemaUnion {
 public:
  /// Fails if `fields` repeats a name. `origin` says where they are from, for `ConflictOf`.
  Status Add(const arrow::FieldVector& fields, std::string_view origin = "a later row");

  const arrow::FieldVector& fields() const { return fields_; }

  /// Null if there is no such column.
  std::shared_ptr<arrow::Field> Find(const std::string& name) const;

  /// Fails if no type holds the column. That harms only the jobs that read it.
  Status ConflictOf(const std::string& name) const;
  Status RequireConsistent() const;

 private:
  arrow::FieldVector fields_;
  std::unordered_map<std::string, size_t> positions_;
  std::unordered_map<std::string, Status> conflicts_;
};

}  // namespace featurewell
