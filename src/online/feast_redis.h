#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "clients/redis.h"
#include "online/entity_keys.h"
#include "online/layout.h"

namespace featurewell {

/// A Redis in Feast's layout: a hash for each entity, with a field for each feature and one for
/// each view's event time. It has no versions, windows, created times or record of deletions. Rows
/// go in and come out in the form of the layout's codec. Safe from many threads.
class FeastRedis {
 public:
  FeastRedis(RedisSettings settings, std::string project, int key_version, int64_t key_ttl_seconds)
      : redis_(std::move(settings)),
        project_(std::move(project)),
        key_version_(key_version),
        key_ttl_seconds_(key_ttl_seconds) {}

  Result<EntityKeys> EncodeKeys(const Layout& layout, const arrow::ArrayVector& columns,
                                size_t rows) const;

  /// A key that has no row gives an empty one.
  Result<EncodedValues> Read(const Layout& layout, const EntityKeys& keys) const;

  /// The commands that store each row unless its key has one with a later event time. Making them
  /// checks every value, and writes nothing.
  Result<resp::Commands> Writing(const Layout& layout, std::span<const std::string_view> keys,
                                 std::span<const std::string_view> rows) const;
  Status Run(const resp::Commands& commands) const { return redis_.Run(commands).status(); }

  Status Delete(const Layout& layout, const EntityKeys& keys) const;

 private:
  Redis redis_;
  std::string project_;
  int key_version_;
  int64_t key_ttl_seconds_;
};

/// Keys as `feast` holds them or, if that is null, as every other store does. `columns` are aligned
/// with the layout's keys, and checked against them.
Result<EntityKeys> EncodeKeysFor(const FeastRedis* feast, const Layout& layout,
                                 arrow::ArrayVector columns, size_t rows);

}  // namespace featurewell
