#include <utility>

#include "stream/kafka.h"
#include "stream/outlet.h"

namespace featurewell::stream {
namespace {

class TopicOutlet final : public Outlet {
 public:
  explicit TopicOutlet(TopicWriter writer) : writer_(std::move(writer)) {}

  Result<std::vector<std::string>> Send(std::vector<Document> documents,
                                        int64_t /*computed_us*/) override {
    std::vector<TopicWriter::Outgoing> messages;
    messages.reserve(documents.size());
    for (Document& document : documents) {
      messages.push_back({std::move(document.id), std::move(document.json)});
    }
    ARROW_ASSIGN_OR_RAISE(const auto too_large, writer_.Write(messages));
    std::vector<std::string> refusals;
    refusals.reserve(too_large.size());
    for (const size_t place : too_large) {
      refusals.push_back(
          Concat("The features of ", Quote(messages[place].key), " are too large for the topic."));
    }
    return refusals;
  }

 private:
  TopicWriter writer_;
};

}  // namespace

Result<std::unique_ptr<Outlet>> OpenTopicOutlet(const Endpoint& topic) {
  ARROW_ASSIGN_OR_RAISE(TopicWriter writer, TopicWriter::Open(topic));
  return std::make_unique<TopicOutlet>(std::move(writer));
}

}  // namespace featurewell::stream
