#include <utility>

#include <arrow/util/uri.h>

#include "model/json_text.h"
#include "stream/outlet.h"
#include "stream/web_service.h"

namespace featurewell::stream {
namespace {

/// The bulk API of Elasticsearch and OpenSearch. A document's version is the time of its values, so
/// of two workers the one that read later wins.
class SearchIndex final : public Outlet {
 public:
  SearchIndex(WebService server, const std::string& index)
      : server_(std::move(server)), path_("/" + arrow::util::UriEscape(index)) {}

  Result<std::vector<std::string>> Send(std::vector<Document> documents,
                                        int64_t computed_us) override {
    constexpr size_t kBulkBytes = size_t{4} << 20U;
    // A longer one fails the whole request.
    constexpr size_t kLongestId = 512;
    const std::string version =
        Concat(R"(,"version_type":"external_gte","version":)", computed_us, "}}\n");
    std::vector<std::string> refusals;
    std::string bulk;
    for (const Document& document : documents) {
      if (document.id.empty() || document.id.size() > kLongestId) {
        refusals.push_back(Concat("The key ", Quote(document.id), " is no id: that has 1 to ",
                                  kLongestId, " bytes."));
        continue;
      }
      AppendJsonString(bulk += R"({"index":{"_id":)", document.id);
      bulk.append(version).append(document.json).push_back('\n');
      if (bulk.size() >= kBulkBytes) {
        ARROW_RETURN_NOT_OK(SendBulk(std::exchange(bulk, {}), refusals));
      }
    }
    if (!bulk.empty()) ARROW_RETURN_NOT_OK(SendBulk(std::move(bulk), refusals));
    return refusals;
  }

  Status DropBefore(int64_t computed_us) override {
    // An index keeps times to the millisecond.
    const Json older{
        {"query",
         {{"range", {{kComputedAt, {{"lt", computed_us / 1000}, {"format", "epoch_millis"}}}}}}}};
    ARROW_RETURN_NOT_OK(Post("/_refresh?ignore_unavailable=true", ""));
    return Post("/_delete_by_query?ignore_unavailable=true&conflicts=proceed&refresh=true",
                Dump(older))
        .status();
  }

  bool takes_any_float() const override { return false; }

 private:
  Result<Json> Post(const std::string& action, std::string body,
                    std::string_view type = "application/json") const {
    ARROW_ASSIGN_OR_RAISE(const http::Message response,
                          server_.Send("POST", path_ + action, std::move(body), type));
    Json answer = Json::parse(response.body, nullptr, /*allow_exceptions=*/false);
    if (response.status == 200 && answer.is_object()) return answer;
    return server_.Refusal(response);
  }

  Status SendBulk(std::string bulk, std::vector<std::string>& refusals) const {
    ARROW_ASSIGN_OR_RAISE(const Json answer,
                          Post("/_bulk?filter_path=errors,items.*.error,items.*.status",
                               std::move(bulk), "application/x-ndjson"));
    if (!answer.at("errors").get<bool>()) return Status::OK();
    for (const Json& item : answer.at("items")) {
      const Json& outcome = item.at("index");
      const int status = outcome.at("status");
      // A conflict means that it has newer values.
      if (!outcome.contains("error") || status == 409) continue;
      const std::string type = outcome["error"].value("type", "");
      const std::string reason = Concat("The index refused a document: ",
                                        Dump(outcome["error"].value("reason", Json(type))));
      // Any other, such as an index that is closed or busy, would lose documents that are in order.
      const bool is_its_own_fault = type.ends_with("parsing_exception") ||
                                    type == "illegal_argument_exception" ||
                                    type == "strict_dynamic_mapping_exception";
      if (!is_its_own_fault) return Error(ErrorKind::kServer, reason);
      refusals.push_back(reason);
    }
    return Status::OK();
  }

  WebService server_;
  std::string path_;
};

}  // namespace

Result<std::unique_ptr<Outlet>> OpenSearchIndex(const Endpoint& index) {
  ARROW_ASSIGN_OR_RAISE(WebService server, WebService::Open(index));
  return std::make_unique<SearchIndex>(std::move(server), index.name);
}

}  // namespace featurewell::stream
