#include "model/time_column.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include <arrow/compute/cast.h>
#include <arrow/util/value_parsing.h>

namespace featurewell {
namespace {

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kFractionPattern = ".%f";

bool IsTimeOrDate(arrow::Type::type id) {
  return id == arrow::Type::TIMESTAMP || id == arrow::Type::DATE32 || id == arrow::Type::DATE64;
}

TimeUnit UnitOfTimeOrDate(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DATE32) return TimeUnit::SECOND;
  if (type.id() == arrow::Type::DATE64) return TimeUnit::MILLI;
  return static_cast<const arrow::TimestampType&>(type).unit();
}

/// The digits after the last decimal point of `text`.
std::string_view FractionOf(std::string_view text) {
  const size_t point = text.rfind('.');
  if (point == std::string_view::npos) return {};
  text.remove_prefix(point + 1);
  return text.substr(0, text.find_first_not_of(kDigits));
}

/// `0.digits` of `whole` nanoseconds, rounded so that no time looks earlier than it was.
int64_t FractionNanos(std::string_view digits, int64_t whole, bool is_negative = false) {
  int64_t nanos = 0;
  for (; !digits.empty() && whole > 1; digits.remove_prefix(1)) {
    whole /= 10;
    nanos += (digits.front() - '0') * whole;
  }
  if (is_negative) return -nanos;
  return nanos + (digits.find_first_not_of('0') == std::string_view::npos ? 0 : 1);
}

std::optional<Nanos> ParseEpoch(std::string_view text, TimeUnit unit) {
  const std::string_view fraction = FractionOf(text);
  if (!fraction.empty() && fraction.end() == text.end()) text.remove_suffix(fraction.size() + 1);
  int64_t ticks = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), ticks);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return ToNanos(ticks, unit) + FractionNanos(fraction, NanosPerTick(unit), text.front() == '-');
}

/// Arrow's parsers take whole seconds here, so that the fraction has no limit of range or length.
template <typename ParseSeconds>
std::optional<Nanos> ParseWithFraction(std::string_view text, const ParseSeconds& parse_seconds) {
  const std::string_view fraction = FractionOf(text);
  std::array<char, 64> rest;
  if (!fraction.empty()) {
    if (text.size() > rest.size()) return std::nullopt;
    char* end = std::copy(text.begin(), fraction.begin() - 1, rest.data());
    text = {rest.data(), std::copy(fraction.end(), text.end(), end)};
  }
  int64_t seconds = 0;
  if (!parse_seconds(text, seconds)) return std::nullopt;
  return ToNanos(seconds, TimeUnit::SECOND) + FractionNanos(fraction, kNanosPerSecond);
}

std::optional<Nanos> ParseIso(std::string_view text) {
  constexpr std::string_view kZoneName = " UTC";
  constexpr size_t kPointPosition = std::string_view("2026-01-15 08:30:00").size();
  if (text.ends_with(kZoneName)) text.remove_suffix(kZoneName.size());
  if (const size_t point = text.find('.'); point != kPointPosition && point < text.size()) {
    return std::nullopt;
  }
  return ParseWithFraction(text, [](std::string_view whole, int64_t& seconds) {
    return arrow::internal::ParseTimestampISO8601(whole.data(), whole.size(), TimeUnit::SECOND,
                                                  &seconds);
  });
}

std::optional<Nanos> ParsePattern(std::string_view text, std::string pattern) {
  const auto parse_seconds = [&](std::string_view whole, int64_t& seconds) {
    return arrow::internal::ParseTimestampStrptime(
        whole.data(), whole.size(), pattern.c_str(), /*ignore_time_in_day=*/false,
        /*allow_trailing_chars=*/false, TimeUnit::SECOND, &seconds);
  };
  if (const size_t at = pattern.find(kFractionPattern); at != std::string::npos) {
    pattern.erase(at, kFractionPattern.size());
    return ParseWithFraction(text, parse_seconds);
  }
  int64_t seconds = 0;
  if (!parse_seconds(text, seconds)) return std::nullopt;
  return ToNanos(seconds, TimeUnit::SECOND);
}

/// Floats as the shortest decimals that read back as them: 1700000000.123 means those digits, not
/// the binary fraction just below. NaN is how pandas marks a missing number.
Result<ArrayPtr> FloatsAsText(const arrow::Array& floats) {
  ARROW_ASSIGN_OR_RAISE(auto doubles, arrow::compute::Cast(floats, arrow::float64()));
  arrow::StringBuilder builder;
  std::array<char, 400> digits{};
  for (const std::optional<double> value : static_cast<const arrow::DoubleArray&>(*doubles)) {
    char* end = digits.data();
    if (value && !std::isnan(*value)) {
      end = std::to_chars(end, end + digits.size(), *value, std::chars_format::fixed).ptr;
    }
    ARROW_RETURN_NOT_OK(builder.Append(std::string_view(digits.data(), end)));
  }
  return builder.Finish();
}

Status OutOfRange(std::string_view shown, TimeUnit unit) {
  return Error(ErrorKind::kData, shown, " cannot be held exactly as a timestamp in ", unit,
               ", the unit that this column needs. Check timestamp_format, or store the column "
               "in one unit in every file.");
}

/// Integer `ticks` that are each `nanos_per_tick` long, as timestamps of `unit`.
Result<ArrayPtr> Rescale(const ArrayPtr& ticks, int64_t nanos_per_tick, TimeUnit unit) {
  ARROW_ASSIGN_OR_RAISE(auto words, arrow::compute::Cast(*ticks, arrow::int64()));
  const TypePtr type = arrow::timestamp(unit, "UTC");
  if (nanos_per_tick == NanosPerTick(unit)) return words->View(type);
  const int64_t factor = nanos_per_tick / NanosPerTick(unit);
  arrow::TimestampBuilder builder(type, arrow::default_memory_pool());
  ARROW_RETURN_NOT_OK(builder.Reserve(ticks->length()));
  for (const std::optional<int64_t> tick : static_cast<const arrow::Int64Array&>(*words)) {
    int64_t scaled = 0;
    if (!tick) {
      builder.UnsafeAppendNull();
    } else if (factor == 0 || __builtin_mul_overflow(*tick, factor, &scaled)) {
      return OutOfRange(FormatInstant(Nanos{*tick} * nanos_per_tick), unit);
    } else {
      builder.UnsafeAppend(scaled);
    }
  }
  return builder.Finish();
}

}  // namespace

TimeFormat::TimeFormat(std::string spelling) : spelling_(std::move(spelling)) {
  if (spelling_ == "s") epoch_unit_ = TimeUnit::SECOND;
  if (spelling_ == "ms") epoch_unit_ = TimeUnit::MILLI;
  if (spelling_ == "us") epoch_unit_ = TimeUnit::MICRO;
  if (spelling_ == "ns") epoch_unit_ = TimeUnit::NANO;
}

Status TimeFormat::Validate() const {
  // strptime accepts a zone's name and ignores it, which would shift every time in silence.
  if (spelling_.find("%Z") != std::string::npos) {
    return Error(ErrorKind::kDefinition, "timestamp_format cannot read zone names (%Z). ",
                 "Use %z for an offset, or spell out the text 'UTC'.");
  }
  if (spelling_.empty() || epoch_unit_ || spelling_.find('%') != std::string::npos) {
    return Status::OK();
  }
  return Error(ErrorKind::kDefinition, "timestamp_format is ", Quote(spelling_),
               ". Use 's', 'ms', 'us', 'ns' or a strptime pattern such as '%Y%m%d'.");
}

std::string TimeFormat::Cure() const {
  if (!spelling_.empty()) {
    return Concat("It must have the timestamp_format ", Quote(spelling_), ".");
  }
  return "Set timestamp_format to 's', 'ms', 'us' or 'ns' for numbers since 1970, or to a "
         "strptime pattern such as '%Y%m%d'.";
}

Result<std::optional<TimeUnit>> TimeFormat::UnitFor(const TypePtr& type) const {
  using Unit = std::optional<TimeUnit>;
  const TypePtr plain = PlainType(type);
  const arrow::Type::type id = plain->id();
  if (IsTimeOrDate(id)) return Unit(UnitOfTimeOrDate(*plain));
  if (id == arrow::Type::NA) return Unit(TimeUnit::SECOND);
  if (!arrow::is_string(id) && !arrow::is_numeric(id)) {
    return Error(ErrorKind::kSchema, "it holds ", *plain,
                 ", not times. Name a column of timestamps, dates, text or numbers.");
  }
  if (epoch_unit_) return arrow::is_integer(id) ? epoch_unit_ : Unit(TimeUnit::NANO);
  if (spelling_.empty() && arrow::is_numeric(id)) {
    return Error(ErrorKind::kSchema, "it holds numbers (", *plain, "), not times. ", Cure());
  }
  const bool has_fraction =
      spelling_.empty() || spelling_.find(kFractionPattern) != std::string::npos;
  return has_fraction ? Unit() : Unit(TimeUnit::SECOND);
}

bool TimeFormat::KeepsOrder(const TypePtr& type) const {
  return IsTimeOrDate(type->id()) || (epoch_unit_ && arrow::is_integer(type->id()));
}

std::optional<Nanos> TimeFormat::Parse(std::string_view text) const {
  if (epoch_unit_) return ParseEpoch(text, *epoch_unit_);
  return spelling_.empty() ? ParseIso(text) : ParsePattern(text, spelling_);
}

Result<ArrayPtr> TimeFormat::Read(const ArrayPtr& array, TimeUnit unit) const {
  if (array->type_id() == arrow::Type::TIMESTAMP && UnitOfTimeOrDate(*array->type()) == unit) {
    return array;
  }
  return ConvertValues(array, [&](const ArrayPtr& plain) { return ReadPlain(plain, unit); });
}

Result<ArrayPtr> TimeFormat::ReadPlain(const ArrayPtr& array, TimeUnit unit) const {
  const arrow::Type::type id = array->type_id();
  ARROW_RETURN_NOT_OK(UnitFor(array->type()));
  if (id == arrow::Type::NA) {
    return arrow::MakeArrayOfNull(arrow::timestamp(unit, "UTC"), array->length());
  }
  if (id == arrow::Type::DATE32) {
    ARROW_ASSIGN_OR_RAISE(auto days, array->View(arrow::int32()));
    return Rescale(days, kSecondsPerDay * kNanosPerSecond, unit);
  }
  if (IsTimeOrDate(id)) return Rescale(array, NanosPerTick(UnitOfTimeOrDate(*array->type())), unit);
  if (arrow::is_string(id)) return ReadText(*array, unit);
  if (arrow::is_integer(id) && epoch_unit_) return Rescale(array, NanosPerTick(*epoch_unit_), unit);
  ARROW_ASSIGN_OR_RAISE(auto text, arrow::is_integer(id)
                                       ? arrow::compute::Cast(*array, arrow::utf8())
                                       : FloatsAsText(*array));
  return ReadText(*text, unit);
}

Result<ArrayPtr> TimeFormat::ReadText(const arrow::Array& strings, TimeUnit unit) const {
  const int64_t nanos_per_tick = NanosPerTick(unit);
  // Neighbours often repeat a time, and strptime is slow.
  std::string_view previous_text;
  int64_t previous_tick = 0;
  return ParseEach<arrow::TimestampBuilder>(
      strings, arrow::timestamp(unit, "UTC"), [&](std::string_view text) -> Result<int64_t> {
        if (text == previous_text) return previous_tick;
        const std::optional<Nanos> time = Parse(text);
        if (!time) return Error(ErrorKind::kData, Quote(text), " is not a time. ", Cure());
        const Nanos tick = *time / nanos_per_tick;
        if (tick * nanos_per_tick != *time || !FitsInt64(tick)) {
          return OutOfRange(Quote(text), unit);
        }
        previous_text = text;
        return previous_tick = static_cast<int64_t>(tick);
      });
}

Result<bool> HasNanoseconds(const ArrayPtr& array) {
  if (array->type_id() == arrow::Type::DICTIONARY) {
    return HasNanoseconds(static_cast<const arrow::DictionaryArray&>(*array).dictionary());
  }
  ARROW_ASSIGN_OR_RAISE(auto plain, Decode(array));
  if (plain->type_id() == arrow::Type::TIMESTAMP) {
    return UnitOfTimeOrDate(*plain->type()) == TimeUnit::NANO;
  }
  if (!IsText(plain->type())) return false;
  constexpr size_t kMicrosecondDigits = 6;
  return WithStrings(*plain, [](const auto& texts) {
    return std::any_of(texts.begin(), texts.end(), [](std::optional<std::string_view> text) {
      return FractionOf(text.value_or("")).find_first_not_of('0', kMicrosecondDigits) !=
             std::string_view::npos;
    });
  });
}

}  // namespace featurewell
