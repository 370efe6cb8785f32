#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/definitions.h"

namespace featurewell {

/// Where a step gets a column: from an earlier step, or else from the caller.
struct Origin {
  std::optional<size_t> step;
  std::string name;         ///< Of that step's feature, or of the caller's column.
  DType dtype;              ///< Of a caller's column, as far as the definitions say.
  bool is_request = false;  ///< A request source declares it, so it is converted to `dtype`.

  bool operator==(const Origin&) const = default;
};

/// A source column that must equal another column.
struct KeyBinding {
  Field source;
  Origin origin;

  bool operator==(const KeyBinding&) const = default;
};

/// A column that a computed view may use, as `name` or `qualifier.name`.
struct StepInput {
  std::string qualifier;
  std::string name;
  Origin origin;

  bool operator==(const StepInput&) const = default;
};

/// One use of a view.
struct Step {
  std::string name;  ///< The view's name or its alias.
  FeatureView view;
  std::vector<KeyBinding> keys;   ///< Of a stored view: the join keys, then the `on` columns.
  std::vector<StepInput> inputs;  ///< Of a computed view.
};

/// As a feature's name: the time of the row that a lookup matched. No feature has this name.
inline constexpr std::string_view kMatchedTime;

struct OutputColumn {
  std::string name;
  size_t step = 0;
  std::string feature;
  bool is_time = false;       ///< The feature's `kMatchedTime` instead of its value.
  std::string default_value;  ///< In JSON; empty for none.
  bool is_essential = true;
};

/// Which views to use and how they feed each other, and which columns to give in which order.
/// It holds no data. A step depends only on earlier ones.
struct Plan {
  std::vector<Step> steps;
  std::vector<OutputColumn> outputs;
  bool full_feature_names = false;

  /// "view:feature".
  std::string ReferenceOf(const OutputColumn& output) const {
    return steps[output.step].name + ":" + output.feature;
  }

  /// For each step, whether it is one of `chosen` or feeds one, however indirectly.
  std::vector<bool> WithFeeders(std::vector<bool> chosen) const;
};

struct FeatureRequest {
  std::vector<Projection> projections;
  StringMap defaults;  ///< As in `FeatureService`.
  bool full_feature_names = false;
  bool include_event_timestamps = false;

  /// These are as in `FeatureService`, and matter only online.
  std::vector<std::string> essential;
  std::vector<std::string> fallback;
  int64_t deadline_us = 0;

  static FeatureRequest Of(const FeatureService& service);
};

/// Gives the view of that name, or an error of the kind `kViewNotFound`.
using ViewFinder = std::function<Result<FeatureView>(const std::string& name)>;

/// Finds views among `views`, which must outlive it.
ViewFinder FinderOf(const std::vector<FeatureView>& views);

/// Reads "view:feature".
Result<Projection> ParseReference(std::string_view reference);

/// Uses of one view with the same name and keys share a step. A cycle among views is an error.
Result<Plan> MakePlan(const FeatureRequest& request, const ViewFinder& find);

/// Fails if two of the plan's outputs, or one of them and one of `labels`, have one name.
Status RequireDistinctOutputs(const Plan& plan, std::span<const std::string> labels);

}  // namespace featurewell
