#pragma once

#include <optional>
#include <string>

#include "sources/source_expression.h"
#include "sources/source_times.h"

// The types in which a view sees the columns of its source.

namespace featurewell {

/// The time column of labels and sources that name none, if they have it.
inline const std::string kUsualTimeColumn = "event_timestamp";

/// The type that a key's values have once parsed: declared, stored or suggested by its text.
Result<ColumnInfo> KeyType(const Field& key, const Dataset& dataset, Execution& execution);

/// The Arrow type in which a feature comes out.
Result<TypePtr> FeatureType(const Field& feature, const Dataset& dataset, Execution& execution);

/// For the view's expressions: a column is as its schema declares it, or else as it is stored.
/// The arguments must outlive it.
ColumnTyper TyperOf(const FeatureView& view, const Dataset& dataset, Execution& execution);

/// Fails for a column of text whose values are numbers as a spreadsheet shows them.
Status RequirePlainNumbers(const std::string& name, const ColumnInfo& info, const Dataset& dataset);

}  // namespace featurewell
