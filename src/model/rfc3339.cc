#include "model/rfc3339.h"

#include <algorithm>
#include <array>
#include <chrono>

namespace featurewell {

void AppendRfc3339(std::string& out, int64_t seconds, int32_t nanos) {
  namespace chrono = std::chrono;
  constexpr int64_t kFirst = -62'135'596'800;
  constexpr int64_t kLast = 253'402'300'799;
  seconds = std::clamp(seconds, kFirst, kLast);
  const int64_t days = FloorDivide(seconds, kSecondsPerDay);
  const auto of_day = static_cast<uint32_t>(seconds - (days * kSecondsPerDay));
  const chrono::year_month_day date{chrono::sys_days(chrono::days(days))};

  auto text = std::to_array("0000-00-00T00:00:00.000000000Z");
  const auto put = [&](size_t first, size_t digits, uint32_t number) {
    for (; digits > 0; number /= 10) {
      text[first + --digits] = static_cast<char>('0' + (number % 10));
    }
  };
  put(0, 4, static_cast<uint32_t>(int{date.year()}));
  put(5, 2, unsigned{date.month()});
  put(8, 2, unsigned{date.day()});
  put(11, 2, of_day / 3600);
  put(14, 2, of_day / 60 % 60);
  put(17, 2, of_day % 60);
  size_t length = 19;
  for (auto rest = static_cast<uint32_t>(nanos); rest != 0; rest = rest % 1'000'000 * 1000) {
    length = std::max<size_t>(length, 20) + 3;
    put(length - 3, 3, rest / 1'000'000);
  }
  text[length] = 'Z';
  out.append(text.data(), length + 1);
}

}  // namespace featurewell
