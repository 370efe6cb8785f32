#include <cmath>
#include <map>

#include <arrow/compute/api_scalar.h>

#include "expr/function.h"
#include "expr/value_types.h"
#include "model/time.h"

namespace featurewell::expr {
namespace {

namespace compute = arrow::compute;
using arrow::Datum;
using compute::CalendarUnit;
using enum Parameter;

TimeUnit UnitOf(const Datum& values) {
  const arrow::DataType& type = *values.type();
  return type.id() == arrow::Type::DURATION ? static_cast<const arrow::DurationType&>(type).unit()
                                            : static_cast<const arrow::TimestampType&>(type).unit();
}

Result<Datum> ViewAs(const Result<Datum>& values, const TypePtr& type) {
  ARROW_RETURN_NOT_OK(values);
  return values->make_array()->View(type);
}

/// The same ticks in another zone. With none, Arrow need not look each one up in a zone's rules.
Result<Datum> InZone(const Datum& times, int64_t rows, const std::string& zone = "") {
  return ViewAs(Broadcast(times, rows), arrow::timestamp(UnitOf(times), zone));
}

Kernel Part(const std::string& arrow_name,
            const std::shared_ptr<compute::FunctionOptions>& options = nullptr) {
  return [=](const Arguments& arguments) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(const Datum times, InZone(arguments[0], RowsOf(arguments)));
    return Compute(arrow_name, {times}, options.get());
  };
}

Result<Datum> Seconds(const Arguments& arguments) {
  const double ticks_per_second = 1e9 / static_cast<double>(NanosPerTick(UnitOf(arguments[0])));
  return MapRows([=](int64_t ticks) { return static_cast<double>(ticks) / ticks_per_second; },
                 arguments);
}

CalendarUnit UnitNamed(const Datum& option) {
  static const std::map<std::string, CalendarUnit> units{
      {"second", CalendarUnit::SECOND},   {"minute", CalendarUnit::MINUTE},
      {"hour", CalendarUnit::HOUR},       {"day", CalendarUnit::DAY},
      {"week", CalendarUnit::WEEK},       {"month", CalendarUnit::MONTH},
      {"quarter", CalendarUnit::QUARTER}, {"year", CalendarUnit::YEAR}};
  const auto found = units.find(Lowered(TextOf(option)));
  if (found == units.end()) {
    Refuse(Quote(TextOf(option)),
           " is not a unit. Use second, minute, hour, day, week, month, quarter or year.");
  }
  return found->second;
}

Result<Datum> Truncate(const Arguments& arguments) {
  const compute::RoundTemporalOptions options(1, UnitNamed(arguments[0]));
  ARROW_ASSIGN_OR_RAISE(const Datum times, InZone(arguments[1], RowsOf(arguments)));
  return ViewAs(Compute("floor_temporal", {times}, &options), arguments[1].type());
}

/// AT TIME ZONE: an instant becomes the zone's wall clock, and a wall clock becomes an instant.
Result<Datum> AtTimeZone(const Arguments& arguments) {
  const std::string zone = TextOf(arguments[0]);
  const Datum& times = arguments[1];
  if (zone.empty()) Refuse("the time zone is empty. Name one, such as 'Europe/London'.");
  if (static_cast<const arrow::TimestampType&>(*times.type()).timezone().empty()) {
    // An hour that comes twice is its later one, and one that is skipped ends at once.
    const compute::AssumeTimezoneOptions options(
        zone, compute::AssumeTimezoneOptions::AMBIGUOUS_LATEST,
        compute::AssumeTimezoneOptions::NONEXISTENT_LATEST);
    return ViewAs(Compute("assume_timezone", {times}, &options),
                  arrow::timestamp(UnitOf(times), "UTC"));
  }
  ARROW_ASSIGN_OR_RAISE(const Datum zoned, InZone(times, RowsOf(arguments), zone));
  return Compute("local_timestamp", {zoned});
}

int64_t Micros(double micros) {
  if (!(std::abs(micros) < 0x1p63)) Refuse("the time is out of range. Check its unit.");
  return static_cast<int64_t>(std::nearbyint(micros));
}

Kernel AddingDays(int64_t sign) {
  return [=](const Arguments& arguments) {
    const auto add = [=](int32_t date, int64_t days) {
      const Nanos sum = date + (Nanos{days} * sign);
      if (sum != static_cast<int32_t>(sum)) Refuse("the date is out of range. Check the days.");
      return static_cast<int32_t>(sum);
    };
    return ViewAs(MapRows(add, arguments), arrow::date32());
  };
}

Result<Datum> Scale(const Arguments& arguments) {
  const auto scale = [](int64_t ticks, double by) {
    return Micros(static_cast<double>(ticks) * by);
  };
  return ViewAs(MapRows(scale, arguments), arguments[0].type());
}

void AddArithmetic(FunctionTable& table) {
  table.Add({"+", {kDate, kInteger}, AddingDays(1)});
  table.Add({"-", {kDate, kInteger}, AddingDays(-1)});
  table.Add({"-", {kDate, kDate}, [](const Arguments& dates) {
               return Compute("days_between", {dates[1], dates[0]});
             }});
  table.AddArrow("-", {kSameTime, kSameTime}, "subtract_checked");
  for (const Parameter left : {kSameTime, kInterval}) {
    table.AddArrow("+", {left, kInterval}, "add_checked");
    table.AddArrow("-", {left, kInterval}, "subtract_checked");
  }
  table.AddArrow("+", {kInterval, kSameTime}, "add_checked");
  table.AddArrow("-", {kInterval}, "negate_checked");
  table.Add({"*", {kInterval, kFloat}, Scale});
  table.Add({"*", {kFloat, kInterval}, [](const Arguments& arguments) {
               return Scale({arguments[1], arguments[0]});
             }});
}

}  // namespace

void AddTime(FunctionTable& table) {
  AddArithmetic(table);
  for (const char* name : {"year", "quarter", "month", "day", "hour", "minute", "second"}) {
    table.Add({name, {kSameTime}, Part(name)});
  }
  using Weekdays = compute::DayOfWeekOptions;
  table.Add({"week", {kSameTime}, Part("iso_week")});
  table.Add({"doy", {kSameTime}, Part("day_of_year")});
  table.Add({"dow", {kSameTime}, Part("day_of_week", std::make_shared<Weekdays>(true, 7))});
  table.Add({"isodow", {kSameTime}, Part("day_of_week", std::make_shared<Weekdays>(false, 1))});
  table.Add({"epoch", {kSameTime}, Seconds});
  table.Add({"epoch", {kInterval}, Seconds});
  table.Add({.name = "date_trunc",
             .parameters = {kTextOption, kSameTime},
             .kernel = Truncate,
             .sample_option = "day"});
  table.Add({"timezone", {kTextOption, kSameTime}, AtTimeZone});
  table.Add({"to_timestamp", {kFloat}, [](const Arguments& seconds) {
               return ViewAs(MapRows([](double x) { return Micros(x * 1e6); }, seconds),
                             arrow::timestamp(TimeUnit::MICRO, "UTC"));
             }});
}

}  // namespace featurewell::expr
