#include "publish/deletion.h"

#include <utility>

#include <arrow/table.h>

#include "online/feast_redis.h"
#include "publish/live_targets.h"
#include "publish/live_writes.h"

namespace featurewell {
namespace {

Result<EntityKeys> KeysToDelete(const Layout& layout, const OnlineStore& store,
                                const arrow::RecordBatch& given) {
  arrow::ArrayVector columns;
  for (const Field& key : layout.view.keys) {
    if (columns.emplace_back(given.GetColumnByName(key.name))) continue;
    return Error(ErrorKind::kEntityKeysMissing, "the keys to delete lack ", Quote(key.name), ". ",
                 Suggest(key.name, given.schema()->field_names()));
  }
  const auto rows = static_cast<size_t>(columns.empty() ? 1 : given.num_rows());
  ARROW_ASSIGN_OR_RAISE(EntityKeys keys,
                        EncodeKeysFor(store.feast(), layout, std::move(columns), rows));
  keys.KeepDistinct();
  return keys;
}

/// A store that is recovered from an older snapshot must not show the keys again.
Status NoteForRecovery(const Layout& layout, const EntityKeys& keys, int64_t time,
                       const Archive& archive) {
  const StreamArchive stream = archive.StreamOf(layout.view.push_source);
  if (!layout.view.is_streamed && !stream.Exists()) return Status::OK();
  StreamArchive::Deletion deletion{.signature = KeySignature(layout), .time = time};
  for (size_t i = 0; i < keys.size(); ++i) deletion.keys.emplace_back(keys[i]);
  return stream.NoteDeletion(layout.view.name, deletion);
}

}  // namespace

Status DeleteKeys(const OnlineProject& project, const std::string& view, const TablePtr& keys,
                  SourceOpener& opener, Run& run) {
  ARROW_ASSIGN_OR_RAISE(const FeatureView defined, project.FindView(view));
  ARROW_RETURN_NOT_OK(RequireOnline(defined));
  ARROW_ASSIGN_OR_RAISE(const auto stores, project.StoresOf(defined));
  ARROW_ASSIGN_OR_RAISE(const auto given, keys->CombineChunksToBatch());
  const int64_t now = ClampToInt64(Now());
  for (const OnlineStore* store : stores) {
    ARROW_ASSIGN_OR_RAISE(const LiveTargets targets,
                          LiveTargets::Find(project, *store, defined, nullptr, opener));
    ARROW_ASSIGN_OR_RAISE(const EntityKeys own,
                          InView(view, KeysToDelete(*targets.defined, *store, *given)));
    run.plan.push_back(
        Concat(view, " in ", store->name(), ": hide the keys' rows up to ", FormatInstant(now)));
    run.counts["keys"] = std::ssize(own);
    if (const FeastRedis* feast = store->feast()) {
      ARROW_RETURN_NOT_OK(store->Named(feast->Delete(*targets.defined, own)));
      continue;
    }
    ARROW_RETURN_NOT_OK(NoteForRecovery(*targets.defined, own, now, opener.archive()));
    ARROW_RETURN_NOT_OK(LiveWriter(*store, targets.defined).Delete(own, now));
    for (const LayoutPtr& other : targets.others) {
      // One with other keys has no rows of these.
      if (const auto as_then = KeysToDelete(*other, *store, *given); as_then.ok()) {
        ARROW_RETURN_NOT_OK(LiveWriter(*store, other).Delete(*as_then, now));
      }
    }
  }
  return Status::OK();
}

}  // namespace featurewell
