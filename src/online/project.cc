#include "online/project.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/dictionary.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>

#include "runtime/hash.h"

namespace featurewell {
namespace {

int64_t ChangeOf(const Manifest& manifest, const std::string& view) {
  const ViewState* state = manifest.FindView(view);
  return state == nullptr ? 0 : state->change;
}

}  // namespace

ProjectPtr OnlineProject::WithLocalStore(std::shared_ptr<const OnlineStore> local,
                                         RunLog runs) const {
  auto project = std::make_shared<OnlineProject>(registry_, std::move(runs), locations_, stores_);
  project->local_ = std::move(local);
  return project;
}

SourceLocations OnlineProject::Locations(CallerObjects objects) const {
  SourceLocations locations = locations_;
  static_cast<CallerObjects&>(locations) = std::move(objects);
  return locations;
}

Result<FeatureView> OnlineProject::FindView(const std::string& name) const {
  ARROW_ASSIGN_OR_RAISE(const auto found, registry_.Get(kViews, {name}));
  return FromJson<FeatureView>(found.front());
}

Result<const OnlineStore*> OnlineProject::FindStore(const std::string& name) const {
  if (const auto found = stores_.find(name); found != stores_.end()) {
    if (found->second) return found->second.get();
    return Error(ErrorKind::kConfig, "The online store ", Quote(name), " has a type that cannot ",
                 "do this. Use type: sqlite, redis or postgres.");
  }
  if (local_ && name == local_->name()) return local_.get();
  const auto names = std::views::keys(stores_);
  return Error(ErrorKind::kConfig, "There is no online store ", Quote(name),
               " under online_stores in the configuration. ",
               Suggest(name, std::vector(names.begin(), names.end())));
}

Result<std::vector<const OnlineStore*>> OnlineProject::StoresOf(const FeatureView& view) const {
  if (local_ && view.push_source.empty()) return std::vector{local_.get()};
  std::vector<const OnlineStore*> stores;
  for (const std::string& name : StoreNamesOf(view)) {
    ARROW_ASSIGN_OR_RAISE(const OnlineStore* store, InView(view.name, FindStore(name)));
    if (std::ranges::count(stores, store) == 0) stores.push_back(store);
    if (store->feast() == nullptr || view.aggregations.empty()) continue;
    return Error(ErrorKind::kConfig, "The view ", Quote(view.name), " has aggregations, which the ",
                 "store ", Quote(name), " cannot hold in Feast's layout. Give it another store.");
  }
  return stores;
}

Result<LayoutPtr> OnlineProject::LayoutOf(const StoredRevision& revision) const {
  const uint64_t name = HashBytes(revision.view, revision.id);
  if (const std::scoped_lock lock(layouts_->mutex); layouts_->by_revision.contains(name)) {
    return layouts_->by_revision.at(name);
  }
  ARROW_ASSIGN_OR_RAISE(FeatureView view, FromJson<FeatureView>(Json::parse(revision.view)));
  ARROW_ASSIGN_OR_RAISE(std::string bytes,
                        Result<std::string>(arrow::util::base64_decode(revision.inputs)));
  arrow::io::BufferReader reader(arrow::Buffer::FromString(std::move(bytes)));
  arrow::ipc::DictionaryMemo no_dictionaries;
  ARROW_ASSIGN_OR_RAISE(auto inputs, arrow::ipc::ReadSchema(&reader, &no_dictionaries));
  ARROW_ASSIGN_OR_RAISE(LayoutPtr layout,
                        Layout::Make(std::move(view), std::move(inputs), revision.id));
  const std::scoped_lock lock(layouts_->mutex);
  return layouts_->by_revision[name] = layout;
}

Status OnlineProject::RequireIntact(const OnlineStore& store, const Manifest& manifest,
                                    const std::string& view) const {
  ARROW_ASSIGN_OR_RAISE(auto seen, runs_.SeenChanges(store.bytes().Describe()));
  if (ChangeOf(manifest, view) > seen[view]) NoteSeen(store, manifest, view);
  if (ChangeOf(manifest, view) >= seen[view]) return Status::OK();
  // Another process may have seen a change that came after `manifest`.
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr latest, store.Load());
  if (ChangeOf(*latest, view) >= seen[view]) return Status::OK();
  return Lost(store, view);
}

Status OnlineProject::Lost(const OnlineStore& store, const std::string& view) {
  return store.Named(Error(ErrorKind::kStore, "it has lost what was written to the view ",
                           Quote(view), ". Restore its data, or publish the view again."));
}

void OnlineProject::NoteSeen(const OnlineStore& store, const Manifest& manifest,
                             const std::string& view) const {
  // A replica may not be allowed to write here, and must serve all the same.
  std::ignore = runs_.NoteChange(store.bytes().Describe(), view, ChangeOf(manifest, view));
}

Status OnlineProject::ForgetSeen(const OnlineStore& store, const std::string& view) const {
  return runs_.ForgetChanges(store.bytes().Describe(), view);
}

Result<StoredRevision> AsStored(const Layout& layout) {
  ARROW_ASSIGN_OR_RAISE(const auto inputs, arrow::ipc::SerializeSchema(*layout.inputs));
  FeatureView view = layout.view;
  // No store holds code: readers would then run whatever anyone wrote there.
  view.transform.pickle.clear();
  return StoredRevision{.id = layout.revision,
                        .shape = ShapeOf(view),
                        .view = ToJson(view).dump(),
                        .inputs = arrow::util::base64_encode(std::string_view(*inputs))};
}

std::string KeySignature(const Layout& layout) {
  std::string signature;
  for (size_t k = 0; k < layout.key_types.size(); ++k) {
    const TypePtr& type = layout.key_types[k];
    const bool is_bytes = CommonKeyEncoding(type, type) == KeyEncoding::kBytes;
    signature += Concat(layout.view.keys[k].name, is_bytes ? " bytes," : " number,");
  }
  return signature;
}

Result<ViewState> SettledState(const Manifest& manifest, const std::string& view,
                               const SnapshotFinder& find) {
  const ViewState* stored = manifest.FindView(view);
  ViewState state = stored == nullptr ? ViewState() : *stored;
  if (state.pending.empty()) return state;
  const PendingSwitch pending = state.pending.front();
  ARROW_ASSIGN_OR_RAISE(const SnapshotPtr lead, find(pending.lead));
  if (std::ranges::count(lead->switched, pending.id) == 0) return state;
  state.pending.clear();
  state.Activate(pending.version);
  return state;
}

Result<ViewState> SettledState(const Manifest& manifest, const std::string& view,
                               const OnlineProject& project) {
  return SettledState(manifest, view, [&](const std::string& name) -> Result<SnapshotPtr> {
    ARROW_ASSIGN_OR_RAISE(const OnlineStore* lead, project.FindStore(name));
    return lead->Load();
  });
}

}  // namespace featurewell
