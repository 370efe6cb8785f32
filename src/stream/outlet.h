#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "model/definitions.h"
#include "model/time.h"

namespace featurewell::stream {

/// The field of a document that says when its values were read.
inline const std::string kComputedAt = "_computed_at";

/// One key's features, as JSON.
struct Document {
  std::string id;  ///< The key's value or, for several, a list of them in JSON.
  std::string json;
};

/// A topic or an index that gets the current features of keys. For one thread at a time.
class Outlet {
 public:
  virtual ~Outlet() = default;

  /// Durable once it returns. It gives the reason for each document that can never be taken.
  virtual Result<std::vector<std::string>> Send(std::vector<Document> documents,
                                                int64_t computed_us) = 0;

  /// Call once every key has been sent anew. It removes, if it can, what is older.
  virtual Status DropBefore(int64_t /*computed_us*/) { return Status::OK(); }

  /// If not, NaN and the infinities become null.
  virtual bool takes_any_float() const { return true; }
};

Result<std::unique_ptr<Outlet>> OpenTopicOutlet(const Endpoint& topic);
Result<std::unique_ptr<Outlet>> OpenSearchIndex(const Endpoint& index);

}  // namespace featurewell::stream
