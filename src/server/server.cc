#include "server/server.h"

#include <sys/resource.h>

#include <utility>

#include "runtime/limits.h"
#include "runtime/periodic.h"

namespace featurewell::server {
namespace {

/// The usual soft limit of 1,024 is less than the connections that we take.
void AllowManyFiles() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace

Result<std::unique_ptr<Server>> Server::Start(const FeatureStore& store, Options options,
                                              Transformer transformer) {
  AllowManyFiles();
  KeepFreedMemory(/*largest=*/8 << 20);
  std::unique_ptr<Server> server(new Server);
  ARROW_ASSIGN_OR_RAISE(server->service_,
                        Service::Start(store, std::move(options), std::move(transformer)));
  Service& service = *server->service_;
  const Options& own = service.options();
  Json where{{"project", store.config().project}, {"tls", !own.key_file.empty()}};
  if (own.http_port) {
    ARROW_ASSIGN_OR_RAISE(server->http_, HttpServer::Start(service, *own.http_port));
    where["http"] = JoinAddress(own.host, server->http_->port());
  }
  if (own.grpc_port) {
    ARROW_ASSIGN_OR_RAISE(server->grpc_, GrpcServer::Start(service, *own.grpc_port));
    where["grpc"] = JoinAddress(own.host, server->grpc_->port());
    server->health_ = Periodically(std::chrono::milliseconds(250),
                                   [grpc = server->grpc_.get()] { grpc->NoteHealth(); });
  }
  server->is_listening_ = true;
  Log::Write(Log::Level::kInfo, "listening", where);
  return server;
}

Server::~Server() {
  using std::chrono::seconds;
  if (!is_listening_) return;
  std::ignore = Catching([&] {
    Log::Write(Log::Level::kInfo, "draining");
    service_->BeginToStop();
    std::this_thread::sleep_for(seconds(service_->options().drain_delay_seconds));
    health_ = {};
    const auto end = std::chrono::steady_clock::now() + seconds(service_->options().drain_seconds);
    const std::jthread grpc_drain([&] {
      if (!grpc_) return;
      grpc_->NoteHealth();
      grpc_->Drain(end);
    });
    if (http_) http_->Drain(end);
    service_->Cancel(end);
    return Status::OK();
  });
}

}  // namespace featurewell::server
