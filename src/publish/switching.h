#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "publish/draft.h"

namespace featurewell {

/// A version that is to become the active one of a view, in one store.
struct Activation {
  std::string view;
  StoreDraft* draft = nullptr;
  Version version;  ///< With the number zero, it is new and gets the next.
  /// If set, the switch is off unless this is still the active version; the default one, for none.
  std::optional<Version> replaces;
};

/// The drafts of one piece of work, one for each store.
class Drafts {
 public:
  explicit Drafts(const OnlineProject& project) : project_(&project), id_(RandomId()) {}

  /// Call `Begin` on a new one.
  StoreDraft& Of(const OnlineStore& store);

  const std::map<std::string, std::unique_ptr<StoreDraft>>& all() const { return drafts_; }

  /// Makes all the activations in one step, even across stores: the others note theirs as pending,
  /// and then one change to the first store's manifest decides for all. Gives `IsOvertaken` if
  /// another writer has changed what one of them replaces.
  Status Switch(std::span<Activation> activations) const;

 private:
  Status Attempt(std::span<Activation> activations) const;

  const OnlineProject* project_;
  uint64_t id_;
  std::map<std::string, std::unique_ptr<StoreDraft>> drafts_;
};

bool IsOvertaken(const Status& status);

/// The active version; the default one if there is none.
Version ActiveOf(const ViewState& state);

}  // namespace featurewell
