#include "api/store_settings.h"

#include <array>
#include <map>
#include <memory>
#include <utility>

#include "api/settings.h"
#include "online/feast_redis.h"
#include "online/stores/stores.h"

namespace featurewell {
namespace {

using namespace settings;
using StorePtr = std::shared_ptr<const OnlineStore>;

// clang-format off
const StoreKeys kOnlineKeys{
    {"sqlite", {"path", "vector_enabled", "vector_len", "text_search_enabled", "similarity"}},
    {"redis", {"connection_string", "redis_type", "sentinel_master", "key_ttl_seconds", "layout",
               "full_scan_for_deletion", "skip_dedup", "client", "read_from", "client_az"}},
    {"postgres", {"host", "port", "database", "db_schema", "user", "password", "sslmode",
                  "sslkey_path", "sslcert_path", "sslrootcert_path", "conn_type", "min_conn",
                  "max_conn", "keepalives_idle", "vector_enabled"}},
    {"remote", {"path", "cert", "timeout_seconds", "connection_pool_size",
                "connection_idle_timeout", "connection_retries"}},
    {"mongodb", {"connection_string", "database_name", "collection_suffix", "client_kwargs",
                 "vector_enabled", "similarity"}}};
// clang-format on

struct StoreReader {
  Result<StorePtr> Read(const std::string& name, const Json& section,
                        const std::string& where) const {
    ARROW_ASSIGN_OR_RAISE(const std::string type,
                          CheckStore(section, where, "sqlite", kOnlineKeys));
    if (type == "remote" && where != "online_store") {
      return Invalid("a server stands for all stores, so it cannot be ", where,
                     ". Make it the online_store.");
    }
    if (type == "mongodb" || type == "remote") return nullptr;
    const auto read = type == "sqlite"  ? &StoreReader::Embedded
                      : type == "redis" ? &StoreReader::OnRedis
                                        : &StoreReader::OnPostgres;
    return InContext((this->*read)(name, section), ErrorKind::kConfig, "under " + where);
  }

  Result<StorePtr> Embedded(const std::string& name, const Json& section) const {
    ARROW_ASSIGN_OR_RAISE(
        const std::string path,
        TextOf(section, "path", Concat("data/", name == kDefaultStore ? "online" : name, ".db")));
    const auto folder = (repo_folder / (path + ".featurewell") / project).lexically_normal();
    return std::make_shared<OnlineStore>(name, MakeEmbeddedStore(folder));
  }

  Result<StorePtr> OnRedis(const std::string& name, const Json& section) const {
    ARROW_ASSIGN_OR_RAISE(const std::string connection,
                          TextOf(section, "connection_string", "localhost:6379"));
    ARROW_ASSIGN_OR_RAISE(RedisSettings redis, RedisSettings::Parse(connection));
    ARROW_ASSIGN_OR_RAISE(
        const size_t topology,
        ChoiceOf(section, "redis_type", {"redis", "redis_cluster", "redis_sentinel"}));
    redis.topology = static_cast<RedisSettings::Topology>(topology);
    if (redis.topology == RedisSettings::Topology::kSingle) redis.addresses.resize(1);
    ARROW_ASSIGN_OR_RAISE(redis.sentinel_master, TextOf(section, "sentinel_master", "mymaster"));
    ARROW_ASSIGN_OR_RAISE(const int64_t ttl, CountOf(section, "key_ttl_seconds", 0));
    redis.has_expiring_keys = ttl > 0;
    ARROW_ASSIGN_OR_RAISE(const size_t layout,
                          ChoiceOf(section, "layout", {"featurewell", "feast"}));
    if (layout == 0) {
      return std::make_shared<OnlineStore>(name, MakeRedisStore(std::move(redis), project, ttl));
    }
    ARROW_ASSIGN_OR_RAISE(const size_t is_older,
                          ChoiceOf(all, "entity_key_serialization_version", {"3", "2"}));
    return std::make_shared<OnlineStore>(
        name, std::make_shared<FeastRedis>(std::move(redis), project, is_older == 1 ? 2 : 3, ttl));
  }

  Result<StorePtr> OnPostgres(const std::string& name, const Json& section) const {
    struct Keyword {
      const char* ours;
      const char* of_libpq;
      const char* otherwise;
    };
    constexpr std::array<Keyword, 10> kKeywords{{{"host", "host", "localhost"},
                                                 {"port", "port", "5432"},
                                                 {"database", "dbname", ""},
                                                 {"user", "user", ""},
                                                 {"password", "password", ""},
                                                 {"sslmode", "sslmode", "require"},
                                                 {"sslkey_path", "sslkey", ""},
                                                 {"sslcert_path", "sslcert", ""},
                                                 {"sslrootcert_path", "sslrootcert", ""},
                                                 {"keepalives_idle", "keepalives_idle", "10"}}};
    StringMap keywords{{"connect_timeout", "5"},
                       {"tcp_user_timeout", "30000"},
                       {"application_name", "featurewell"}};
    for (const Keyword& keyword : kKeywords) {
      ARROW_ASSIGN_OR_RAISE(keywords[keyword.of_libpq],
                            TextOf(section, keyword.ours, keyword.otherwise));
    }
    ARROW_ASSIGN_OR_RAISE(const std::string schema, TextOf(section, "db_schema", "public"));
    ARROW_ASSIGN_OR_RAISE(const int64_t most, CountOf(section, "max_conn", 20));
    if (most == 0) return Invalid("max_conn is 0. Allow at least one connection.");
    return std::make_shared<OnlineStore>(
        name, MakePostgresStore(std::move(keywords), most, schema, project));
  }

  const Json& all;
  const std::string& project;
  const std::filesystem::path& repo_folder;
};

}  // namespace

Result<OnlineStores> ReadOnlineStores(const Json& settings, const std::string& project,
                                      const std::filesystem::path& repo_folder) {
  const StoreReader reader{settings, project, repo_folder};
  OnlineStores stores;
  ARROW_ASSIGN_OR_RAISE(
      stores[kDefaultStore],
      reader.Read(kDefaultStore, SectionOf(settings, "online_store", "type"), "online_store"));
  const Json named = settings.value("online_stores", Json());
  if (!named.is_null() && !named.is_object()) {
    return Invalid("expected a section for each name under online_stores.");
  }
  for (const auto& [name, section] : named.items()) {
    if (name == kDefaultStore && settings.contains("online_store")) {
      return Invalid(
          "online_store is the store named 'default'. Rename the one under online_stores.");
    }
    if (name == kCacheFallback || name == kDefaultsFallback || name == kOverloadFallback) {
      return Invalid(Quote(name), " is the name of a fallback. Give the store another.");
    }
    ARROW_ASSIGN_OR_RAISE(
        stores[name], reader.Read(name, SectionOf(named, name, "type"), "online_stores." + name));
  }
  // Two names for one place share an object, so that a view that lists both is written once.
  std::map<std::string, StorePtr> by_place;
  for (auto& [name, store] : stores) {
    if (store && store->feast() == nullptr) {
      store = by_place.try_emplace(store->bytes().Describe(), store).first->second;
    }
  }
  return stores;
}

Result<std::shared_ptr<const RemoteServer>> ReadRemoteServer(
    const Json& settings, const std::filesystem::path& repo_folder) {
  const Json section = SectionOf(settings, "online_store", "type");
  if (section.value("type", Json()) != "remote") return nullptr;
  ARROW_ASSIGN_OR_RAISE(std::string url, TextOf(section, "path", "http://localhost:6566"));
  ARROW_RETURN_NOT_OK(InContext(http::Url::Parse(url), ErrorKind::kConfig, "under online_store"));
  ARROW_ASSIGN_OR_RAISE(const std::string certificate, TextOf(section, "cert", ""));
  ARROW_ASSIGN_OR_RAISE(const int64_t seconds, CountOf(section, "timeout_seconds", 30));
  ARROW_ASSIGN_OR_RAISE(AuthSettings auth, AuthSettings::Read(SectionOf(settings, "auth", "type")));
  const TlsSettings tls{.ca_file = certificate.empty() ? "" : (repo_folder / certificate).string()};
  return std::make_shared<const RemoteServer>(std::move(url), tls, std::chrono::seconds(seconds),
                                              std::move(auth));
}

}  // namespace featurewell
