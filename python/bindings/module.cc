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
#include "online.h"

namespace featurewell::python {
namespace {

using Text = const std::string&;

struct Job {
  JobPtr job;
};

using Objects = const CallerObjects&;

Job JoinViews(const nb::object& call) {
  return {
      Serve(call, [](const Json& json, Objects objects, Execution& execution) -> Result<JobPtr> {
        ARROW_ASSIGN_OR_RAISE(const TrainingRequest training, ReadTrainingRequest(json));
        ARROW_ASSIGN_OR_RAISE(Definitions definitions,
                              FromJson<Definitions>(json.at("definitions")));
        SourceOpener opener({objects, std::filesystem::current_path()}, execution);
        return Join(training, std::move(definitions.feature_views), opener);
      })};
}

Job GetHistoricalFeatures(const FeatureStore& store, const nb::object& call) {
  return {
      Serve(call, [&](const Json& json, Objects objects, Execution& execution) -> Result<JobPtr> {
        ARROW_ASSIGN_OR_RAISE(const TrainingRequest training, ReadTrainingRequest(json));
        return store.GetHistoricalFeatures(training, objects, execution);
      })};
}

std::string Apply(const FeatureStore& store, const nb::object& call) {
  return Serve(
      call, [&](const Json& json, Objects objects, Execution& execution) -> Result<std::string> {
        ARROW_ASSIGN_OR_RAISE(ApplyRequest apply, ReadApplyRequest(json));
        apply.objects = objects;
        ARROW_ASSIGN_OR_RAISE(const Revision revision, store.Apply(std::move(apply), execution));
        return Dump(Describe(revision));
      });
}

std::string BackfillView(const FeatureStore& store, const nb::object& call) {
  return Serve(call,
               [&](const Json& json, Objects objects, Execution& execution) -> Result<std::string> {
                 ARROW_ASSIGN_OR_RAISE(const BackfillRequest backfill, ReadBackfillRequest(json));
                 ARROW_ASSIGN_OR_RAISE(const BackfillReport report,
                                       store.Backfill(backfill, objects, execution));
                 return Dump(Describe(report));
               });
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

  module.def("join", JoinViews);
}

void BindStore(nb::module_& module) {
  module.def("read_file", ReadFile);
  module.def("read_settings",
             [](Text file) { return Dump(RunEngine([&] { return ReadSettings(file); })); });

  nb::class_<FeatureStore> store_class(module, "Store");
  BindOnline(module, store_class);
  store_class
      .def("__init__",
           [](FeatureStore* self, Text settings, Text origin, Text repo_folder) {
             new (self) FeatureStore(
                 Check(InContext(Config::FromSettings(Json::parse(settings), repo_folder),
                                 ErrorKind::kConfig, origin)));
           })
      .def_prop_ro("project", [](const FeatureStore& store) { return store.config().project; })
      .def("apply", Apply)
      .def("backfill", BackfillView)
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
      .def("get_historical_features", GetHistoricalFeatures)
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
