#include "aggregate/aggregator.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

#include "aggregate/state_aggregator.h"
#include "aggregate/window.h"
#include "expr/value_types.h"

namespace featurewell {
namespace {

enum class Takes : uint8_t {
  kNothing,  ///< Only whether there is a value.
  kNumber,   ///< Integers as integers.
  kFloat,
  kVector,
  kOrdered,  ///< Scalars to compare.
  kRanked,   ///< The same, with floats as their `RankOf`.
  kCopied,
};
enum class Gives : uint8_t { kInteger, kFloat, kInput };
enum class Needs : uint8_t { kNothing, kK, kQ, kEdges, kHalfLife };

struct Signature {
  std::string_view name;
  Takes takes;
  Gives gives;
  Needs needs = Needs::kNothing;
};

constexpr std::array<Signature, 21> kSignatures{{
    {"count", Takes::kNothing, Gives::kInteger},
    {"sum", Takes::kNumber, Gives::kInput},
    {"avg", Takes::kFloat, Gives::kFloat},
    {"min", Takes::kOrdered, Gives::kInput},
    {"max", Takes::kOrdered, Gives::kInput},
    {"variance", Takes::kFloat, Gives::kFloat},
    {"stddev", Takes::kFloat, Gives::kFloat},
    {"first", Takes::kCopied, Gives::kInput},
    {"last", Takes::kCopied, Gives::kInput},
    {"first_k", Takes::kCopied, Gives::kInput, Needs::kK},
    {"last_k", Takes::kCopied, Gives::kInput, Needs::kK},
    {"top_k", Takes::kRanked, Gives::kInput, Needs::kK},
    {"most_frequent_k", Takes::kRanked, Gives::kInput, Needs::kK},
    {"count_distinct", Takes::kRanked, Gives::kInteger},
    {"approx_count_distinct", Takes::kRanked, Gives::kInteger},
    {"percentile", Takes::kFloat, Gives::kFloat, Needs::kQ},
    {"approx_percentile", Takes::kFloat, Gives::kFloat, Needs::kQ},
    {"histogram", Takes::kFloat, Gives::kInteger, Needs::kEdges},
    {"decayed_sum", Takes::kFloat, Gives::kFloat, Needs::kHalfLife},
    {"time_since_last", Takes::kNothing, Gives::kFloat},
    {"vector_avg", Takes::kVector, Gives::kFloat},
}};

/// Of k, percentiles or edges. Each label gets a list of up to that length.
constexpr int64_t kLongestList = 10'000;

template <typename... Args>
Status Refuse(const Args&... reason) {
  return Error(ErrorKind::kDefinition, reason...);
}

Result<Signature> SignatureOf(const std::string& function) {
  const std::string name = function == "mean" ? "avg" : function;
  const auto* found = std::ranges::find(kSignatures, name, &Signature::name);
  if (found != kSignatures.end()) return *found;
  std::vector<std::string> known{"mean"};
  for (const Signature& signature : kSignatures) known.emplace_back(signature.name);
  return Refuse("there is no function ", Quote(function), ". ", Suggest(function, known));
}

bool GivesList(const Signature& signature, const Aggregation& aggregation) {
  return signature.needs == Needs::kK || signature.needs == Needs::kEdges ||
         signature.takes == Takes::kVector || aggregation.q_is_list;
}

Status ValidateSettings(const Signature& signature, const Aggregation& aggregation) {
  struct Setting {
    Needs needs;
    std::string_view name;
    bool is_given;
    bool is_valid;
    std::string_view rule;
  };
  const auto& [q, edges] = std::tie(aggregation.q, aggregation.edges);
  const auto is_short = [](const auto& list) { return std::ssize(list) <= kLongestList; };
  const std::array<Setting, 4> settings{{
      {Needs::kK, "k", aggregation.k != 0, aggregation.k > 0 && aggregation.k <= kLongestList,
       "a count from 1 to 10,000"},
      {Needs::kQ, "q", !q.empty(),
       is_short(q) && std::ranges::all_of(q, [](double x) { return x >= 0 && x <= 1; }),
       "a share from 0 to 1, such as 0.95, or a list of up to 10,000"},
      {Needs::kEdges, "edges", !edges.empty(),
       is_short(edges) && std::ranges::adjacent_find(edges, std::greater_equal()) == edges.end(),
       "up to 10,000 ascending numbers"},
      {Needs::kHalfLife, "half_life", aggregation.half_life_us != 0, aggregation.half_life_us > 0,
       "a positive duration"},
  }};
  for (const Setting& setting : settings) {
    if (setting.needs != signature.needs && setting.is_given) {
      return Refuse(signature.name, " takes no ", setting.name, ". Remove it.");
    }
    if (setting.needs == signature.needs && !(setting.is_given && setting.is_valid)) {
      return Refuse(signature.name, " needs ", setting.name, "=: ", setting.rule, ".");
    }
  }
  return Status::OK();
}

Result<Cells> InputOf(const Signature& signature, const TypePtr& type) {
  const Takes takes = signature.takes;
  if (takes == Takes::kNothing) return Cells();
  const bool is_numeric =
      takes == Takes::kNumber || takes == Takes::kFloat || takes == Takes::kVector;
  Cells cells = is_numeric ? Cells::Numeric(type) : Cells::Exact(type);
  const bool has_shape = takes == Takes::kCopied || cells.is_list() == (takes == Takes::kVector);
  if (cells.kind() != Cells::Kind::kNone && has_shape) return cells;
  std::string_view wanted = is_numeric ? "numbers" : "numbers, text or times";
  if (takes == Takes::kVector) wanted = "lists of numbers";
  if (takes == Takes::kCopied) wanted = "numbers, text, times or lists of numbers";
  return Refuse(signature.name, " takes ", wanted, ", not ", expr::NameOf(*PlainType(type)),
                ". Choose another column, or convert it with CAST.");
}

}  // namespace

Status Validate(const Aggregation& aggregation) {
  ARROW_ASSIGN_OR_RAISE(const Signature signature, SignatureOf(aggregation.function));
  ARROW_RETURN_NOT_OK(ValidateSettings(signature, aggregation));
  if (aggregation.column.empty() && signature.takes != Takes::kNothing) {
    return Refuse(signature.name, " needs column=: a column's name or an expression.");
  }
  if (!aggregation.by.empty() && GivesList(signature, aggregation)) {
    return Refuse("by= makes a map of single values, and this gives a list. Remove by=, or use ",
                  "where= for each category.");
  }
  return Window::Of(aggregation).status();
}

Result<AggregatorPtr> Aggregator::Make(const Aggregation& aggregation, const TypePtr& type,
                                       TimeUnit unit) {
  ARROW_RETURN_NOT_OK(Validate(aggregation));
  ARROW_ASSIGN_OR_RAISE(const Signature signature, SignatureOf(aggregation.function));
  Wiring wiring{.is_list = GivesList(signature, aggregation),
                .settings = std::make_shared<Aggregation>(aggregation)};
  ARROW_ASSIGN_OR_RAISE(wiring.input, InputOf(signature, type));
  if (signature.takes == Takes::kFloat && wiring.input.kind() == Cells::Kind::kInteger) {
    wiring.reading = Wiring::Reading::kIntegerAsFloat;
  } else if (signature.takes == Takes::kRanked && wiring.input.kind() == Cells::Kind::kFloat) {
    wiring.reading = Wiring::Reading::kFloatAsRank;
  }
  wiring.output =
      Cells::Exact(signature.gives == Gives::kFloat ? arrow::float64() : arrow::int64());
  if (signature.gives == Gives::kInput) wiring.output = wiring.input;
  const AggregatorPtr small = MakeSmallAggregator(signature.name, wiring, unit);
  return small ? small : MakeCollectionAggregator(signature.name, wiring);
}

}  // namespace featurewell
