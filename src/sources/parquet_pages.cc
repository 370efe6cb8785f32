#include "sources/parquet_pages.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include <arrow/array/concatenate.h>
#include <arrow/buffer_builder.h>
#include <parquet/column_reader.h>

#include "runtime/array_builders.h"
#include "sources/column_streams.h"
#include "sources/parquet_values.h"

namespace featurewell {
namespace {

/// The data pages of one column chunk, each split into its levels and its values.
/// A slot is one entry of the levels: a value, a null or, in a list, an empty or null list.
class Pages {
 public:
  Pages(parquet::RowGroupReader& row_group, int column, std::unique_ptr<ValuePicker> picker,
        Lifetime lifetime)
      : reader_(row_group.GetColumnPageReader(column)),
        picker_(std::move(picker)),
        lifetime_(lifetime),
        max_definition_(row_group.metadata()->schema()->Column(column)->max_definition_level()),
        max_repetition_(row_group.metadata()->schema()->Column(column)->max_repetition_level()),
        most_slots_(row_group.metadata()->ColumnChunk(column)->num_values()) {}

  parquet::PageReader& reader() { return *reader_; }
  int slots() const { return slots_; }
  std::span<const int16_t> repetitions() const { return repetitions_; }
  int16_t DefinitionOf(size_t slot) const {
    return values_.count == slots_ ? max_definition_ : definitions_[slot];
  }
  bool is_dense() const { return values_.count == slots_; }

  /// Moves to the next data page; false at the end.
  bool Next() {
    while ((page_ = reader_->NextPage())) {
      if (page_->type() == parquet::PageType::DICTIONARY_PAGE) {
        picker_->SetDictionary(static_cast<const parquet::DictionaryPage&>(*page_));
      } else if (page_->type() != parquet::PageType::INDEX_PAGE) {
        Split(static_cast<const parquet::DataPage&>(*page_));
        if (slots_ > 0) return true;
      }
    }
    return false;
  }

  /// The values at the slots `chosen[i] - base`, or at every slot.
  ArrayPtr Pick(Rows chosen, uint32_t base) {
    ValuePicks picks{.length = chosen ? chosen->size() : static_cast<size_t>(slots_),
                     .indices = chosen ? chosen->data() : nullptr,
                     .base = base,
                     .lifetime = lifetime_};
    if (values_.count == 0) {
      return std::make_shared<arrow::NullArray>(static_cast<int64_t>(picks.length));
    }
    if (!is_dense()) PassOverNulls(picks);
    return picker_->Pick(values_, picks);
  }

 private:
  void Split(const parquet::DataPage& page) {
    const bool had_nulls = !is_dense();
    slots_ = page.num_values();
    RequireIntact(slots_ >= 0 && slots_ <= most_slots_);
    values_ = {page.encoding(), {page.data(), static_cast<size_t>(page.size())}, slots_};
    if (max_repetition_ > 0) {
      values_.bytes = values_.bytes.subspan(StartLevels(page, /*repetition=*/true));
      DecodeLevels(repetitions_);
    }
    if (max_definition_ > 0) {
      const size_t size = StartLevels(page, /*repetition=*/false);
      // Counting goes run by run, so a page without nulls costs next to nothing. After a page with
      // nulls, the next will have some too.
      if (had_nulls || levels_.CountUpTo(max_definition_, slots_).matching_count != slots_) {
        StartLevels(page, /*repetition=*/false);
        DecodeLevels(definitions_);
        MarkDefined();
      }
      values_.bytes = values_.bytes.subspan(size);
    }
    if (page.type() == parquet::PageType::DATA_PAGE_V2) {
      // Some writers store levels even where the schema needs none.
      const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
      const int64_t size =
          int64_t{v2.repetition_levels_byte_length()} + v2.definition_levels_byte_length();
      RequireIntact(size >= 0 && size <= page.size());
      values_.bytes = {page.data() + size, page.data() + page.size()};
    }
  }

  /// Points the level decoder at the levels that start the unread bytes, and returns their size.
  size_t StartLevels(const parquet::DataPage& page, bool repetition) {
    const int16_t max_level = repetition ? max_repetition_ : max_definition_;
    const auto available = static_cast<int32_t>(values_.bytes.size());
    if (page.type() == parquet::PageType::DATA_PAGE) {
      const auto& v1 = static_cast<const parquet::DataPageV1&>(page);
      const auto encoding =
          repetition ? v1.repetition_level_encoding() : v1.definition_level_encoding();
      return static_cast<size_t>(
          levels_.SetData(encoding, max_level, slots_, values_.bytes.data(), available));
    }
    const auto& v2 = static_cast<const parquet::DataPageV2&>(page);
    const int32_t start = repetition ? 0 : v2.repetition_levels_byte_length();
    const int32_t size =
        repetition ? v2.repetition_levels_byte_length() : v2.definition_levels_byte_length();
    RequireIntact(start >= 0 && size >= 0 && size <= page.size() - start);
    levels_.SetDataV2(size, max_level, slots_, page.data() + start);
    return static_cast<size_t>(size);
  }

  void DecodeLevels(std::vector<int16_t>& levels) {
    levels.resize(static_cast<size_t>(slots_));
    RequireIntact(levels_.Decode(slots_, levels.data()) == slots_);
  }

  /// Notes which slots hold a value, a bit each, and how many values come before each word of them.
  void MarkDefined() {
    const size_t words = (definitions_.size() + kWordBits - 1) / kWordBits;
    is_defined_.assign(words, 0);
    parquet::internal::ValidityBitmapInputOutput bitmap{
        .values_read_upper_bound = slots_,
        .valid_bits = reinterpret_cast<uint8_t*>(is_defined_.data())};
    parquet::internal::LevelInfo levels;
    levels.def_level = max_definition_;
    parquet::internal::DefLevelsToBitmap(definitions_.data(), slots_, levels, &bitmap);
    values_before_.resize(words);
    values_.count = 0;
    for (size_t word = 0; word < words; ++word) {
      values_before_[word] = static_cast<uint32_t>(values_.count);
      values_.count += std::popcount(is_defined_[word]);
    }
  }

  /// Turns picks of slots into picks of values, and marks the slots that are null.
  void PassOverNulls(ValuePicks& picks) {
    const auto last_value = static_cast<uint32_t>(values_.count - 1);
    value_indices_.resize(picks.length);
    picks.validity = MakeBitmap(
        picks.length, [=, slots = picks.indices, base = picks.base, is_defined = is_defined_.data(),
                       before = values_before_.data(), indices = value_indices_.data()](size_t i) {
          const size_t slot = slots != nullptr ? slots[i] - base : i;
          const uint64_t word = is_defined[slot / kWordBits];
          const uint64_t bit = uint64_t{1} << (slot % kWordBits);
          indices[i] = std::min(
              before[slot / kWordBits] + static_cast<uint32_t>(std::popcount(word & (bit - 1))),
              last_value);
          return (word & bit) != 0;
        });
    picks.indices = value_indices_.data();
    picks.base = 0;
  }

  static constexpr size_t kWordBits = 64;

  std::unique_ptr<parquet::PageReader> reader_;
  std::unique_ptr<ValuePicker> picker_;
  Lifetime lifetime_;
  int16_t max_definition_;
  int16_t max_repetition_;
  int64_t most_slots_;

  std::shared_ptr<parquet::Page> page_;
  int slots_ = 0;
  EncodedValues values_;
  parquet::LevelDecoder levels_;
  std::vector<int16_t> definitions_;
  std::vector<int16_t> repetitions_;
  std::vector<uint64_t> is_defined_;
  std::vector<uint32_t> values_before_;
  std::vector<uint32_t> value_indices_;
};

/// A column with one slot for each row.
class FlatStream : public ColumnStream {
 public:
  FlatStream(Pages pages, Rows rows) : pages_(std::move(pages)), cursor_(rows) {
    if (!rows) return;
    pages_.reader().set_data_page_filter([this](const parquet::DataPageStats& page) {
      const bool is_skipped = !cursor_.WantsAnyOfNext(page.num_values);
      if (is_skipped) cursor_.Advance(page.num_values);
      return is_skipped;
    });
  }

  Result<ArrayPtr> Next() override {
    if (cursor_.is_done() || !pages_.Next()) return nullptr;
    const uint32_t first = cursor_.position();
    return pages_.Pick(cursor_.Advance(pages_.slots()), first);
  }

 private:
  Pages pages_;
  RowCursor cursor_;
};

/// A column of lists. Old writers let a list run on into the next page, so a piece is finished
/// only by a page that starts a new row.
class ListStream : public ColumnStream {
 public:
  ListStream(Pages pages, int16_t element_level, Rows rows)
      : pages_(std::move(pages)), element_level_(element_level), cursor_(rows) {}

  Result<ArrayPtr> Next() override {
    while (has_page_ || pages_.Next()) {
      has_page_ = true;
      if (pages_.repetitions().front() == 0 && (!offsets_.empty() || cursor_.is_done())) break;
      AddPage();
      has_page_ = false;
    }
    return offsets_.empty() ? ArrayPtr() : Finish();
  }

 private:
  void FindRowStarts() {
    const std::span<const int16_t> repetitions = pages_.repetitions();
    const auto* bytes = reinterpret_cast<const char*>(repetitions.data());
    row_starts_.clear();
    // Levels are 0 or 1, so in a word of four, a clear low bit marks the start of a row.
    constexpr uint64_t kLowBits = 0x0001'0001'0001'0001;
    uint32_t slot = 0;
    for (; slot + 4 <= repetitions.size(); slot += 4) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + (slot * sizeof(int16_t)), sizeof(word));
      for (uint64_t starts = ~word & kLowBits; starts != 0; starts &= starts - 1) {
        row_starts_.push_back(slot + static_cast<uint32_t>(std::countr_zero(starts) / 16));
      }
    }
    for (; slot < repetitions.size(); ++slot) {
      if (repetitions[slot] == 0) row_starts_.push_back(slot);
    }
    row_starts_.push_back(slot);
  }

  void AddPage() {
    FindRowStarts();
    chosen_slots_.clear();
    if (last_row_is_chosen_) AddSlots(0, row_starts_.front());
    const auto row_count = static_cast<uint32_t>(row_starts_.size() - 1);
    const uint32_t first = cursor_.position();
    const Rows chosen = cursor_.Advance(row_count);
    if (row_count > 0) last_row_is_chosen_ = false;
    for (size_t i = 0; i < (chosen ? chosen->size() : row_count); ++i) {
      const size_t row = chosen ? (*chosen)[i] - first : i;
      const int16_t definition = pages_.DefinitionOf(row_starts_[row]);
      offsets_.push_back(element_count_);
      is_valid_.push_back(definition >= element_level_ - 1);
      if (definition >= element_level_) AddSlots(row_starts_[row], row_starts_[row + 1]);
      last_row_is_chosen_ = row + 1 == row_count;
    }
    if (!chosen_slots_.empty()) elements_.push_back(pages_.Pick(chosen_slots_, 0));
  }

  void AddSlots(uint32_t begin, uint32_t end) {
    const size_t before = chosen_slots_.size();
    chosen_slots_.resize(before + end - begin);
    std::iota(chosen_slots_.begin() + static_cast<ptrdiff_t>(before), chosen_slots_.end(), begin);
    RequireIntact(!__builtin_add_overflow(element_count_, end - begin, &element_count_));
  }

  Result<ArrayPtr> Finish() {
    const size_t rows = offsets_.size();
    offsets_.push_back(std::exchange(element_count_, 0));
    if (elements_.empty()) elements_.push_back(std::make_shared<arrow::NullArray>(0));
    ArrayPtr elements = elements_.front();
    if (elements_.size() > 1) {
      ARROW_ASSIGN_OR_RAISE(elements, ConcatenatePieces(elements_));
    }
    auto validity = MakeBitmap(rows, [&](size_t row) -> bool { return is_valid_[row]; });
    elements_.clear();
    is_valid_.clear();
    return std::make_shared<arrow::ListArray>(
        arrow::list(elements->type()), static_cast<int64_t>(rows),
        arrow::Buffer::FromVector(std::exchange(offsets_, {})), elements, std::move(validity));
  }

  /// A page of nothing but nulls gives a piece of the null type.
  static Result<ArrayPtr> ConcatenatePieces(arrow::ArrayVector& pieces) {
    const TypePtr type = (*std::ranges::max_element(pieces, {}, &arrow::Array::type_id))->type();
    for (ArrayPtr& piece : pieces) {
      if (piece->type_id() != type->id()) {
        ARROW_ASSIGN_OR_RAISE(piece, arrow::MakeArrayOfNull(type, piece->length()));
      }
    }
    return arrow::Concatenate(pieces);
  }

  Pages pages_;
  int16_t element_level_;  ///< The definition level from which a slot is an element.
  RowCursor cursor_;
  bool has_page_ = false;
  bool last_row_is_chosen_ = false;
  std::vector<uint32_t> row_starts_;
  std::vector<uint32_t> chosen_slots_;

  std::vector<int32_t> offsets_;
  std::vector<bool> is_valid_;
  arrow::ArrayVector elements_;
  int32_t element_count_ = 0;
};

}  // namespace

std::unique_ptr<ColumnStream> ReadPages(parquet::RowGroupReader& row_group,
                                        const parquet::arrow::SchemaField& field, Rows rows,
                                        Lifetime lifetime) {
  const arrow::Type::type id = field.field->type()->id();
  const bool is_list = id == arrow::Type::LIST || id == arrow::Type::LARGE_LIST ||
                       id == arrow::Type::FIXED_SIZE_LIST;
  const parquet::arrow::SchemaField& leaf = is_list ? field.children.at(0) : field;
  if (!leaf.is_leaf()) return nullptr;
  auto picker = ValuePicker::Make(*row_group.metadata()->schema()->Column(leaf.column_index),
                                  PlainType(leaf.field->type()));
  if (!picker) return nullptr;
  Pages pages(row_group, leaf.column_index, std::move(picker), lifetime);
  if (!is_list) return std::make_unique<FlatStream>(std::move(pages), rows);
  return std::make_unique<ListStream>(std::move(pages), field.level_info.def_level, rows);
}

}  // namespace featurewell
