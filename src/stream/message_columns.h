#pragma once

#include <vector>

#include "online/project.h"
#include "stream/decoder.h"

namespace featurewell::stream {

/// What is taken from a source's messages: the columns that its views read, in their types, and any
/// others of its batch source, which a later view may read from the archive.
struct MessageColumns {
  /// A view that does not fit its batch source is left out, so that the others go on.
  static Result<MessageColumns> Of(const std::vector<FeatureView>& views,
                                   const OnlineProject& project, SourceOpener& opener);

  std::vector<LayoutPtr> layouts;
  std::vector<Decoder::Column> columns;
};

/// The store that the view is read from; null if it is not online, or that has Feast's layout.
const OnlineStore* VersionedStoreOf(const FeatureView& view, const OnlineProject& project);

}  // namespace featurewell::stream
