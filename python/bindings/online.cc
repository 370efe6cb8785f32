#include "online.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <arrow/table.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/feature_reader.h"
#include "messages.h"
#include "values.h"

namespace featurewell::python {
namespace {

using Text = const std::string&;
using Objects = const CallerObjects&;
using Answer = Result<std::string>;

Answer DumpOutcome(const Result<Outcome>& outcome) {
  ARROW_RETURN_NOT_OK(outcome);
  return Dump(ToJson(*outcome));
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
  for (const int64_t time : response.EventMicros(column)) {
    seconds.append(FloorDivide(time, 1'000'000));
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
      .def("store_failure",
           [](const OnlineResponse& self) {
             const std::string& text = self.store_failure.message();
             return nb::bytes(text.data(), text.size());
           })
      .def("fallbacks", &OnlineResponse::Fallbacks)
      .def("event_seconds", EventSeconds)
      .def("statuses", [](const OnlineResponse& self, size_t c) {
        const std::vector<ValueStatus> statuses = self.Statuses(c);
        return nb::bytes(statuses.data(), statuses.size());
      });
}

void BindReader(nb::module_& module) {
  nb::class_<FeatureReader>(module, "Reader")
      .def(
          "__init__",
          [](FeatureReader* self, const FeatureStore& store, Text request, nb::object transform) {
            const Json json = Json::parse(request);
            new (self)
                FeatureReader(store.serving(), Check(ReadFeatureRequest(json)),
                              json.value("service", ""), TransformWith(std::move(transform)));
          },
          nb::keep_alive<1, 2>())
      .def(
          "read",
          [](const FeatureReader& self, nb::handle given, std::optional<int64_t> now_us) {
            EntityRows rows = ReadEntityRows(given);
            rows.now_us = now_us;
            return RunEngine([&] { return self.Read(rows); });
          },
          nb::arg("rows").none(), nb::arg("now_us").none())
      .def(
          "search",
          [](const FeatureReader& self, std::vector<float> vector, int64_t top_k, Text metric,
             std::optional<int64_t> now_us) {
            const VectorQuery query{std::move(vector), top_k, metric, now_us};
            return RunEngine([&] { return self.Search(query); });
          },
          nb::arg("vector"), nb::arg("top_k"), nb::arg("metric"), nb::arg("now_us").none());
}

void BindTokens(nb::class_<FeatureStore>& store) {
  store
      .def("create_token",
           [](const FeatureStore& self, Text name, Text role, int64_t expires_us) {
             const Role known = Check(RoleNamed(role));
             return RunEngine([&] { return self.tokens().Create(name, known, expires_us); });
           })
      .def("revoke_token", [](const FeatureStore& self,
                              Text name) { RunEngine([&] { return self.tokens().Revoke(name); }); })
      .def("tokens", [](const FeatureStore& self) {
        Json all = Json::array();
        for (const Token& token : RunEngine([&] { return self.tokens().List(); })) {
          all.push_back({token.name, NameOf(token.role), token.created_us, token.expires_us});
        }
        return Dump(all);
      });
}

}  // namespace

void BindOnline(nb::module_& module, nb::class_<FeatureStore>& store) {
  BindResponse(module);
  BindReader(module);
  BindTokens(store);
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
            Execution execution;
            return RunEngine(
                [&] { return DumpOutcome(self.serving().RollBack(subject, to, {{}, execution})); });
          },
          nb::arg("subject"), nb::arg("to").none())
      .def("versions",
           [](const FeatureStore& self, Text json) {
             const Subject subject = Check(ReadSubject(Json::parse(json)));
             return Dump(ToJson(RunEngine([&] { return self.serving().Versions(subject); })));
           })
      .def("runs", [](const FeatureStore& self, int64_t limit) {
        Json runs = Json::array();
        for (const Run& run : RunEngine([&] { return self.serving().Runs(limit); })) {
          runs.push_back(ToJson(run));
        }
        return Dump(runs);
      });
}

}  // namespace featurewell::python
