#pragma once

#include <cstdint>
#include <exception>
#include <new>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <arrow/result.h>
#include <arrow/status.h>
#include <arrow/util/string_util.h>

namespace featurewell {

using arrow::Result;
using arrow::Status;

/// What went wrong, as finely as a caller may want to catch it.
enum class ErrorKind : uint8_t {
  kArgument,
  kConfig,
  kDefinition,
  kRegistry,
  kSourceMissing,
  kSourceUnreadable,
  kSchema,
  kData,
  kLabelColumnsMissing,
  kLabelTime,
  kRequestColumnsMissing,
  kNameCollision,
  kOutput,
  kOutputExists,
  kProjectNotFound,
  kEntityNotFound,
  kSourceNotFound,
  kViewNotFound,
  kFeatureNotFound,
  kServiceNotFound,
  kDatasetNotFound,
  kPushSourceNotFound,
  kStore,
  kNotPublished,
  kPublishStopped,
  kEntityKeysMissing,
  kRequestFieldsMissing,
  kTransform,
  kUnauthenticated,
  kForbidden,
  kTooLarge,
  kOverloaded,
  kServer,
};

/// The kind's class in `featurewell.errors`, which is also its name on the network, and back.
std::string_view ErrorClassOf(std::optional<ErrorKind> kind);
std::optional<ErrorKind> KindOfErrorClass(std::string_view name);

template <typename... Args>
std::string Concat(const Args&... args) {
  return arrow::internal::JoinToString(args...);
}

Status WithKind(const Status& status, ErrorKind kind);

/// The kind that `Error` or `InContext` gave to `status`; none for a library's own failure.
std::optional<ErrorKind> KindOf(const Status& status);

/// Names the online store whose failure this is, which `InContext` keeps. It must have a kind.
Status Blaming(const Status& status, std::string culprit);
std::string_view CulpritOf(const Status& status);

/// A failure whose message, `args` joined, names the thing, the cause and the cure.
template <typename... Args>
Status Error(ErrorKind kind, const Args&... args) {
  return WithKind(Status::Invalid(Concat(args...)), kind);
}

/// A failure's message, with the system's own words for it where a system call failed.
std::string ReasonOf(const Status& status);

/// Puts `context` before a failure's message, and gives it `kind` if it has none.
/// Success and cancellation pass through.
Status InContext(const Status& status, ErrorKind kind, std::string_view context);

template <typename T>
Result<T> InContext(Result<T> result, ErrorKind kind, std::string_view context) {
  if (result.ok()) return result;
  return InContext(result.status(), kind, context);
}

/// Calls `body` and turns what it throws, as Parquet and the allocator do, into a failure.
template <typename Body>
auto Catching(const Body& body) -> decltype(body()) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    return Status::OutOfMemory("out of memory; lower memory_limit, and stream or write the result");
  } catch (const std::exception& error) {
    return Status::Invalid(error.what());
  }
}

/// `text` in quotes, shortened if it is long.
std::string Quote(std::string_view text);

/// The names, each quoted, shortened if there are many.
std::string QuoteAll(std::span<const std::string> names);

/// The cure for an unknown name: "Did you mean 'x'?" if a known name is close, else the choices.
std::string Suggest(std::string_view unknown, std::span<const std::string> known);

/// A count with thousands separators.
std::string FormatCount(int64_t count);

}  // namespace featurewell
