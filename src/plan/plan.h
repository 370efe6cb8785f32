#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/definitions.h"

namespace featurewell {

/// A source column that must equal one of the caller's columns.
struct KeyBinding {
  Field source;
  std::string label_column;

  bool operator==(const KeyBinding&) const = default;
};

/// One match of the caller's rows against a view, and the features to take from the winners.
struct Lookup {
  std::string name;  ///< The view's name or its alias.
  FeatureView view;
  std::vector<KeyBinding> keys;  ///< The join keys, then the `on` columns.
  std::vector<Field> features;
};

struct OutputColumn {
  std::string name;
  size_t lookup = 0;   ///< Into `Plan::lookups`.
  size_t feature = 0;  ///< Into that lookup's features.
};

/// What to match and which columns to give, in the order asked for. It holds no data.
struct Plan {
  std::vector<Lookup> lookups;
  std::vector<OutputColumn> outputs;
  bool full_feature_names = false;
};

/// Reads "view:feature".
Result<Projection> ParseReference(std::string_view reference);

/// The features that `projection` takes from `view`. Unknown features and keys are errors.
Result<std::vector<Field>> FeaturesOf(const Projection& projection, const FeatureView& view);

/// Projections of one view with the same name and keys share a lookup. `views` has every view
/// that the projections name. Two outputs of one name are an error.
Result<Plan> MakePlan(std::span<const Projection> projections, std::span<const FeatureView> views,
                      bool full_feature_names);

/// The error for a result with two columns called `name`, which come from `first` and `second`.
Status NameCollision(std::string_view name, std::string_view first, std::string_view second);

}  // namespace featurewell
