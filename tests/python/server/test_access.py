"""Who may do what: tokens, OIDC, TLS and web pages."""

import http.client
import http.server
import json
import ssl
import subprocess
import threading
import time
from datetime import timedelta
from urllib.parse import parse_qs

import jwt
import pytest
from click.testing import CliRunner
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from featurewell import errors
from featurewell.cli import main
from featurewell.cli.server import binary
from hosting import GET, error_of, over_grpc, rank, ranking, repository, stock
from support import at
from testbed.feature_server import ask
from testbed.servers import HOST, free_port, make_certificate, wait_until

PUSH = {"push_source_name": "users_push", "df": {"user": [7], "ts": [str(at(9))]}}


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def statuses(server, token):
    """Of a read, a write and a publish."""
    return [
        rank(server, [1], bearer(token)).status,
        server.ask("/push", PUSH, bearer(token)).status,
        server.ask("/v1/publish", {"names": ["items"]}, bearer(token)).status,
    ]


@pytest.fixture
def guarded(tmp_path):
    store = repository(tmp_path / "shop", auth={"type": "token"})
    stock(store)
    return store


def test_each_role_may_do_its_own_and_less(serve, guarded):
    tokens = [guarded.create_token(role, role) for role in ("read", "write", "admin")]
    server = serve(guarded, "--access-log")
    assert [statuses(server, token) for token in tokens] == [
        [200, 403, 403],
        [200, 200, 403],
        [200, 200, 200],
    ]
    assert guarded.runs()[0].author == "admin"
    assert statuses(server, "fw_guessed") == [401] * 3
    assert rank(server, [1]).headers["www-authenticate"] == "Bearer"
    assert [server.ask(path).status for path in ("/health", "/metrics", "/v1/runs")] == [
        200,
        401,
        401,
    ]
    write = {"stream_feature_view": "users_push", "features": {"user": "7", "ts": str(at(9))}}
    answers = over_grpc(
        server,
        (GET, ranking([1])),
        (GET, ranking([1]), bearer(tokens[0])),
        ("/GrpcFeatureServer/Push", write, bearer(tokens[0])),
    )
    assert [each.get("code") for each in answers] == ["UNAUTHENTICATED", None, "PERMISSION_DENIED"]

    server.stop()
    files = [path.read_bytes() for path in guarded.repo_path.rglob("*") if path.is_file()]
    everything = b"".join(files) + server.output().encode()
    assert not any(token.encode() in everything for token in [*tokens, "fw_guessed"])


def test_a_token_is_good_for_one_project_until_it_expires_or_is_revoked(serve, guarded):
    def tokens(*words):
        done = CliRunner().invoke(main, ["-c", str(guarded.repo_path), "tokens", *words])
        return done.output.strip()

    expired = guarded.create_token("old", ttl=timedelta(seconds=-1))
    server = serve(guarded)
    token = tokens("create", "ranker", "--days", "1")
    wait_until(lambda: rank(server, [1], bearer(token)).status == 200, "the new token")
    assert "expired" in error_of(rank(server, [1], bearer(expired)))
    assert "already a token" in tokens("create", "ranker")
    assert [each["name"] for each in json.loads(tokens("list", "--json"))] == ["old", "ranker"]

    foreign = repository(guarded.repo_path, project="other").create_token("x", "admin")
    guarded.revoke_token("ranker")
    wait_until(lambda: rank(server, [1], bearer(token)).status == 401, "the revocation")
    assert rank(server, [1], bearer(foreign)).status == 401


class Provider(http.server.ThreadingHTTPServer):
    """What an OIDC provider publishes, and its grant for a client's secret."""

    def __init__(self):
        super().__init__((HOST, 0), ProviderPages)
        self.url = f"http://{HOST}:{self.server_port}"
        self.keys = {"RS256": rsa.generate_private_key(65537, 2048)}
        self.auth = {"type": "oidc", "auth_discovery_url": self.url, "client_id": "features"}

    def sign(self, algorithm="RS256", key=None, **claims):
        usual = {"iss": self.url, "aud": "features", "sub": "ranker", "exp": time.time() + 600}
        claims = {name: value for name, value in (usual | claims).items() if value is not None}
        key = None if algorithm == "none" else jwt.Key.load(key or self.keys[algorithm], algorithm)
        return jwt.encode(claims, key, algorithm, headers={"kid": algorithm})


class ProviderPages(http.server.BaseHTTPRequestHandler):
    def give(self, body, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url = self.server.url
        keys = [
            jwt.get_algorithm_by_name(name).to_jwk(key.public_key(), as_dict=True) | {"kid": name}
            for name, key in self.server.keys.items()
        ]
        self.give({"issuer": url, "jwks_uri": url, "token_endpoint": url, "keys": keys})

    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["content-length"])).decode())
        granted = {"access_token": self.server.sign(roles=["shop:read"]), "expires_in": 600}
        self.give(granted) if form["client_secret"] == ["s&cret"] else self.give({}, 401)

    def log_message(self, *_):
        pass


@pytest.fixture
def provider():
    with Provider() as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


@pytest.fixture
def with_oidc(serve, provider, tmp_path):
    store = repository(tmp_path / "shop", auth=provider.auth)
    stock(store)
    return serve(store)


def test_a_jwt_has_the_roles_that_it_claims_for_this_project(with_oidc, provider):
    def of(**claims):
        return statuses(with_oidc, provider.sign(**claims))

    assert of(roles=["shop:read", "other:admin"]) == [200, 403, 403]
    assert of(resource_access={"features": {"roles": ["shop:write"]}}) == [200, 200, 403]
    assert of(realm_access={"roles": ["shop:admin"]}, aud=["a", "features"]) == [200] * 3
    assert of(roles=["admin", "shop2:admin", "shop:"]) == [403] * 3
    assert of(resource_access={"another": {"roles": ["shop:admin"]}}) == [403] * 3


def test_a_jwt_that_is_not_right_in_every_way_is_refused(with_oidc, provider):
    def signed(*arguments, **claims):
        return provider.sign(*arguments, roles=["shop:admin"], **claims)

    head, _, signature = signed().split(".")
    cases = {
        "expired": signed(exp=time.time() - 100),
        "never expires": signed(exp=None),
        "not valid yet": signed(nbf=time.time() + 100),
        "audience": signed(aud="another"),
        "issuer": signed(iss="https://example.invalid"),
        "none of the provider's keys": signed("RS256", rsa.generate_private_key(65537, 2048)),
        "has signed": ".".join([head, signed(sub="other").split(".")[1], signature]),
        "RSA or ECDSA": signed("HS256", "x" * 32),
        "refused": signed("none"),
        "no signed JWT": "a.b",
    }
    for words, token in cases.items():
        answer = rank(with_oidc, [1], bearer(token))
        assert (answer.status, words in error_of(answer)) == (401, True), (words, answer.body)
        assert token not in error_of(answer) + with_oidc.output()


def test_a_providers_new_key_is_fetched(with_oidc, provider):
    assert rank(with_oidc, [1], bearer(provider.sign(roles=["shop:read"]))).status == 200
    provider.keys["ES256"] = ec.generate_private_key(ec.SECP256R1())
    token = provider.sign("ES256", roles=["shop:read"])
    wait_until(lambda: rank(with_oidc, [1], bearer(token)).status == 200, "the new key")


def test_the_sdk_gets_its_token_from_the_provider(with_oidc, provider, tmp_path):
    def price(secret):
        remote = {"type": "remote", "path": with_oidc.url}
        auth = provider.auth | {"client_secret": secret}
        client = repository(tmp_path / "client", online_store=remote, auth=auth)
        return client.get_online_features(["items:price"], {"item": [1]}).to_dict()["price"]

    assert price("s&cret") == [9.5]
    with pytest.raises(errors.AuthenticationError, match="status 401") as raised:
        price("wr0ng")
    assert "wr0ng" not in str(raised.value)


def test_tls_covers_http_grpc_and_the_sdk(serve, guarded, tmp_path, monkeypatch):
    certificate, key = make_certificate(tmp_path)
    token = guarded.create_token("ranker")
    server = serve(guarded, f"--cert={certificate}", f"--key={key}")
    trusting = ssl.create_default_context(cafile=certificate)
    assert (
        ask(http.client.HTTPSConnection(HOST, server.port, context=trusting), "/health").status
        == 200
    )
    with pytest.raises((OSError, http.client.HTTPException)):
        server.ask("/health")
    assert over_grpc(server, (GET, ranking([1]), bearer(token)), certificate=certificate)[0][
        "status"
    ]

    def price(**more):
        remote = {"type": "remote", "path": f"https://{server.address}"} | more
        auth = {"type": "token", "token_env_var": "RANKER_TOKEN"}
        client = repository(tmp_path / "client", online_store=remote, auth=auth)
        return client.get_online_features(["items:price"], {"item": [1]}).to_dict()["price"]

    monkeypatch.setenv("RANKER_TOKEN", token)
    assert price(cert=str(certificate)) == [9.5]
    with pytest.raises(errors.OnlineStoreError, match="certificate verify failed"):
        price()


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ({}, ["--host=0.0.0.0"], "--allow-unauthenticated"),
        ({"auth": {"type": "kubernetes"}}, [], "'kubernetes' under auth is not supported"),
        ({"auth": {"type": "oidc"}}, [], "needs auth_discovery_url"),
        ({"auth": {"type": "oidc", "auth_discovery_url": "http://192.0.2.1"}}, [], "must be https"),
        ({}, ["--key=none.pem", "--cert=none.pem"], "--cert and --key"),
    ],
)
def test_an_unsafe_server_does_not_start(tmp_path, settings, options, words):
    repository(tmp_path, **settings)
    command = [binary(), f"--port={free_port()}", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (done.returncode, words in done.stderr) == (1, True), done.stderr


def test_a_web_page_of_another_origin_can_neither_read_nor_write(serve, shop):
    server = serve(shop, "--allow-host=features.example")
    rebound = f"page.example:{server.port}"
    for headers in (
        {"Origin": "https://page.example", "Content-Type": "text/plain"},
        {"Origin": "null"},
        {"Origin": f"http://{HOST}:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": rebound, "Origin": f"http://{rebound}", "Sec-Fetch-Site": "same-origin"},
    ):
        answers = [rank(server, [1], headers), server.ask("/push", PUSH, headers)]
        assert [answer.status for answer in answers] == [403, 403], headers
        assert not any(name.startswith("access-control") for name in answers[0].headers)
    for headers in ({"Origin": server.url}, {"Host": "LOCALHOST:1"}, {"Host": "features.example"}):
        assert rank(server, [1], headers).columns()["clicks"] == [2]
    from_page = over_grpc(server, (GET, ranking([1]), {"origin": "https://page.example"}))
    assert from_page[0]["code"] == "PERMISSION_DENIED"


def test_a_stores_password_reaches_no_answer_and_no_log(serve, own_redis, tmp_path):
    stock(repository(tmp_path / "shop", online_store=own_redis.settings))
    wrong = {"type": "redis", "connection_string": f"{own_redis.address},password=hunter2"}
    server = serve(repository(tmp_path / "shop", online_store=wrong))
    answer = rank(server, [1])
    server.stop()
    assert answer.status == 503
    assert "hunter2" not in answer.body.decode() + server.output()
