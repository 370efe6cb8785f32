#include <algorithm>
#include <string>
#include <string_view>

#include <arrow/compute/api_scalar.h>
#include <arrow/scalar.h>

#include "expr/function.h"
#include "expr/utf8.h"

namespace featurewell::expr {
namespace {

namespace compute = arrow::compute;
using arrow::Datum;
using Text = std::string_view;
using enum Parameter;

/// No text is as long as this, so counts can be cut to it and then added safely.
int64_t Bounded(int64_t count) {
  constexpr int64_t kLongest = 1ULL << 40U;
  return std::clamp(count, -kLongest, kLongest);
}

Text Left(Text text, int64_t count) {
  return text.substr(0, BytesOfFirst(text, count < 0 ? CountCharacters(text) + count : count));
}

Text Right(Text text, int64_t count) {
  return text.substr(
      BytesOfFirst(text, count < 0 ? -Bounded(count) : CountCharacters(text) - count));
}

/// Counts from one, or back from the end. A negative length takes what comes before `start`.
Text Substring(Text text, int64_t start, int64_t length) {
  const int64_t from = start < 0 ? CountCharacters(text) + Bounded(start) : Bounded(start) - 1;
  const int64_t to = from + Bounded(length);
  return text.substr(0, BytesOfFirst(text, std::max(from, to)))
      .substr(BytesOfFirst(text, std::min(from, to)));
}

std::string Replace(Text text, Text from, Text to) {
  std::string result;
  for (size_t at = 0; !from.empty() && (at = text.find(from)) != Text::npos;) {
    result.append(text.substr(0, at)).append(to);
    text.remove_prefix(at + from.size());
  }
  return result.append(text);
}

/// Counts from one, or back from the end; a part that is not there is empty.
Text SplitPart(Text text, Text separator, int64_t index) {
  if (separator.empty()) return index == 0 ? "" : Substring(text, index, 1);
  int64_t parts = 1;
  for (size_t at = 0; index < 0 && (at = text.find(separator, at)) != Text::npos; ++parts) {
    at += separator.size();
  }
  if (index < 0) index += parts + 1;
  for (; index > 1; --index) {
    const size_t at = text.find(separator);
    if (at == Text::npos) return "";
    text.remove_prefix(at + separator.size());
  }
  return index < 1 ? "" : text.substr(0, text.find(separator));
}

/// What `fill` must add for `text` to have `width` characters.
std::string Padding(Text text, int64_t width, Text fill) {
  constexpr int64_t kWidest = 65'536;
  if (width > kWidest) Refuse("text can be padded to ", kWidest, " characters, not ", width, ".");
  std::string padding;
  for (int64_t left = Bounded(width) - CountCharacters(text); left > 0;
       left -= CountCharacters(fill)) {
    if (fill.empty()) Refuse("the padding is empty. Give at least one character.");
    padding += Left(fill, left);
  }
  return padding;
}

Result<Datum> Join(Arguments parts, Datum separator,
                   compute::JoinOptions::NullHandlingBehavior nulls) {
  const compute::JoinOptions options(nulls);
  parts.push_back(std::move(separator));
  return Compute("binary_join_element_wise", parts, &options);
}

Kernel Matching(const std::string& arrow_name, bool ignore_case) {
  return [=](const Arguments& arguments) {
    const compute::MatchSubstringOptions options(TextOf(arguments[1]), ignore_case);
    return Compute(arrow_name, {arguments[0]}, &options);
  };
}

Result<Datum> RegexpReplace(const Arguments& arguments) {
  const bool is_global = arguments.size() > 3;
  if (is_global && TextOf(arguments[3]) != "g") Refuse("the only flag is 'g', to replace all.");
  const compute::ReplaceSubstringOptions options(TextOf(arguments[1]), TextOf(arguments[2]),
                                                 is_global ? -1 : 1);
  return Compute("replace_substring_regex", {arguments[0]}, &options);
}

void AddPatterns(FunctionTable& table) {
  table.Add({"like", {kText, kTextOption}, Matching("match_like", false)});
  table.Add({"ilike", {kText, kTextOption}, Matching("match_like", true)});
  table.Add({"regexp_matches", {kText, kTextOption}, Matching("match_substring_regex", false)});
  table.Add({"regexp_replace", {kText, kTextOption, kTextOption}, RegexpReplace});
  table.Add({"regexp_replace", {kText, kTextOption, kTextOption, kTextOption}, RegexpReplace});
  table.AddRowWise("contains", [](Text text, Text part) { return text.find(part) != Text::npos; });
  table.AddRowWise("starts_with", [](Text text, Text part) { return text.starts_with(part); });
  table.AddRowWise("ends_with", [](Text text, Text part) { return text.ends_with(part); });
  table.AddRowWise("strpos", [](Text text, Text part) {
    const size_t at = text.find(part);
    return at == Text::npos ? 0 : CountCharacters(text.substr(0, at)) + 1;
  });
  table.Alias("position", "strpos");
}

void AddJoining(FunctionTable& table) {
  table.Add({"||", {kAsText, kAsText}, [](const Arguments& parts) {
               return Join(parts, Datum(""), compute::JoinOptions::EMIT_NULL);
             }});
  table.Add(
      {"concat",
       {kAsText},
       [](const Arguments& parts) { return Join(parts, Datum(""), compute::JoinOptions::REPLACE); },
       /*is_variadic=*/true});
  table.Add({"string_split", {kText, kTextOption}, [](const Arguments& arguments) {
               const compute::SplitPatternOptions options(TextOf(arguments[1]));
               return Compute("split_pattern", {arguments[0]}, &options);
             }});
}

}  // namespace

void AddText(FunctionTable& table) {
  AddPatterns(table);
  AddJoining(table);
  table.AddArrow("lower", {kText}, "utf8_lower");
  table.AddArrow("upper", {kText}, "utf8_upper");
  table.AddArrow("reverse", {kText}, "utf8_reverse");
  table.AddRowWise("length", [](Text text) { return CountCharacters(text); });
  for (const std::string name : {"trim", "ltrim", "rtrim"}) {
    const auto trim = [=](const Arguments& arguments) {
      const compute::TrimOptions options(arguments.size() > 1 ? TextOf(arguments[1]) : " ");
      return Compute("utf8_" + name, {arguments[0]}, &options);
    };
    table.Add({name, {kText}, trim});
    table.Add({name, {kText, kTextOption}, trim});
  }
  table.Alias("btrim", "trim");
  table.AddRowWise("left", &Left);
  table.AddRowWise("right", &Right);
  table.AddRowWise("substring", &Substring);
  table.AddRowWise("substring",
                   [](Text text, int64_t start) { return Substring(text, start, INT64_MAX); });
  table.Alias("substr", "substring");
  table.AddRowWise("replace", &Replace);
  table.AddRowWise("split_part", &SplitPart);
  table.AddRowWise("lpad", [](Text text, int64_t width, Text fill) {
    return Padding(text, width, fill).append(text.substr(0, BytesOfFirst(text, width)));
  });
  table.AddRowWise("rpad", [](Text text, int64_t width, Text fill) {
    return std::string(text.substr(0, BytesOfFirst(text, width))) + Padding(text, width, fill);
  });
}

}  // namespace featurewell::expr
