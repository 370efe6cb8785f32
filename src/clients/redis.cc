#include "clients/redis.h"

#include <algorithm>
#include <utility>

#include <arrow/util/string.h>

#include "runtime/deadline.h"

namespace featurewell {
namespace {

using resp::Commands;
using resp::Replies;
using resp::Reply;

Status Refusal(std::string_view error) {
  // An unknown command's arguments, which Redis repeats, may be a password.
  error = error.substr(0, error.find(", with args"));
  const auto is = [&](std::string_view code) { return error.find(code) != std::string_view::npos; };
  if (is("READONLY") || is("LOADING") || is("CLUSTERDOWN") || is("MASTERDOWN")) {
    return Status::IOError(error);
  }
  std::string_view cure = "See the server's log.";
  if (is("OOM ")) cure = "Give Redis more memory: it must hold four versions during a publish.";
  if (is("NOAUTH") || is("WRONGPASS")) cure = "Check username and password in connection_string.";
  if (is("NOPERM")) cure = "Allow this user the keys 'fw:*' and their commands.";
  if (is("MOVED ")) cure = "This is a cluster: set redis_type: redis_cluster.";
  return Error(ErrorKind::kStore, "Redis answered: ", error, error.ends_with('.') ? " " : ". ",
               cure);
}

Status RequireNoError(std::span<const Reply> replies) {
  for (const Reply reply : replies) {
    if (reply[0].is_error()) return Refusal(reply[0].text);
  }
  return Status::OK();
}

Result<Replies> Converse(Socket& socket, std::string_view bytes, size_t count) {
  ARROW_RETURN_NOT_OK(socket.Write(bytes));
  return resp::Receive(socket, count);
}

void AddLogin(const RedisSettings::Login& login, Commands& commands) {
  if (!login.user.empty()) {
    commands.Add({"AUTH", login.user, login.password});
  } else if (!login.password.empty()) {
    commands.Add({"AUTH", login.password});
  }
}

std::string_view FieldOf(std::string_view info, std::string_view name) {
  const size_t at = info.find(Concat("\n", name, ":"));
  if (at == std::string_view::npos) return "";
  info.remove_prefix(at + name.size() + 2);
  return info.substr(0, info.find('\r'));
}

/// A user who may not call INFO gets an error, in which there is nothing to object to.
Status CheckInfo(std::string_view info, const RedisSettings& settings) {
  if (settings.topology == RedisSettings::Topology::kSentinel && FieldOf(info, "role") == "slave") {
    return Status::IOError("it is no longer the master");
  }
  const std::string_view policy = FieldOf(info, "maxmemory_policy");
  const bool evicts = policy.starts_with("allkeys") ||
                      (settings.has_expiring_keys && policy.starts_with("volatile"));
  if (!evicts || FieldOf(info, "maxmemory") == "0") return Status::OK();
  return Error(ErrorKind::kStore, "Redis may evict features, since its maxmemory-policy is ",
               policy, ". Set that to noeviction.");
}

}  // namespace

Status Redis::Broken(const Status& status, const std::string& address) const {
  if (status.ok() || KindOf(status)) return status;
  ++breaks_;
  pool_.Clear();
  ForgetNodes();
  return WithKind(status.WithMessage("Cannot use Redis at ", address, ": ", status.message(),
                                     ". Check that it is running, and connection_string."),
                  ErrorKind::kStore);
}

Result<std::unique_ptr<Socket>> Redis::Connect(const std::string& address) const {
  if (auto idle = pool_.Take(address)) return idle;
  ARROW_ASSIGN_OR_RAISE(auto socket, Socket::Connect(address, settings_.socket));
  Commands greeting;
  AddLogin(settings_.login, greeting);
  if (!settings_.database.empty() && !is_cluster()) greeting.Add({"SELECT", settings_.database});
  greeting.Add({"INFO"});
  ARROW_ASSIGN_OR_RAISE(const Replies answer, Converse(*socket, greeting.bytes(), greeting.size()));
  ARROW_RETURN_NOT_OK(RequireNoError(std::span(answer.replies).first(greeting.size() - 1)));
  ARROW_RETURN_NOT_OK(CheckInfo(answer.replies.back()[0].text, settings_));
  return socket;
}

Result<Replies> Redis::RunOn(const std::string& address, std::string_view bytes,
                             size_t count) const {
  auto socket = Connect(address);
  auto replies = socket.ok() ? Converse(**socket, bytes, count) : socket.status();
  if (!replies.ok()) return Broken(replies.status(), address);
  pool_.Return(address, std::move(*socket));
  return replies;
}

Result<Redis::Nodes> Redis::AskForNodes(const std::string& address) const {
  if (settings_.topology == RedisSettings::Topology::kSingle) return Nodes{{address}};
  Commands question;
  AddLogin(is_cluster() ? settings_.login : settings_.sentinel_login, question);
  if (is_cluster()) {
    question.Add({"CLUSTER", "SLOTS"});
  } else {
    question.Add({"SENTINEL", "get-master-addr-by-name", settings_.sentinel_master});
  }
  ARROW_ASSIGN_OR_RAISE(const auto socket, Socket::Connect(address, settings_.socket));
  ARROW_ASSIGN_OR_RAISE(const Replies answer, Converse(*socket, question.bytes(), question.size()));
  ARROW_RETURN_NOT_OK(RequireNoError(answer.replies));
  const Reply reply = answer.replies.back();
  if (reply.size() < 3) {
    return Status::IOError(is_cluster() ? "the cluster has no slots"
                                        : "it knows no master " + Quote(settings_.sentinel_master));
  }
  if (!is_cluster()) return Nodes{{Concat(reply[1].text, ":", reply[2].text)}};
  Nodes nodes{.of_slots = std::vector<uint16_t>(resp::kSlots)};
  // Each range is its first slot, its last, and then an array that starts with the master's
  // address.
  for (const Reply range : resp::ElementsOf(reply)) {
    const std::string_view host = range[4].number > 0
                                      ? range[4].text
                                      : std::string_view(address).substr(0, address.rfind(':'));
    const std::string master = Concat(host, ":", range[5].number);
    const auto node = std::ranges::find(nodes.addresses, master) - nodes.addresses.begin();
    if (node == std::ssize(nodes.addresses)) nodes.addresses.push_back(master);
    for (auto slot = range[1].number; slot <= range[2].number; ++slot) {
      nodes.of_slots.at(static_cast<size_t>(slot)) = static_cast<uint16_t>(node);
    }
  }
  return nodes;
}

Result<std::shared_ptr<const Redis::Nodes>> Redis::FindNodes() const {
  if (const std::scoped_lock lock(known_->mutex); known_->nodes) return known_->nodes;
  Status failure;
  for (const std::string& address : settings_.addresses) {
    Result<Nodes> nodes = AskForNodes(address);
    if (nodes.ok()) {
      const std::scoped_lock lock(known_->mutex);
      return known_->nodes = std::make_shared<const Nodes>(*std::move(nodes));
    }
    failure = nodes.status();
  }
  return Broken(failure, settings_.addresses.back());
}

void Redis::ForgetNodes() const {
  const std::scoped_lock lock(known_->mutex);
  known_->nodes = nullptr;
}

Result<Redis::Exchange> Redis::Start(const Commands& commands) const {
  ARROW_ASSIGN_OR_RAISE(const auto nodes, FindNodes());
  Exchange exchange;
  exchange.redis_ = this;
  exchange.commands_ = &commands;
  exchange.legs_.resize(nodes->addresses.size());
  std::vector<std::string> bytes(is_cluster() ? nodes->addresses.size() : 0);
  for (size_t command = 0; command < commands.size(); ++command) {
    const size_t node = is_cluster() ? nodes->of_slots[commands.SlotOf(command)] : 0;
    exchange.legs_[node].commands.push_back(command);
    if (is_cluster()) bytes[node] += commands.BytesOf(command);
  }
  for (size_t node = 0; node < exchange.legs_.size(); ++node) {
    Exchange::Leg& leg = exchange.legs_[node];
    if (leg.commands.empty()) continue;
    leg.address = nodes->addresses[node];
    Status sent = Connect(leg.address).Value(&leg.socket);
    if (sent.ok()) sent = leg.socket->Write(is_cluster() ? bytes[node] : commands.bytes());
    if (!sent.ok()) return Broken(sent, leg.address);
  }
  return exchange;
}

Result<Replies> Redis::Exchange::Finish() && {
  Replies all{.replies = std::vector<Reply>(commands_->size())};
  for (Leg& leg : legs_) {
    if (leg.commands.empty()) continue;
    Result<Replies> own = resp::Receive(*leg.socket, leg.commands.size());
    if (!own.ok()) return redis_->Broken(own.status(), leg.address);
    redis_->pool_.Return(leg.address, std::move(leg.socket));
    std::ranges::move(own->memory, std::back_inserter(all.memory));
    for (size_t i = 0; i < leg.commands.size(); ++i) {
      Reply& reply = all.replies[leg.commands[i]] = own->replies[i];
      if (!reply[0].is_error()) continue;
      const Status followed = redis_->Follow(commands_->BytesOf(leg.commands[i]), reply, all);
      if (!followed.ok()) return redis_->Broken(followed, leg.address);
    }
  }
  return all;
}

/// Follows a cluster's "MOVED slot address" or "ASK slot address", and waits out its "TRYAGAIN".
Status Redis::Follow(std::string_view command, Reply& reply, Replies& replies) const {
  constexpr int kMostHops = 200;
  for (int hop = 0; is_cluster() && reply[0].is_error() && hop < kMostHops; ++hop) {
    const auto words = arrow::internal::SplitString(reply[0].text, ' ');
    Commands again;
    std::string address(words.back());
    if (words[0] == "ASK") {
      again.Add({"ASKING"});
    } else if (words[0] == "MOVED") {
      ForgetNodes();
    } else if (words[0] == "TRYAGAIN") {
      BackOff(hop);
      address = settings_.addresses.front();
    } else {
      break;
    }
    ARROW_ASSIGN_OR_RAISE(Replies answer,
                          RunOn(address, again.bytes() + std::string(command), again.size() + 1));
    reply = answer.replies.back();
    std::ranges::move(answer.memory, std::back_inserter(replies.memory));
  }
  return RequireNoError({&reply, 1});
}

Result<Replies> Redis::Run(const Commands& commands) const {
  const auto attempt = [&]() -> Result<Replies> {
    ARROW_ASSIGN_OR_RAISE(Exchange exchange, Start(commands));
    return std::move(exchange).Finish();
  };
  const auto began = std::chrono::steady_clock::now();
  Result<Replies> replies = attempt();
  // A server that has been silent is not worth a second wait.
  const auto patience =
      Deadline::Allowed(std::min(settings_.socket.timeout, settings_.socket.connect_timeout));
  if (!replies.status().IsIOError() || std::chrono::steady_clock::now() - began >= patience) {
    return replies;
  }
  return attempt();
}

Status Redis::Scan(const std::string& pattern,
                   const std::function<Status(std::span<const std::string_view>)>& visit) const {
  ARROW_ASSIGN_OR_RAISE(const auto nodes, FindNodes());
  for (const std::string& address : nodes->addresses) {
    std::string cursor = "0";
    do {
      Commands scan;
      scan.Add({"SCAN", cursor, "MATCH", pattern, "COUNT", "4000"});
      ARROW_ASSIGN_OR_RAISE(const Replies answer, RunOn(address, scan.bytes(), 1));
      ARROW_RETURN_NOT_OK(Broken(RequireNoError(answer.replies), address));
      cursor = answer.replies[0][1].text;
      std::vector<std::string_view> keys;
      for (const resp::Value& key : answer.replies[0].subspan(3)) keys.push_back(key.text);
      if (!keys.empty()) ARROW_RETURN_NOT_OK(visit(keys));
    } while (cursor != "0");
  }
  return Status::OK();
}

Status Redis::RequireNoEviction() const {
  ARROW_ASSIGN_OR_RAISE(const auto nodes, FindNodes());
  Commands info;
  info.Add({"INFO"});
  for (const std::string& address : nodes->addresses) {
    ARROW_ASSIGN_OR_RAISE(const Replies answer, RunOn(address, info.bytes(), 1));
    ARROW_RETURN_NOT_OK(Broken(CheckInfo(answer.replies[0][0].text, settings_), address));
  }
  return Status::OK();
}

}  // namespace featurewell
