#include "server/grpc_server.h"

#include <fstream>
#include <iterator>
#include <utility>

#include <absl/synchronization/mutex.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/impl/rpc_service_method.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>
#include <protozero/pbf_writer.hpp>

#include "server/grpc_messages.h"

namespace featurewell::server {
namespace {

using grpc::ByteBuffer;
using grpc::ServerContext;

struct Rpc {
  Service& service;
  const Call& call;
  ServerContext& context;
  std::string_view message;
};

std::string_view MetadataOf(const ServerContext& context, const char* name) {
  const auto found = context.client_metadata().find(name);
  if (found == context.client_metadata().end()) return "";
  return {found->second.data(), found->second.size()};
}

grpc::StatusCode CodeOf(const Status& failure) {
  using enum grpc::StatusCode;
  if (KindOf(failure) == ErrorKind::kOverloaded) return RESOURCE_EXHAUSTED;
  if (KindOf(failure) == ErrorKind::kRequestFieldsMissing) return INVALID_ARGUMENT;
  switch (HttpStatusOf(failure)) {
    case 401:
      return UNAUTHENTICATED;
    case 403:
      return PERMISSION_DENIED;
    case 404:
      return NOT_FOUND;
    case 409:
      return FAILED_PRECONDITION;
    case 500:
      return INTERNAL;
    case 501:
      return UNIMPLEMENTED;
    case 503:
      return UNAVAILABLE;
    default:
      return INVALID_ARGUMENT;
  }
}

Result<std::string> GetInfo(const Rpc& /*rpc*/) {
  std::string info;
  protozero::pbf_writer(info).add_string(1, FEATUREWELL_VERSION);
  return info;
}

Result<std::string> GetFeatures(const Rpc& rpc) {
  ARROW_ASSIGN_OR_RAISE(const GrpcRead read,
                        GrpcRead::Parse(rpc.message, rpc.service.options().most_rows));
  ARROW_ASSIGN_OR_RAISE(const ResponsePtr response,
                        rpc.service.Read(rpc.call, read.choice, read.rows));
  if (response->is_degraded()) {
    rpc.context.AddInitialMetadata("featurewell-degraded", FallbackHeader(*response));
  }
  return GrpcAnswer(*response, read.wants_versions);
}

template <bool kIsPush>
Result<std::string> Write(const Rpc& rpc) {
  ARROW_ASSIGN_OR_RAISE(GrpcWrite write, GrpcWrite::Parse(rpc.message, kIsPush));
  write.push.idempotency_key = MetadataOf(rpc.context, "idempotency-key");
  ARROW_ASSIGN_OR_RAISE(const DeclaredTypes declared,
                        TypesFor(*rpc.service.store().serving().project(), write.push));
  ARROW_ASSIGN_OR_RAISE(const EntityRows row, write.Row(declared));
  ARROW_RETURN_NOT_OK(rpc.service.Push(rpc.call, std::move(write.push), row));
  std::string done;
  protozero::pbf_writer(done).add_bool(1, true);
  return done;
}

/// Its methods take and give bytes, so that no protobuf library or generated code is needed.
class Methods final : public grpc::Service {
 public:
  explicit Methods(server::Service& service) : service_(&service) {
    Add("/feast.serving.ServingService/GetFeastServingInfo", Role::kNone, GetInfo);
    Add("/feast.serving.ServingService/GetOnlineFeatures", Role::kRead, GetFeatures);
    Add("/GrpcFeatureServer/GetOnlineFeatures", Role::kRead, GetFeatures);
    Add("/GrpcFeatureServer/Push", Role::kWrite, Write<true>);
    Add("/GrpcFeatureServer/WriteToOnlineStore", Role::kWrite, Write<false>);
  }

 private:
  using Handle = Result<std::string> (*)(const Rpc&);

  void Add(const char* name, Role role, Handle handle) {
    const auto run = [=](Methods* self, ServerContext* context, const ByteBuffer* request,
                         ByteBuffer* response) {
      Call call{.route = name};
      call.Identify(MetadataOf(*context, "x-request-id"));
      context->AddInitialMetadata("x-request-id", call.id);
      const Status outcome = self->Answer(call, role, handle, *context, *request, *response);
      self->service_->Conclude(call, HttpStatusOf(outcome), outcome);
      // A client's usual limit for metadata is 8 KB.
      return outcome.ok() ? grpc::Status::OK
                          : grpc::Status(CodeOf(outcome), outcome.message().substr(0, 2000));
    };
    AddMethod(new grpc::internal::RpcServiceMethod(
        name, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<Methods, ByteBuffer, ByteBuffer>(run, this)));
  }

  Status Answer(Call& call, Role role, Handle handle, ServerContext& context,
                const ByteBuffer& request, ByteBuffer& response) const {
    Access& access = service_->access();
    ARROW_RETURN_NOT_OK(access.CheckOrigin("", MetadataOf(context, "origin"), ""));
    ARROW_ASSIGN_OR_RAISE(call.user, access.Check(MetadataOf(context, "authorization"), role));
    return service_->Admit(call, [&]() -> Status {
      grpc::Slice whole;
      if (!request.TrySingleSlice(&whole).ok()) request.DumpToSingleSlice(&whole);
      const std::string_view message(reinterpret_cast<const char*>(whole.begin()), whole.size());
      ARROW_ASSIGN_OR_RAISE(const std::string answer, handle({*service_, call, context, message}));
      const grpc::Slice copy(answer);
      response = ByteBuffer(&copy, 1);
      return Status::OK();
    });
  }

  server::Service* service_;
};

std::shared_ptr<grpc::ServerCredentials> CredentialsOf(const Options& options) {
  if (options.key_file.empty()) return grpc::InsecureServerCredentials();
  const auto read = [](const std::string& path) {
    std::ifstream file(path);
    return std::string(std::istreambuf_iterator<char>(file), {});
  };
  grpc::SslServerCredentialsOptions tls;
  tls.pem_key_cert_pairs.push_back({read(options.key_file), read(options.certificate_file)});
  return grpc::SslServerCredentials(tls);
}

class Started final : public GrpcServer {
 public:
  Started(Service& service, uint16_t port) : service_(&service), methods_(service) {
    const Options& options = service.options();
    // Debian builds Abseil to look for a deadlock at every lock that gRPC takes.
    absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    builder.AddListeningPort(JoinAddress(options.host, port), CredentialsOf(options), &port_);
    builder.RegisterService(&methods_);
    builder.SetMaxReceiveMessageSize(
        static_cast<int>(std::min<size_t>(options.most_body_bytes, INT32_MAX)));
    // Or a second server would silently share the port.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, options.idle_seconds * 1000);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, 2 * options.shed_above);
    // With fewer, it starts and ends a thread for most calls.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, options.shed_above);
    builder.SetResourceQuota(grpc::ResourceQuota().SetMaxThreads(options.shed_above + 64));
    server_ = builder.BuildAndStart();
  }

  bool has_started() const { return server_ != nullptr; }
  uint16_t port() const override { return static_cast<uint16_t>(port_); }

  void NoteHealth() override {
    for (const char* name : {"", "feast.serving.ServingService", "GrpcFeatureServer"}) {
      server_->GetHealthCheckService()->SetServingStatus(name, service_->Health().ok());
    }
  }

  void Drain(std::chrono::steady_clock::time_point end) override {
    server_->Shutdown(std::chrono::system_clock::now() + (end - std::chrono::steady_clock::now()));
  }

 private:
  Service* service_;
  Methods methods_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

Result<std::unique_ptr<GrpcServer>> GrpcServer::Start(Service& service, uint16_t port) {
  auto server = std::make_unique<Started>(service, port);
  if (!server->has_started()) {
    return Error(ErrorKind::kServer, "Cannot serve gRPC on ",
                 JoinAddress(service.options().host, port),
                 ". Check that the port is free, and any files of --cert and --key.");
  }
  server->NoteHealth();
  return server;
}

}  // namespace featurewell::server
