import numpy as np
import pyarrow as pa
import pytest

from featurewell import Field, errors
from featurewell.types import Array, Float32, String
from serving import add, applied, reopened
from support import DAY, at, table

POINTS = table(
    "k ts e name",
    (1, at(0), [1.0, 0.0], "east"),
    (2, at(0), [0.0, 3.0], "north"),
    (3, at(0), [9.0, 9.0], "far"),
    (4, at(0), None, "nowhere"),
)


def indexed(store, history, metric=None, length=2, **options):
    field = Field(
        name="e",
        dtype=Array(Float32),
        vector_index=True,
        vector_length=length,
        vector_search_metric=metric,
    )
    names = [Field(name="name", dtype=String)] if "name" in history.column_names else []
    applied(store, history, schema=[field, *names], **options)
    store.publish("view")


def nearest(store, query, top_k=10, **options):
    return store.retrieve_online_documents_v2(["view:e"], top_k, query, **options).to_dict()["k"]


@pytest.mark.parametrize(
    ("metric", "names", "distances"),
    [
        ("L2", ["east", "north"], [1, 5**0.5]),
        ("COSINE", ["far", "east"], [0, 1 - 0.5**0.5]),
        ("inner_product", ["far", "north"], [-18, -3]),
    ],
)
def test_each_metric_gives_the_nearest_first(store, metric, names, distances):
    indexed(store, POINTS, "cosine")

    found = store.retrieve_online_documents_v2(
        ["view:name"], 2, [1, 1], distance_metric=metric
    ).to_dict()

    assert list(found) == ["k", "name", "distance"]
    assert (found["name"], found["distance"]) == (names, pytest.approx(distances, abs=1e-6))
    assert nearest(store, [1, 1], 1) == [3]


def test_the_index_follows_its_views_versions_pushes_and_deletions(any_store):
    indexed(any_store, POINTS, ttl=DAY)
    reader = reopened(any_store)

    def found(hour=3):
        return nearest(reader, [0, 0], 2, now=at(hour))

    assert found() == [1, 2]
    add(any_store, table("k ts e name", (1, at(1), [50.0, 50.0], "moved")))
    any_store.publish("view")
    assert found() == [2, 3]
    any_store.rollback("view")
    assert found() == [1, 2]
    any_store.push(
        "view_push", table("k ts e name", (5, at(2), [0, 0], "new"), (1, at(2), [70, 0], "moved"))
    )
    assert found() == [5, 2]
    any_store.push("view_push", table("k ts e name", (6, at(2), [1, 1], "newer")))
    any_store.delete_online("view", {"k": [5]})
    assert found() == [6, 2]
    assert found(hour=25) == [6, 1]
    assert found(hour=99) == []


@pytest.mark.parametrize("metric", ["l2", "cosine", "inner_product"])
def test_recall_at_ten_is_high_with_a_graph(store, metric):
    rng = np.random.default_rng(1)
    mixing = rng.normal(size=(12, 256))
    vectors, queries = ((rng.normal(size=(n, 12)) @ mixing).astype("f4") for n in (20_000, 100))
    embeddings = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 256)
    indexed(
        store, pa.table({"k": range(20_000), "ts": [at(0)] * 20_000, "e": embeddings}), metric, 256
    )
    lengths, products = np.linalg.norm(vectors, axis=1), queries @ vectors.T
    distances = {"l2": lengths**2 - 2 * products, "cosine": -products / lengths}.get(
        metric, -products
    )

    hits = [
        len({*nearest(store, query)} & {*np.argsort(own)[:10]})
        for query, own in zip(queries, distances, strict=True)
    ]

    assert np.mean(hits) >= 9.5
    assert store.versions("view")[0].bytes > 2 * vectors.nbytes + 20_000 * 100, "it has no graph"


def test_bad_vectors_and_queries_are_refused(store):
    indexed(store, POINTS)

    for vector, message in [
        ([1.0], "has 1 numbers, and the view's have 2"),
        ([1.0, np.nan], "NaN"),
    ]:
        with pytest.raises(errors.DataError, match=message):
            store.push("view_push", table("k ts e name", (1, at(1), vector, "")))
    for arguments, message in [
        ({"query": [1, 2, 3]}, "query has 3 numbers, and 'e' has vectors of 2"),
        ({"query": [1, np.inf]}, "infinity"),
        ({"query": [1, 2], "top_k": 0}, "top_k is 0"),
        ({"query": [1, 2], "distance_metric": "hamming"}, "not a distance metric"),
        ({"query": None, "query_string": "north"}, "by vector alone"),
    ]:
        with pytest.raises(errors.ArgumentError, match=message):
            nearest(store, **arguments)
    applied(store, POINTS, schema=[Field(name="name", dtype=String, vector_index=True)])
    with pytest.raises(errors.DefinitionError, match="only a stored list of numbers"):
        store.publish("view")


def test_a_vector_of_another_length_is_refused_even_if_none_is_declared(store):
    indexed(store, POINTS, length=0)

    with pytest.raises(errors.DataError, match="Give them all one length"):
        store.push("view_push", table("k ts e name", (7, at(1), [1.0, 2.0, 3.0], "")))

    assert nearest(store, [0, 0], 1) == [1]
