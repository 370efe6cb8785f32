#include "stream/input.h"

#include <algorithm>

#include "runtime/hash.h"

namespace featurewell::stream {

std::string_view Messages::Keep(std::string_view bytes) {
  constexpr size_t kBlockBytes = size_t{96} * 1024;
  if (bytes.empty()) return {};
  if (blocks_.empty() || blocks_.back().size() + bytes.size() > blocks_.back().capacity()) {
    blocks_.emplace_back().reserve(std::max(kBlockBytes, bytes.size()));
  }
  bytes_ += bytes.size();
  const std::string_view block = blocks_.back().append(bytes);
  return block.substr(block.size() - bytes.size());
}

void Messages::Add(Message message) {
  for (std::string_view* bytes : {&message.key, &message.value, &message.letter}) {
    *bytes = Keep(*bytes);
  }
  all.push_back(message);
}

uint32_t Messages::IndexOf(const std::string& partition) {
  const auto index = std::ranges::find(partitions, partition) - partitions.begin();
  if (index == std::ssize(partitions)) partitions.push_back(partition);
  return static_cast<uint32_t>(index);
}

void Messages::Clear() {
  all.clear();
  blocks_.clear();
  bytes_ = 0;
}

uint64_t PrintOf(std::string_view value) { return HashBytes(value) | 1U; }

}  // namespace featurewell::stream
