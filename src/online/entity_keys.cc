#include "online/entity_keys.h"

#include <openssl/sha.h>

#include <array>
#include <bit>
#include <utility>

#include "model/conform.h"
#include "model/definitions.h"
#include "model/keys.h"
#include "model/time.h"
#include "runtime/bytes.h"
#include "runtime/hash.h"

namespace featurewell {
namespace {

/// Stores limit the length of a key, so a longer one goes by its digest.
constexpr size_t kLongestPlainKey = 256;

/// For a value that fits 64 bits, the same bytes as the varint of its `ZigZag`.
void AppendWide(std::string& out, std::string_view bytes) {
  __extension__ using Word = unsigned __int128;
  const auto value = ByteReader(bytes).Fixed<Nanos>();
  Word word = (static_cast<Word>(value) << 1U) ^ (value < 0 ? ~Word{0} : 0);
  for (; word >= 0x80; word >>= 7U) out.push_back(static_cast<char>(word | 0x80U));
  out.push_back(static_cast<char>(word));
}

struct KeyColumn {
  ArrayPtr values;
  KeyEncoding encoding;

  void Append(int64_t row, std::string& out) const {
    const arrow::ArrayData& data = *values->data();
    if (encoding == KeyEncoding::kWord) {
      const bool is_narrow = data.type->id() == arrow::Type::INT32;
      return AppendVarint(out, ZigZag(is_narrow ? data.GetValues<int32_t>(1)[row]
                                                : data.GetValues<int64_t>(1)[row]));
    }
    const std::string_view bytes = static_cast<const arrow::BinaryArray&>(*values).GetView(row);
    encoding == KeyEncoding::kWide ? AppendWide(out, bytes) : AppendSized(out, bytes);
  }
};

}  // namespace

Result<EntityKeys> EntityKeys::Encode(const arrow::ArrayVector& columns, size_t rows) {
  EntityKeys keys;
  std::vector<KeyColumn> encoded;
  for (const ArrayPtr& column : columns) {
    // Against a signed integer, so that a large unsigned one does not wrap around.
    const KeyEncoding encoding =
        CommonKeyEncoding(column->type(), arrow::int64())
            .value_or(CommonKeyEncoding(column->type(), column->type()).value_or(KeyEncoding{}));
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, EncodeKeys(column, encoding));
    encoded.push_back({values, encoding});
    if (values->null_count() == 0) continue;
    keys.is_null_.resize(rows);
    for (size_t row = 0; row < rows; ++row) {
      if (values->IsNull(static_cast<int64_t>(row))) keys.is_null_[row] = 1;
    }
  }
  keys.ends_.resize(rows + 1);
  for (size_t row = 0; row < rows; ++row) {
    for (const KeyColumn& column : encoded) column.Append(static_cast<int64_t>(row), keys.bytes_);
    if (const size_t start = keys.ends_[row]; keys.bytes_.size() - start > kLongestPlainKey) {
      std::array<uint8_t, SHA256_DIGEST_LENGTH> digest{};
      SHA256(reinterpret_cast<const uint8_t*>(&keys.bytes_[start]), keys.bytes_.size() - start,
             digest.data());
      keys.bytes_.resize(start);
      // No varint is this long, so it cannot be taken for a plain key.
      keys.bytes_.append(20, '\xFF').append(digest.begin(), digest.end());
    }
    keys.ends_[row + 1] = keys.bytes_.size();
  }
  // In a loop of its own, so that no hash waits for the bytes just written.
  keys.hashes_.resize(rows);
  for (size_t row = 0; row < rows; ++row) keys.hashes_[row] = HashBytes(keys[row]);
  return keys;
}

void EntityKeys::Add(std::string_view key, bool is_null) {
  if (is_null || !is_null_.empty()) {
    is_null_.resize(size());
    is_null_.push_back(is_null ? 1 : 0);
  }
  ends_.push_back(bytes_.append(key).size());
  hashes_.push_back(HashBytes(key));
}

std::vector<uint32_t> EntityKeys::KeepDistinct() {
  std::vector<uint32_t> places(size(), kNone);
  std::vector<uint32_t> table(std::bit_ceil(4 * size()), kNone);
  const size_t mask = table.size() - 1;
  uint32_t kept = 0;
  size_t next_start = 0;
  for (size_t row = 0; row < places.size(); ++row) {
    const size_t start = std::exchange(next_start, ends_[row + 1]);
    if (IsNull(row)) continue;
    const std::string_view key(bytes_.data() + start, next_start - start);
    size_t slot = hashes_[row] & mask;
    while (table[slot] != kNone &&
           (hashes_[table[slot]] != hashes_[row] || (*this)[table[slot]] != key)) {
      slot = (slot + 1) & mask;
    }
    if (table[slot] == kNone) {
      if (kept != row) {
        std::char_traits<char>::move(&bytes_[ends_[kept]], key.data(), key.size());
        ends_[kept + 1] = ends_[kept] + key.size();
        hashes_[kept] = hashes_[row];
      }
      table[slot] = kept++;
    }
    places[row] = table[slot];
  }
  ends_.resize(kept + 1);
  hashes_.resize(kept);
  is_null_.clear();
  return places;
}

Result<ArrayPtr> AsKeyOf(const ArrayPtr& values, const TypePtr& stored, std::string_view name) {
  if (CommonKeyEncoding(values->type(), stored)) return values;
  if (IsText(values->type()) &&
      (arrow::is_integer(stored->id()) || arrow::is_temporal(stored->id()))) {
    // As wide as can be: a key that the stored type cannot hold is just not there.
    const bool is_signed = arrow::is_integer(stored->id()) && stored->id() != arrow::Type::UINT64;
    return About("The key", name, ErrorKind::kData,
                 Conform(values, is_signed ? arrow::int64() : stored));
  }
  return Error(ErrorKind::kSchema, "the key ", Quote(name), " is ", *stored, " in the view, and ",
               *PlainType(values->type()),
               " here, so they cannot be compared. Give both one type.");
}

}  // namespace featurewell
