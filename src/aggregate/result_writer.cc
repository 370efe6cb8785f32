#include "aggregate/result_writer.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/array_builders.h"

namespace featurewell {

ResultWriter::ResultWriter(size_t rows, bool is_list)
    : is_list_(is_list), is_valid_(is_list ? 0 : rows), words_(is_valid_.size()) {}

Result<ArrayPtr> ResultWriter::Finish(const Cells& cells) && {
  if (std::max(words_.size(), bytes_.size()) > std::numeric_limits<int32_t>::max()) {
    Fail("one key's results take over 2 GB. Lower k, or memory_limit.");
  }
  if (!failure_.empty()) return Error(ErrorKind::kData, failure_);
  const auto data = arrow::ArrayData::Make(arrow::int64(), std::ssize(words_), {nullptr, nullptr});
  if (!is_list_)
    data->buffers[0] =
        PackBits({reinterpret_cast<const uint8_t*>(is_valid_.data()), is_valid_.size()});
  data->null_count = is_list_ ? 0 : arrow::kUnknownNullCount;
  if (cells.kind() == Cells::Kind::kBytes) {
    std::vector<int32_t> offsets(words_.size() + 1);
    std::ranges::transform(words_, offsets.begin() + 1,
                           [](int64_t end) { return static_cast<int32_t>(end); });
    data->type = arrow::binary();
    data->buffers[1] = arrow::Buffer::FromVector(std::move(offsets));
    data->buffers.push_back(arrow::Buffer::FromString(std::move(bytes_)));
  } else {
    data->buffers[1] = arrow::Buffer::FromVector(std::move(words_));
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr values, cells.Decode(arrow::MakeArray(data)));
  if (!is_list_) return values;
  const int64_t rows = std::ssize(list_ends_) - 1;
  return std::make_shared<arrow::ListArray>(
      arrow::list(values->type()), rows, arrow::Buffer::FromVector(std::move(list_ends_)), values);
}

}  // namespace featurewell
