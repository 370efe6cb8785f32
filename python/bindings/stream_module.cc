// The module `_stream`. It is apart from `_core`, so that only those who stream load librdkafka.

#include <exception>
#include <map>
#include <string>
#include <vector>

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "messages.h"
#include "stream/dry_run.h"
#include "stream/job_status.h"
#include "stream/operations.h"
#include "stream/worker.h"

namespace featurewell::python {
namespace {

using Text = const std::string&;
using Names = std::vector<std::string>;

const ProjectPtr& ProjectOf(const FeatureStore& store) {
  if (store.config().remote) {
    Check(Error(ErrorKind::kConfig,
                "Streams write to the online stores themselves, and online_store ",
                "is a server here. Use that server's configuration."));
  }
  return store.serving().project();
}

std::string Work(const FeatureStore& store, Text request, const nb::callable& should_stop) {
  ProjectOf(store);
  const Json json = Json::parse(request);
  stream::WorkerOptions options{{.input = json.value("input", ""),
                                 .replays = json.value("replays", false),
                                 .ends_when_caught_up = json.value("ends_when_caught_up", false),
                                 .snapshot_every_us = json.value("snapshot_every_us", int64_t{-1})},
                                json.at("names"),
                                json.value("metrics_host", "")};
  if (const Json port = json.value("metrics_port", Json()); !port.is_null()) {
    options.metrics_port = port;
  }
  // What a signal's handler raises waits until the feeds have stopped in good order.
  std::exception_ptr raised;
  const auto ask = [&] {
    const nb::gil_scoped_acquire locked;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      return nb::cast<bool>(should_stop());
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      return true;
    }
  };
  const stream::Tally tally = RunEngine([&] { return stream::RunWorker(store, options, ask); });
  if (raised) std::rethrow_exception(raised);
  return Dump(stream::ToJson(tally));
}

nb::tuple DryRun(const FeatureStore& store, Text source, Text input, int64_t sample) {
  const ProjectPtr& project = ProjectOf(store);
  Execution execution({}, Observe(nb::none()));
  const stream::DryRun tried = RunEngine([&]() -> Result<stream::DryRun> {
    ARROW_ASSIGN_OR_RAISE(const auto readings, stream::PlanReadings(*project));
    ARROW_ASSIGN_OR_RAISE(const stream::Reading reading, stream::WholeSource(readings, source));
    return stream::TrySample(project, reading, input, sample, execution);
  });
  Json answer{
      {"messages", tried.messages}, {"as_of_us", tried.as_of_us}, {"dead_letters", Json::array()}};
  for (const stream::DeadLetter& letter : tried.dead_letters) {
    answer["dead_letters"].emplace_back(letter.About())["value"] = letter.value;
  }
  const nb::dict features;
  for (const auto& [view, table] : tried.features) features[view.c_str()] = ExportTable(table);
  return nb::make_tuple(Dump(answer), features);
}

std::string Perform(const FeatureStore& store, const nb::object& call) {
  ProjectOf(store);
  const std::map<std::string, decltype(&stream::RefreshJobs)> operations{
      {"run_jobs", stream::RefreshJobs},
      {"snapshot", stream::TakeSnapshots},
      {"recover", stream::RecoverStores}};
  return Dump(
      ToJson(Serve(call, [&](const Json& json, const CallerObjects& objects, Execution& execution) {
        return operations.at(json.at("operation"))(store.serving(), json.at("names"),
                                                   {objects, execution});
      })));
}

std::string Jobs(const FeatureStore& store, const Names& names) {
  return Dump(RunEngine(
      [&, &project = *ProjectOf(store)] { return stream::DescribeJobs(project, names); }));
}

void Switch(const FeatureStore& store, Text view, Text sink, bool is_on) {
  RunEngine(
      [&, &project = *ProjectOf(store)] { return stream::Switch(project, view, sink, is_on); });
}

}  // namespace
}  // namespace featurewell::python

NB_MODULE(_stream, module) {
  using namespace featurewell::python;
  module.def("work", Work);
  module.def("dry_run", DryRun);
  module.def("perform", Perform);
  module.def("jobs", Jobs);
  module.def("switch", Switch);
}
