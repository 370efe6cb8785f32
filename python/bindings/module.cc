#include <filesystem>
#include <string>
#include <utility>

#include <arrow/table.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "api/feature_store.h"
#include "interop.h"
#include "messages.h"
#include "offline/explain.h"
#include "offline/training_run.h"

namespace featurewell::python {
namespace {

using Text = const std::string&;

struct Job {
  JobPtr job;
};

Tables ImportTables(const nb::dict& tables) {
  Tables imported;
  for (const auto [name, table] : tables) {
    imported[nb::cast<std::string>(name)] = ImportTable(table);
  }
  return imported;
}

/// Runs `work(request, tables, execution)` for one call from Python.
template <typename Work>
auto Serve(Text request, const nb::dict& tables, nb::object on_progress, const Work& work) {
  const Json json = Json::parse(request);
  Tables imported = ImportTables(tables);
  Execution execution(Check(ReadResources(json)), Observe(std::move(on_progress)));
  return RunEngine([&] { return work(json, imported, execution); });
}

Job JoinViews(Text request, const nb::dict& tables, nb::object on_progress) {
  return {
      Serve(request, tables, std::move(on_progress),
            [](const Json& json, const Tables& imported, Execution& execution) -> Result<JobPtr> {
              ARROW_ASSIGN_OR_RAISE(const TrainingRequest training, ReadTrainingRequest(json));
              ARROW_ASSIGN_OR_RAISE(Definitions definitions,
                                    FromJson<Definitions>(json.at("definitions")));
              SourceOpener opener(
                  {.base_folder = std::filesystem::current_path(), .tables = imported}, execution);
              return Join(training, std::move(definitions.feature_views), opener);
            })};
}

Job GetHistoricalFeatures(const FeatureStore& store, Text request, const nb::dict& tables,
                          nb::object on_progress) {
  return {
      Serve(request, tables, std::move(on_progress),
            [&](const Json& json, const Tables& imported, Execution& execution) -> Result<JobPtr> {
              ARROW_ASSIGN_OR_RAISE(const TrainingRequest training, ReadTrainingRequest(json));
              return store.GetHistoricalFeatures(training, imported, execution);
            })};
}

std::string Apply(const FeatureStore& store, Text request, const nb::dict& tables,
                  nb::object on_progress) {
  return Dump(Describe(Serve(
      request, tables, std::move(on_progress),
      [&](const Json& json, const Tables& imported, Execution& execution) -> Result<Revision> {
        ARROW_ASSIGN_OR_RAISE(ApplyRequest apply, ReadApplyRequest(json));
        apply.tables = imported;
        return store.Apply(std::move(apply), execution);
      })));
}

nb::object ReadFile(Text path) {
  Execution execution({}, Observe(nb::none()));
  return ExportTable(RunEngine([&]() -> Result<TablePtr> {
    SourceOpener opener({}, execution);
    Source source;
    source.path = path;
    ARROW_ASSIGN_OR_RAISE(const DatasetPtr dataset, opener.Open(source));
    return ReadTable(*dataset, execution);
  }));
}

std::string Revisions(const FeatureStore& store) {
  Json revisions = Json::array();
  for (const Revision& revision : RunEngine([&] { return store.registry().Revisions(); })) {
    revisions.push_back(Describe(revision));
  }
  return Dump(revisions);
}

void BindTraining(nb::module_& module) {
  nb::class_<TrainingRun>(module, "Run")
      .def("next",
           [](TrainingRun& run) {
             const TablePtr table = RunEngine([&] { return run.Next(); });
             return table ? ExportTable(table) : nb::none();
           })
      .def("write",
           [](TrainingRun& run, Text destination) {
             return RunEngine([&] { return run.Write(ReadDestination(Json::parse(destination))); });
           })
      .def("finish", [](const TrainingRun& run) {
        return Dump(Describe(RunEngine([&] { return run.Finish(); })));
      });

  nb::class_<Job>(module, "Job")
      .def("no_rows",
           [](const Job& self) {
             return ExportTable(Check(arrow::Table::MakeEmpty(self.job->schema)));
           })
      .def("explain", [](const Job& self) { return Explain(*self.job); })
      .def(
          "start",
          [](const Job& self, nb::object on_progress) {
            return new TrainingRun(self.job, Observe(std::move(on_progress)));
          },
          nb::arg("on_progress").none());

  module.def("join", JoinViews, nb::arg("request"), nb::arg("tables"),
             nb::arg("on_progress").none());
}

void BindStore(nb::module_& module) {
  module.def("read_file", ReadFile);
  module.def("read_settings",
             [](Text file) { return Dump(RunEngine([&] { return ReadSettings(file); })); });

  nb::class_<FeatureStore>(module, "Store")
      .def("__init__",
           [](FeatureStore* self, Text settings, Text origin, Text repo_folder) {
             new (self) FeatureStore(
                 Check(InContext(Config::FromSettings(Json::parse(settings), repo_folder),
                                 ErrorKind::kConfig, origin)));
           })
      .def_prop_ro("project", [](const FeatureStore& store) { return store.config().project; })
      .def("apply", Apply, nb::arg("request"), nb::arg("tables"), nb::arg("on_progress").none())
      .def("teardown",
           [](const FeatureStore& store) {
             return Dump(Describe(RunEngine([&] { return store.Teardown(); })));
           })
      .def("get",
           [](const FeatureStore& store, Text kind, Text name) {
             return Dump(RunEngine([&, known = Check(KindNamed(kind))] {
                           return store.registry().Get(known, {name});
                         }).front());
           })
      .def("list",
           [](const FeatureStore& store, Text kind) {
             return Dump(RunEngine(
                 [&, known = Check(KindNamed(kind))] { return store.registry().List(known); }));
           })
      .def("projects",
           [](const FeatureStore& store) {
             return Dump(RunEngine([&] { return store.registry().Projects(); }));
           })
      .def("revisions", Revisions)
      .def("get_historical_features", GetHistoricalFeatures, nb::arg("request"), nb::arg("tables"),
           nb::arg("on_progress").none())
      .def("save_dataset",
           [](const FeatureStore& store, Text dataset, TrainingRun& run, bool overwrite) {
             const auto saved = Check(FromJson<SavedDataset>(Json::parse(dataset)));
             RunEngine([&] { return store.SaveDataset(saved, run, overwrite); });
           });
}

}  // namespace
}  // namespace featurewell::python

NB_MODULE(_core, module) {
  featurewell::python::BindInterop(module);
  featurewell::python::BindTraining(module);
  featurewell::python::BindStore(module);
}
