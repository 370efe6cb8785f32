#include "expr/mistake.h"

#include <algorithm>

#include "expr/utf8.h"

namespace featurewell::expr {

Status Mistake::In(std::string_view text, ErrorKind kind) const {
  constexpr int64_t kContext = 45;
  std::string_view before = text.substr(0, position_);
  std::string_view after = text.substr(before.size());
  const int64_t character = CountCharacters(before) + 1;
  before.remove_prefix(before.rfind('\n') + 1);
  before.remove_prefix(BytesOfFirst(before, CountCharacters(before) - kContext));
  after = after.substr(0, std::min(after.find('\n'), BytesOfFirst(after, kContext)));
  return Error(kind, what(), " At character ", character, ":\n  ", before, after, "\n  ",
               std::string(static_cast<size_t>(CountCharacters(before)), ' '), "^");
}

}  // namespace featurewell::expr
