#include "model/time_column.h"

#include <gtest/gtest.h>

namespace featurewell {
namespace {

std::string Shown(const std::string& format, std::string_view text) {
  const std::optional<Nanos> time = TimeFormat(format).Parse(text);
  return time ? FormatInstant(*time) : "no time";
}

TEST(TimeFormat, ReadsIsoTimesOfAnyYearAndZone) {
  EXPECT_EQ(Shown("", "2026-01-15"), "2026-01-15 00:00:00");
  EXPECT_EQ(Shown("", "2026-01-15T00:30:00.25+05:45"), "2026-01-14 18:45:00.25");
  EXPECT_EQ(Shown("", "9999-12-31 23:59:59.999999999"), "9999-12-31 23:59:59.999999999");
  EXPECT_EQ(Shown("", "1969-12-31 23:59:59.5 UTC"), "1969-12-31 23:59:59.5");
}

TEST(TimeFormat, NeverMakesATimeLookEarlier) {
  EXPECT_EQ(Shown("", "2026-01-15 00:00:00.0000000001"), "2026-01-15 00:00:00.000000001");
  EXPECT_EQ(Shown("ns", "0.1"), "1970-01-01 00:00:00.000000001");
  EXPECT_EQ(Shown("ns", "-0.1"), "1970-01-01 00:00:00");
}

TEST(TimeFormat, ReadsNumbersSinceTheEpochExactly) {
  EXPECT_EQ(Shown("s", "1700000000.123456789"), "2023-11-14 22:13:20.123456789");
  EXPECT_EQ(Shown("ms", "-1.5"), "1969-12-31 23:59:59.9985");
}

TEST(TimeFormat, RefusesWhatIsNotATime) {
  EXPECT_EQ(Shown("", "2026-02-30"), "no time");
  EXPECT_EQ(Shown("", "2026-01-15.5"), "no time");
  EXPECT_EQ(Shown("", "20260115"), "no time");
  EXPECT_EQ(Shown("s", "17e8"), "no time");
  EXPECT_EQ(Shown("%Y%m%d", "20260115x"), "no time");
}

}  // namespace
}  // namespace featurewell
