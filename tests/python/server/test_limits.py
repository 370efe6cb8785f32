"""Past each stated limit comes a quick refusal, and the server goes on."""

import json
import random
import socket
import time
from contextlib import ExitStack, closing

import pyarrow as pa
import pytest

from hosting import GET, error_of, metric, over_grpc, rank, ranking
from testbed.feature_server import ask
from testbed.servers import HOST, wait_until

READ = "/get-online-features"
ARROW = {"Content-Type": "application/vnd.apache.arrow.stream"}
BODY = json.dumps({"features": ["items:price"], "entities": {"item": [1]}}).encode()
HEAD = b"POST /get-online-features HTTP/1.1\r\n"


def raw(server, *pieces, pause=0.0):
    """All that the server answers, until it closes."""
    with socket.create_connection((HOST, server.port), timeout=30) as connection:
        for piece in pieces:
            connection.sendall(piece)
            time.sleep(pause)
        return connection.makefile("rb").read()


def as_stream(columns, **options):
    table = pa.table(columns, metadata={"request": '{"features": ["items:price"]}'})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def test_a_large_body_is_refused_before_it_is_read(server):
    assert raw(server, HEAD + b"Content-Length: 33554433\r\n\r\n").startswith(b"HTTP/1.1 413")
    answer = server.ask(READ, b" " * 40_000_000)
    assert (answer.status, "33,554,432 bytes" in error_of(answer)) == (413, True)


def test_chunks_count_towards_the_limit(serve, shop):
    server = serve(shop, "--max-body-size=1kB")
    for pieces, status in (([BODY[:9], BODY[9:]], 200), ([BODY, b" " * 1000], 413)):
        with closing(server.connect()) as connection:
            connection.request("POST", READ, iter(pieces))
            assert connection.getresponse().status == status
    assert over_grpc(server, (GET, ranking(range(1000))))[0]["code"] == "RESOURCE_EXHAUSTED"


@pytest.mark.parametrize(
    ("entities", "words"),
    [
        (lambda: {"item": [1] * 100_001}, "over the limit of 100,000"),
        (lambda: {"item": [json.loads("[" * 40 + "]" * 40)]}, "32 levels"),
        (lambda: {"item": [1] * 100_000, "note": ["x" * 10_000]}, "repeated for every row"),
        (lambda: {"item": [[1] * 1_000_001]}, "lists of keys"),
        (lambda: {"item": [[1] * 10_000_000]}, "10,000,000 values"),
        (lambda: {f"c{i}": [1] for i in range(1001)}, "1,000 columns"),
        (lambda: {"item": [{str(i): 1} for i in range(50_000)]}, "too many different keys"),
    ],
)
def test_too_much_of_anything_is_413(server, entities, words):
    answer = server.ask(READ, {"features": ["items:price"], "entities": entities()})
    assert (answer.status, words in error_of(answer)) == (413, True), answer.body[:500]


def test_the_largest_request_is_answered(server):
    assert rank(server, [1] * 100_000).columns()["price"] == [9.5] * 100_000


def test_grpc_has_the_same_limit_on_rows(serve, shop):
    (refused,) = over_grpc(serve(shop, "--max-rows=2"), (GET, ranking([1, 2, 3])))
    assert (refused["code"], "limit of 2" in refused["details"]) == ("INVALID_ARGUMENT", True)


def test_arrow_that_stands_for_more_than_it_holds_is_refused(server):
    assert server.ask(READ, as_stream({"item": [1, 3]}), ARROW).columns()["price"] == [9.5, 20.0]
    for body in (
        as_stream({"item": [1] * 1000}, compression="zstd"),
        as_stream({"item": pa.array(["1"]).dictionary_encode()}),
        as_stream({"item": pa.ListArray.from_arrays([0, 10**9], pa.nulls(10**9))}),
        as_stream({"item": [1, 3]})[:-20],
        b"",
    ):
        answer = server.ask(READ, body, ARROW)
        assert (answer.status, "as an Arrow stream" in error_of(answer)) == (400, True)


def test_damaged_requests_get_answers_and_no_500(server):
    rng = random.Random(1)
    nested = {"features": ["items:tags"], "entities": {"item": [[1, 2]], "x": [{"a": [1.5, "b"]}]}}
    whole = [(json.dumps(nested).encode(), {}), (as_stream({"item": [[1]], "x": ["ab"]}), ARROW)]
    with closing(server.connect()) as connection:
        for _ in range(3000):
            body, headers = rng.choice(whole)
            damaged = bytearray(body)
            for _ in range(rng.randint(1, 3)):
                damaged[rng.randrange(len(body))] = rng.choice(
                    [*b'\0\1\x7f\xff"[{,:1', *body[::40]]
                )
            answer = ask(connection, READ, bytes(damaged), headers)
            assert answer.status < 500, (bytes(damaged), answer.body)


def test_what_is_not_http_or_has_endless_headers_is_refused(server):
    assert raw(server, b"\x16\x03\x01 hello\r\n\r\n").startswith(b"HTTP/1.1 400")
    assert raw(server, HEAD + b"a: b\r\n" * 20_000).startswith(b"HTTP/1.1 431")
    both = b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n"
    assert raw(server, HEAD + both).startswith(b"HTTP/1.1 400")


def test_requests_may_be_pipelined_split_anywhere_or_ask_to_continue(server):
    one = HEAD + b"Content-Length: %d\r\n" % len(BODY)
    last = one + b"Connection: close\r\nExpect: 100-continue\r\n\r\n" + BODY
    answers = raw(server, one + b"\r\n" + BODY + last[:5], last[5:70], last[70:], pause=0.02)
    assert (answers.count(b"200 OK"), answers.count(b"100 Continue"), answers.count(b"9.5")) == (
        2,
        1,
        2,
    )


def test_idle_and_dawdling_connections_are_closed(serve, shop):
    server = serve(shop, "--keep-alive-timeout=1", "--request-timeout=1")
    assert raw(server) == b""
    assert raw(server, HEAD, *[b"a: b\r\n"] * 7, pause=0.2).startswith(b"HTTP/1.1 408")
    assert raw(server, HEAD + b"Content-Length: 9\r\n\r\n{").startswith(b"HTTP/1.1 408")


def test_one_connection_too_many_is_429(serve, shop):
    server = serve(shop, "--max-connections=3")
    with ExitStack() as open_ones:
        for _ in range(3):
            assert ask(open_ones.enter_context(closing(server.connect())), "/health").status == 200
        assert rank(server, [1]).status == 429
    wait_until(lambda: rank(server, [1]).status == 200, "room")


def test_hundreds_of_connections_are_served(serve, shop):
    server = serve(shop)
    with ExitStack() as open_ones:
        connections = [open_ones.enter_context(closing(server.connect())) for _ in range(900)]
        assert {ask(each, READ, BODY).status for each in connections} == {200}
        assert metric(server, "connections") >= 900
    wait_until(lambda: metric(server, "connections") < 5, "their threads to end")


def test_grpc_refuses_endless_nesting(server):
    value = {"int64_val": 1}
    for _ in range(34):
        value = {"list_val": {"val": [value]}}
    request = {"feature_service": "ranker", "entities": {"item": {"val": [value]}}}
    assert "32 levels" in over_grpc(server, (GET, request))[0]["details"]
