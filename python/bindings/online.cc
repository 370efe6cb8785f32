#include "online.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/table.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "messages.h"
#include "values.h"

namespace featurewell::python {
namespace {

using Text = const std::string&;
using Objects = const CallerObjects&;
using Answer = Result<std::string>;

Answer DumpOutcome(const Result<Serving::Outcome>& outcome) {
  ARROW_RETURN_NOT_OK(outcome);
  return Dump({{"run", ToJson(outcome->run)}, {"versions", Describe(outcome->versions)}});
}

std::string PublishViews(const FeatureStore& store, const nb::object& call) {
  return Serve(call, [&](const Json& json, Objects objects, Execution& execution) -> Answer {
    std::vector<Subject> subjects;
    for (const Json& subject : json.at("subjects")) {
      ARROW_ASSIGN_OR_RAISE(subjects.emplace_back(), ReadSubject(subject));
    }
    return DumpOutcome(
        store.serving().Publish(subjects, ReadPublishRequest(json), {objects, execution}));
  });
}

std::string PushRows(const FeatureStore& store, const nb::object& call) {
  return Serve(call, [&](const Json& json, Objects objects, Execution& execution) {
    const PushRequest request{
        json.at("push_source"), json.at("view"),      objects.tables.at("rows"), json.at("online"),
        json.at("offline"),     json.at("transform"), json.at("idempotency_key")};
    return DumpOutcome(store.serving().Push(request, {objects, execution}));
  });
}

std::string DeleteOnline(const FeatureStore& store, const nb::object& call) {
  return Serve(call, [&](const Json& json, Objects objects, Execution& execution) {
    return DumpOutcome(
        store.serving().Delete(json.at("view"), objects.tables.at("keys"), {objects, execution}));
  });
}

nb::object AsTuple(const HotIds& hot) {
  if (!hot.ids) return nb::none();
  return nb::make_tuple(hot.number, hot.published_us,
                        ExportColumn(std::make_shared<arrow::ChunkedArray>(hot.ids)));
}

nb::object StoreHotIds(const FeatureStore& store, const nb::object& call) {
  return AsTuple(
      Serve(call, [&](const Json& json, Objects objects, Execution& execution) -> Result<HotIds> {
        HotLabels labels{.top = json.at("top")};
        ArrayPtr ids;
        if (json.contains("labels")) {
          ARROW_ASSIGN_OR_RAISE(labels.labels, FromJson<Source>(json.at("labels")));
          labels.within = ReadInstant(json.at("within_us"));
        } else {
          ARROW_ASSIGN_OR_RAISE(const auto batch, objects.tables.at("ids")->CombineChunksToBatch());
          ids = batch->column(0);
        }
        return store.serving().SetHotIds(json.at("entity"), ids, labels, {objects, execution});
      }));
}

nb::list EventSeconds(const OnlineResponse& response, size_t column) {
  nb::list seconds;
  for (const Nanos time : response.EventTimes(column)) {
    seconds.append(static_cast<int64_t>(FloorDivideNanos(time, kNanosPerSecond)));
  }
  return seconds;
}

void BindResponse(nb::module_& module) {
  nb::class_<OnlineResponse>(module, "Response")
      .def("to_dict",
           [](const OnlineResponse& self, bool with_times) {
             nb::dict columns;
             for (size_t c = 0; c < self.size(); ++c) {
               const std::string& name = self.column(c).name;
               columns[nb::str(name.data(), name.size())] = ToList(self.values(c));
               if (with_times) columns[nb::cast(name + "__ts")] = EventSeconds(self, c);
             }
             return columns;
           })
      .def("to_batch",
           [](const OnlineResponse& self) { return ExportBatch(Check(self.ToBatch())); })
      .def("names", [](const OnlineResponse& self) { return NamesOf(*self.columns); })
      .def("is_key",
           [](const OnlineResponse& self, size_t c) { return self.columns->at(c).is_key; })
      .def("is_shared", &OnlineResponse::IsShared)
      .def("event_seconds", EventSeconds)
      .def("statuses", [](const OnlineResponse& self, size_t c) {
        const std::vector<ValueStatus> statuses = self.Statuses(c);
        return nb::bytes(statuses.data(), statuses.size());
      });
}

void BindReader(nb::module_& module) {
  nb::class_<OnlineReader>(module, "Reader")
      .def("__init__",
           [](OnlineReader* self, const FeatureStore& store, Text request, nb::object transform) {
             const FeatureRequest features = Check(ReadFeatureRequest(Json::parse(request)));
             new (self) OnlineReader(store.serving().project(), {features},
                                     TransformWith(std::move(transform)));
           })
      .def(
          "read",
          [](const OnlineReader& self, nb::handle given, std::optional<int64_t> now_us) {
            EntityRows rows = ReadEntityRows(given);
            rows.now_us = now_us;
            return RunEngine([&] { return self.Read(rows); });
          },
          nb::arg("rows").none(), nb::arg("now_us").none());
}

}  // namespace

void BindOnline(nb::module_& module, nb::class_<FeatureStore>& store) {
  BindResponse(module);
  BindReader(module);
  store.def("publish", PublishViews)
      .def("push", PushRows)
      .def("delete_online", DeleteOnline)
      .def("set_hot_ids", StoreHotIds)
      .def(
          "hot_ids",
          [](const FeatureStore& self, Text entity, std::optional<int64_t> number) {
            return AsTuple(
                RunEngine([&] { return GetHotIds(*self.serving().project(), entity, number); }));
          },
          nb::arg("entity"), nb::arg("number").none())
      .def(
          "rollback",
          [](const FeatureStore& self, Text json, std::optional<int64_t> to) {
            const Subject subject = Check(ReadSubject(Json::parse(json)));
            return RunEngine([&] { return DumpOutcome(self.serving().RollBack(subject, to)); });
          },
          nb::arg("subject"), nb::arg("to").none())
      .def("versions",
           [](const FeatureStore& self, Text json) {
             const Subject subject = Check(ReadSubject(Json::parse(json)));
             return Dump(Describe(
                 RunEngine([&] { return ListVersions(*self.serving().project(), subject); })));
           })
      .def("runs",
           [](const FeatureStore& self, int64_t limit) {
             Json runs = Json::array();
             for (const Run& run :
                  RunEngine([&] { return self.serving().project()->runs().Newest(limit); })) {
               runs.push_back(ToJson(run));
             }
             return Dump(runs);
           })
      .def(
          "search",
          [](const FeatureStore& self, const OnlineReader& reader, std::vector<float> vector,
             int64_t top_k, Text metric, std::optional<int64_t> now_us) {
            const VectorQuery query{std::move(vector), top_k, metric, now_us};
            return RunEngine([&] { return self.serving().search().Find(reader, query); });
          },
          nb::arg("reader"), nb::arg("vector"), nb::arg("top_k"), nb::arg("metric"),
          nb::arg("now_us").none());
}

}  // namespace featurewell::python
