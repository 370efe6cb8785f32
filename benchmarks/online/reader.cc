// Prints the median seconds that 1,000 random candidates take from the SDK, and from a hash map for
// each view that holds the same rows as plain structs.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>
#include <featurewell/abi.h>
#include <featurewell/featurewell.h>

namespace {

constexpr size_t kCandidates = 1000;
constexpr size_t kViews = 3;

/// The features of the widest view, with its text in place.
struct Row {
  std::array<float, 3> floats;
  std::array<char, 12> text;
  std::array<int64_t, 2> integers;
  double real;
};

double Seconds(const auto& work) {
  const auto began = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
}

/// Each request has new keys, so that neither side finds them all in the processor's cache.
double MedianSeconds(int64_t keys, const auto& read) {
  std::mt19937_64 random(static_cast<uint64_t>(keys));
  std::vector<int64_t> ids(kCandidates);
  std::vector<double> seconds(4000);
  for (double& taken : seconds) {
    std::ranges::generate(
        ids, [&] { return static_cast<int64_t>(random() % static_cast<uint64_t>(keys)); });
    taken = Seconds([&] { read(ids); });
  }
  std::ranges::sort(seconds);
  return seconds[seconds.size() / 2];
}

double FromSdk(const char* repository, int64_t keys) {
  const featurewell::Reader reader = featurewell::Repository(repository).MakeReader("ranker");
  return MedianSeconds(keys, [&](const std::vector<int64_t>& ids) {
    ArrowArray batch;
    reader.Read(featurewell::Request().Add("item_id", ids)).Export(&batch, nullptr);
    const bool is_whole = batch.n_children == 21 && batch.children[20]->null_count == 0;
    batch.release(&batch);
    if (!is_whole) throw featurewell::Failure("Some features are missing.");
  });
}

double FromHashMaps(int64_t keys) {
  std::array<absl::flat_hash_map<int64_t, Row>, kViews> views;
  for (auto& view : views) {
    for (int64_t key = 0; key < keys; ++key) view[key].integers[0] = key;
  }
  std::vector<Row> rows(kViews * kCandidates);
  return MedianSeconds(keys, [&](const std::vector<int64_t>& ids) {
    auto out = rows.begin();
    for (const auto& view : views) {
      for (const int64_t id : ids) *out++ = view.find(id)->second;
    }
    if (rows.back().integers[0] != ids.back()) throw featurewell::Failure("A row is wrong.");
  });
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 3) return 2;
  const int64_t keys = std::stoll(arguments[2]);
  std::cout << FromSdk(arguments[1], keys) << ' ' << FromHashMaps(keys) << '\n';
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
