"""The C++ example, built outside the tree and run on a repository that Python made."""

import json
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from featurewell import Entity, FeatureService, FeatureStore, FeatureView, Field, FileSource
from featurewell.on_demand_feature_view import on_demand_feature_view
from featurewell.types import Float64
from serving import add, applied
from support import at, save, table
from testbed import sdk, servers


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdk")
    shutil.copytree(Path(__file__).parents[3] / "examples" / "cpp", folder / "source")
    sdk.build(folder / "source", folder)
    return folder / "ranker"


def prices(price):
    return table("k ts price", *((k, at(price), float(price)) for k in range(5000)))


@pytest.fixture
def store(own_redis, tmp_path):
    settings = {"project": "shop", "online_store": own_redis.settings}
    (tmp_path / "feature_store.yaml").write_text(json.dumps(settings))
    store = FeatureStore(tmp_path)
    save(prices(1), tmp_path / "items" / "0000.parquet")
    items = FeatureView(name="items", entities=[Entity(name="k")], source=FileSource(path="items"))
    boosts = applied(store, table("k ts boost", (0, at(0), 0.0)).slice(0, 0), name="boosts")
    users = applied(store, table("user ts age", (7, at(0), 30.0)), ["user"], name="users")
    store.apply([items, FeatureService(name="ranker", features=[users, items, boosts])])
    return store


@contextmanager
def ranking(program, store, *preload):
    command = [program, store.repo_path, "ranker", "k", *preload]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as ranker:

        def rank(*ids):
            print(*ids, file=ranker.stdin, flush=True)
            scores, counts = (part.split() for part in ranker.stdout.readline().split("|"))
            return list(map(float, scores)), dict(
                zip(counts[::2], map(int, counts[1::2]), strict=True)
            )

        yield rank
    assert ranker.returncode == 0


def test_published_rows_are_cached_and_pushed_rows_are_not(program, store):
    store.publish("ranker")
    with ranking(program, store) as rank:
        assert rank(1) == ([1], {"hits": 0, "misses": 1, "loads": 0})
        for boost in (0.5, 0.25):
            store.push("boosts_push", table("k ts boost", (1, at(0), boost)))
            assert rank(1)[0] == [1 + boost]
        assert rank()[1]["misses"] == 1

        add(store, prices(2), "items")
        store.publish("items")
        assert rank(1, 2, -1)[0] == [2.25, 2, 0]
        store.rollback("items")
        assert rank(1, 2)[0] == [1.25, 1]


@pytest.mark.parametrize("preload", ["hot", "published"])
def test_a_preloading_reader_serves_a_new_version_at_once_and_then_from_memory(
    program, store, preload
):
    store.publish("ranker")
    store.set_hot_ids("k", range(100))
    with ranking(program, store, preload) as rank:
        assert rank(*range(100)) == ([1] * 100, {"hits": 100, "misses": 0, "loads": 1})

        add(store, prices(2), "items")
        store.publish("items")
        assert rank(0)[0] == [2]
        servers.wait_until(lambda: rank()[1]["loads"] == 2, "the new version to load")
        misses = rank()[1]["misses"]

        assert rank(*range(100))[0] == [2] * 100
        assert rank()[1]["misses"] == misses
        assert (rank(*range(4000, 4100))[1]["misses"] > misses) == (preload == "hot")


def test_a_new_list_of_hot_ids_is_loaded(program, store):
    store.publish("ranker")
    with ranking(program, store, "hot") as rank:
        assert rank()[1]["loads"] == 1
        store.set_hot_ids("k", range(100))
        servers.wait_until(lambda: rank()[1]["loads"] == 2, "the new list to load")

        assert rank(*range(100))[1]["misses"] == 0


def test_a_reader_can_load_the_source_with_no_publish(program, store):
    store.push("boosts_push", table("k ts boost", (1, at(0), 0.5)))
    with ranking(program, store, "source") as rank:
        assert rank(1, 2)[0] == [1.5, 1]

        save(prices(2), store.repo_path / "new.parquet").rename(
            store.repo_path / "items" / "0001.parquet"
        )

        servers.wait_until(lambda: rank(1, 2)[0] == [2.5, 2], "the new rows to load")
    assert store.versions("items") == []


def test_a_service_with_a_python_function_is_refused_by_name(program, store):
    @on_demand_feature_view(
        sources=[store.get_feature_view("items")], schema=[Field(name="x", dtype=Float64)]
    )
    def doubled(rows):
        return {"x": rows["price"] * 2}

    store.apply([doubled, FeatureService(name="ranker", features=[doubled])])

    done = subprocess.run(
        [program, store.repo_path, "ranker", "k"], input="", capture_output=True, text=True
    )

    assert done.returncode == 1
    assert "The view 'doubled' has a Python function" in done.stderr
