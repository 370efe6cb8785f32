// featurewell-server: the feature server with no Python.

#include <csignal>
#include <iostream>

#include "api/preloading_reader.h"
#include "server/server.h"

namespace featurewell::server {
namespace {

Status Serve(const Options& options) {
  // Blocked before any thread starts, so that only `sigwait` gets them.
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGTERM);
  sigaddset(&stops, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  ARROW_ASSIGN_OR_RAISE(Config config, Config::Read(options.repository, options.settings_file));
  const FeatureStore store(std::move(config));
  ARROW_ASSIGN_OR_RAISE(const auto server, Server::Start(store, options, RefuseTransform));
  int received = 0;
  sigwait(&stops, &received);
  // A second one ends the process at once.
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
  return Status::OK();
}

}  // namespace
}  // namespace featurewell::server

int main(int count, char** arguments) {
  using namespace featurewell;
  bool is_usage_right = false;
  const Status outcome = Catching([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto options,
                          server::Options::Parse({arguments + 1, arguments + count},
                                                 /*takes_repository=*/true));
    is_usage_right = true;
    std::cout << options.help;
    return options.help.empty() ? server::Serve(options) : Status::OK();
  });
  if (outcome.ok()) return 0;
  std::cerr << "Error: " << outcome.message() << "\n";
  return is_usage_right ? 1 : 2;
}
