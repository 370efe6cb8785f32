#include "model/text_values.h"

#include <charconv>
#include <cstdlib>
#include <optional>
#include <regex>
#include <string_view>

#include <arrow/compute/cast.h>
#include <arrow/util/value_parsing.h>

#include "model/time_column.h"

namespace featurewell {
namespace {

// The types that a value could have, as bits.
constexpr unsigned kInteger = 1U << 0U;
constexpr unsigned kFloat = 1U << 1U;
constexpr unsigned kBool = 1U << 2U;
constexpr unsigned kDate = 1U << 3U;
constexpr unsigned kMicrosecondTime = 1U << 4U;
constexpr unsigned kNanosecondTime = 1U << 5U;
constexpr unsigned kDisplayedNumber = 1U << 6U;
constexpr unsigned kAny = (1U << 7U) - 1;

template <typename Number>
std::optional<Number> ParseNumber(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

/// Also takes "12.0", which is how pandas writes the integers of a column with a null.
template <typename Integer>
std::optional<Integer> ParseWhole(std::string_view text) {
  if (const size_t point = text.find_last_not_of('0'); point < text.size() && text[point] == '.') {
    text = text.substr(0, point);
  }
  return ParseNumber<Integer>(text);
}

std::optional<double> ParseFloat(std::string_view text) {
  double value = 0;
  const bool parsed = arrow::internal::StringToFloat(text.data(), text.size(), '.', &value);
  return parsed ? std::optional(value) : std::nullopt;
}

std::optional<bool> ParseBool(std::string_view text) {
  bool value = false;
  const bool parsed =
      arrow::internal::ParseValue<arrow::BooleanType>(text.data(), text.size(), &value);
  return parsed ? std::optional(value) : std::nullopt;
}

/// "1,234.5", "1 234,5", "(7.75)" and the like.
bool IsDisplayedNumber(std::string_view text) {
  constexpr size_t kLongest = 40;
  static const std::regex pattern(
      R"((\(|-|\xE2\x88\x92)?(\d{1,3}(([,.' ]|\xC2\xA0|\xE2\x80\xAF)\d{3})+|0|[1-9]\d*)([.,]\d+)?[)-]?)");
  return text.size() < kLongest && std::regex_match(text.begin(), text.end(), pattern);
}

unsigned CandidatesFor(std::string_view text, const TimeFormat& iso) {
  constexpr int64_t kLargestExactFloat = 1ULL << 53U;
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  const bool is_padded = digits.size() > 1 && digits[0] == '0' && is_digit(digits[1]);
  if (!digits.empty() && std::ranges::all_of(digits, is_digit)) {
    const auto value = ParseNumber<int64_t>(text);
    if (!value || is_padded) return 0;
    return *value >= -kLargestExactFloat && *value <= kLargestExactFloat
               ? kInteger | kFloat | kDisplayedNumber
               : kInteger;
  }
  if (!is_padded && !text.starts_with('+') && ParseFloat(text)) return kFloat | kDisplayedNumber;
  if (ParseBool(text)) return kBool;
  const std::optional<Nanos> time = iso.Parse(text);
  if (!time) return IsDisplayedNumber(text) ? kDisplayedNumber : 0;
  return (text.size() == std::string_view("2026-01-15").size() ? kDate : 0U) |
         (*time % kNanosPerMicro == 0 ? kMicrosecondTime : 0U) |
         (FitsInt64(*time) ? kNanosecondTime : 0U);
}

template <typename ArrowType, typename Parse>
Result<ArrayPtr> ParseAs(const arrow::Array& strings, const TypePtr& type, const Parse& parse) {
  using Traits = arrow::TypeTraits<ArrowType>;
  return ParseEach<typename Traits::BuilderType>(
      strings, Traits::type_singleton(),
      [&](std::string_view text) -> Result<typename Traits::CType> {
        if (const auto value = parse(text)) return *value;
        return DoesNotFit(Quote(text), *type);
      });
}

}  // namespace

void TextTypeGuess::Observe(const arrow::Array& strings) {
  const TimeFormat iso;
  WithStrings(strings, [&](const auto& texts) {
    for (int64_t row = 0; row < texts.length() && ruled_out_ != kAny; ++row) {
      if (texts.IsNull(row)) continue;
      saw_text_ = true;
      const std::string_view text = Trim(texts.GetView(row));
      if (IsMissingMark(text)) continue;
      saw_value_ = true;
      const unsigned candidates = CandidatesFor(text, iso);
      ruled_out_ |= kAny & ~candidates;
      if (candidates == kDisplayedNumber) displayed_number_ = text;
    }
  });
}

void TextTypeGuess::Merge(const TextTypeGuess& other) {
  ruled_out_ |= other.ruled_out_;
  if (displayed_number_.empty()) displayed_number_ = other.displayed_number_;
  saw_text_ = saw_text_ || other.saw_text_;
  saw_value_ = saw_value_ || other.saw_value_;
}

TypePtr TextTypeGuess::type() const {
  if (!saw_value_) return saw_text_ ? arrow::utf8() : arrow::null();
  const auto fits = [&](unsigned candidate) { return (ruled_out_ & candidate) == 0; };
  if (fits(kInteger)) return arrow::int64();
  if (fits(kFloat)) return arrow::float64();
  if (fits(kBool)) return arrow::boolean();
  if (fits(kDate)) return arrow::date32();
  if (fits(kMicrosecondTime)) return arrow::timestamp(TimeUnit::MICRO, "UTC");
  if (fits(kNanosecondTime)) return arrow::timestamp(TimeUnit::NANO, "UTC");
  return arrow::utf8();
}

std::string TextTypeGuess::DisplayedNumber() const {
  return (ruled_out_ & kDisplayedNumber) == 0 ? displayed_number_ : "";
}

Result<ArrayPtr> ParseText(const ArrayPtr& strings, const TypePtr& type) {
  const arrow::Type::type id = type->id();
  if (id == arrow::Type::UINT64) {
    return ParseAs<arrow::UInt64Type>(*strings, type, ParseWhole<uint64_t>);
  }
  if (arrow::is_integer(id)) return ParseAs<arrow::Int64Type>(*strings, type, ParseWhole<int64_t>);
  if (arrow::is_floating(id)) return ParseAs<arrow::DoubleType>(*strings, type, ParseFloat);
  if (id == arrow::Type::BOOL) return ParseAs<arrow::BooleanType>(*strings, type, ParseBool);
  if (id == arrow::Type::TIMESTAMP) {
    return TimeFormat().Read(strings, static_cast<const arrow::TimestampType&>(*type).unit());
  }
  if (id == arrow::Type::DATE32) return TimeFormat().Read(strings, TimeUnit::SECOND);
  return strings;
}

Status DoesNotFit(std::string_view shown, const arrow::DataType& type) {
  return Error(ErrorKind::kData, "the value ", shown, " does not fit the type ", type,
               ". Correct the value, or declare a type that holds it and apply the view again.");
}

}  // namespace featurewell
