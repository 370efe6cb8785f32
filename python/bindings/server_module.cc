// The module `_server`. It is apart from `_core`, so that only `serve` loads gRPC and RocksDB.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "interop.h"
#include "server/server.h"

namespace featurewell::python {
namespace {

using Arguments = const std::vector<std::string>&;

server::Options OptionsOf(Arguments arguments) {
  return Check(server::Options::Parse(arguments, /*takes_repository=*/false));
}

/// A server's threads have no Python caller, so what a function raises becomes a failure.
Transformer TransformForServer(nb::object transform) {
  return [call = TransformWith(std::move(transform))](const FeatureView& view,
                                                      const TablePtr& rows) -> Result<TablePtr> {
    const nb::gil_scoped_acquire locked;
    Result<TablePtr> made = call(view, rows);
    if (PyErr_Occurred() == nullptr) return made;
    const nb::python_error raised;
    return Error(ErrorKind::kTransform, nb::str(raised.value()).c_str());
  };
}

/// Serves until `wait` returns or raises.
void Serve(const FeatureStore& store, Arguments arguments, nb::object transform,
           const nb::callable& wait) {
  const server::Options options = OptionsOf(arguments);
  const Transformer transformer = TransformForServer(std::move(transform));
  // Requests that are draining may need the GIL.
  const auto stop = [](const server::Server* server) {
    const nb::gil_scoped_release unlocked;
    delete server;
  };
  const std::unique_ptr<server::Server, decltype(stop)> server(
      RunEngine([&] { return server::Server::Start(store, options, transformer); }).release(),
      stop);
  wait();
}

}  // namespace
}  // namespace featurewell::python

NB_MODULE(_server, module) {
  using namespace featurewell::python;
  module.def("help_for", [](Arguments arguments) { return OptionsOf(arguments).help; });
  module.def("serve", Serve);
}
