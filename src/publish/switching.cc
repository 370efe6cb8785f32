#include "publish/switching.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace featurewell {
namespace {

Status Overtaken(const std::string& view) {
  return WithKind(Status::AlreadyExists("Another process changed the view ", Quote(view),
                                        " meanwhile. Nothing has switched; try again."),
                  ErrorKind::kStore);
}

Status CheckDue(const ViewState& state, const Activation& activation, bool is_new,
                uint64_t own_id) {
  const bool is_other_pending = !state.pending.empty() && state.pending.front().id != own_id;
  const bool is_taken = is_new && state.last_number >= activation.version.number;
  const bool is_gone = !is_new && state.FindVersion(activation.version.number) == nullptr;
  const bool has_changed = activation.replaces && ActiveOf(state) != *activation.replaces;
  return is_other_pending || is_taken || is_gone || has_changed ? Overtaken(activation.view)
                                                                : Status::OK();
}

/// A Redis that restarted may have lost its last writes, and then has lost the very last.
Status CheckWritten(const Activation& activation) {
  const OnlineStore& store = activation.draft->store();
  Store::Wanted wanted;
  for (const Segment& segment : activation.version.Segments()) {
    ARROW_ASSIGN_OR_RAISE(const auto file, store.Named(store.bytes().Map(segment)));
    if (!file && segment.expires_at == 0) {
      wanted.buckets.push_back({segment.id, segment.buckets - 1});
    }
  }
  if (wanted.buckets.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Store::Found found, store.Named(store.bytes().Read(wanted)));
  if (std::ranges::count(found.buckets, std::optional<std::string_view>()) == 0) {
    return Status::OK();
  }
  return store.Named(Missing());
}

}  // namespace

bool IsOvertaken(const Status& status) { return status.IsAlreadyExists(); }

Version ActiveOf(const ViewState& state) {
  const Version* active = state.FindVersion(state.active);
  return active == nullptr ? Version() : *active;
}

StoreDraft& Drafts::Of(const OnlineStore& store) {
  std::unique_ptr<StoreDraft>& draft = drafts_[store.name()];
  if (!draft) draft = std::make_unique<StoreDraft>(*project_, store, id_);
  return *draft;
}

Status Drafts::Attempt(std::span<Activation> activations) const {
  constexpr size_t kRememberedSwitches = 256;
  std::map<std::string, int64_t> last_numbers;
  for (const Activation& each : activations) {
    ARROW_ASSIGN_OR_RAISE(const SnapshotPtr manifest, each.draft->store().Load());
    ARROW_ASSIGN_OR_RAISE(const ViewState state, SettledState(*manifest, each.view, *project_));
    last_numbers[each.view] = std::max(last_numbers[each.view], state.last_number);
  }
  std::vector<Activation> numbered(activations.begin(), activations.end());
  for (Activation& each : numbered) {
    if (each.version.number == 0) each.version.number = last_numbers[each.view] + 1;
  }
  const auto& [lead, lead_draft] = *drafts_.begin();
  // The lead comes last.
  for (const auto& draft : std::views::values(std::views::reverse(drafts_))) {
    const bool is_lead = draft == lead_draft;
    ARROW_RETURN_NOT_OK(draft->Switch([&, &lead = lead](Manifest& manifest, Draft& /*own*/) {
      for (size_t i = 0; i < numbered.size(); ++i) {
        if (numbered[i].draft != draft.get()) continue;
        ViewState& state = manifest.views[numbered[i].view];
        ARROW_RETURN_NOT_OK(CheckDue(state, numbered[i], activations[i].version.number == 0, id_));
        if (is_lead) state.Activate(numbered[i].version);
        if (!is_lead) state.pending = {{id_, lead, numbered[i].version}};
      }
      if (is_lead && drafts_.size() > 1) manifest.switched.push_back(id_);
      if (manifest.switched.size() > kRememberedSwitches) {
        manifest.switched.erase(manifest.switched.begin());
      }
      return Status::OK();
    }));
  }
  std::ranges::move(numbered, activations.begin());
  return Status::OK();
}

Status Drafts::Switch(std::span<Activation> activations) const {
  constexpr int kMostAttempts = 50;
  if (activations.empty()) return Status::OK();
  for (const Activation& each : activations) ARROW_RETURN_NOT_OK(CheckWritten(each));
  // A version that replaces nothing in particular only needs another number.
  const bool can_retry =
      std::ranges::none_of(activations, [](const Activation& each) { return !!each.replaces; });
  Status outcome = Attempt(activations);
  for (int attempt = 1; IsOvertaken(outcome) && can_retry && attempt < kMostAttempts; ++attempt) {
    BackOff(attempt);
    for (const auto& draft : std::views::values(drafts_)) {
      ARROW_RETURN_NOT_OK(CollectGarbage(*project_, draft->store()));
    }
    outcome = Attempt(activations);
  }
  ARROW_RETURN_NOT_OK(outcome);
  for (const Activation& each : activations) {
    const OnlineStore& store = each.draft->store();
    if (const auto manifest = store.Load(); manifest.ok()) {
      project_->NoteSeen(store, **manifest, each.view);
    }
  }
  return Status::OK();
}

}  // namespace featurewell
