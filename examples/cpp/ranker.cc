// Scores candidates with features from a service, as a ranking server would.
//
//   ranker REPOSITORY SERVICE ENTITY [hot | published | source]
//
// Each line of input is the integer ids of some candidates. Each line of output has their scores,
// here the sum of their float64 features, and then how the reader's cache has done so far.

#include <cstdint>
#include <iostream>
#include <iterator>
#include <map>
#include <span>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include <featurewell/abi.h>
#include <featurewell/featurewell.h>

namespace {

using featurewell::Preload;

/// A program that has Arrow would call arrow::ImportRecordBatch here instead.
std::vector<double> Score(const featurewell::Answer& answer) {
  ArrowArray batch;
  ArrowSchema schema;
  answer.Export(&batch, &schema);
  std::vector<double> scores(static_cast<size_t>(batch.length));
  for (size_t c = 0; c < answer.names().size(); ++c) {
    if (std::string_view(schema.children[c]->format) != "g") continue;
    const ArrowArray& column = *batch.children[c];
    const double* values = static_cast<const double*>(column.buffers[1]) + column.offset;
    const std::vector<featurewell::FieldStatus> statuses = answer.Statuses(c);
    for (size_t row = 0; row < scores.size(); ++row) {
      if (statuses[row] == featurewell::FieldStatus::kPresent) scores[row] += values[row];
    }
  }
  batch.release(&batch);
  schema.release(&schema);
  return scores;
}

void Serve(std::span<char*> arguments) {
  const std::map<std::string_view, Preload> preloads{
      {"hot", Preload::kHotIds}, {"published", Preload::kPublished}, {"source", Preload::kSource}};
  featurewell::ReaderOptions options{.entity = arguments[3]};
  if (arguments.size() > 4) options.preload = preloads.at(arguments[4]);
  const featurewell::Reader reader =
      featurewell::Repository(arguments[1]).MakeReader(arguments[2], options);

  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    const std::vector<int64_t> candidates(std::istream_iterator<int64_t>{words}, {});
    for (const double score :
         Score(reader.Read(featurewell::Request().Add(options.entity, candidates)))) {
      std::cout << score << ' ';
    }
    const featurewell::ReaderStats stats = reader.stats();
    std::cout << "| hits " << stats.cache_hits << " misses " << stats.cache_misses << " loads "
              << stats.loads << '\n'
              << std::flush;
  }
}

}  // namespace

int main(int count, char** arguments) try {
  if (count < 4) {
    std::cerr << "Usage: ranker REPOSITORY SERVICE ENTITY [hot | published | source]\n";
    return 2;
  }
  Serve({arguments, static_cast<size_t>(count)});
  return 0;
} catch (const std::exception& failure) {
  std::cerr << failure.what() << '\n';
  return 1;
}
