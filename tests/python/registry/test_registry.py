"""`apply`, `plan`, revisions and saved datasets."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import pytest

from featurewell import (
    Entity,
    FeatureService,
    FeatureStore,
    FeatureView,
    Field,
    FileSource,
    Project,
    RepoConfig,
    ValueType,
    errors,
    types,
)
from featurewell.infra.offline_stores.file_source import SavedDatasetFileStorage
from support import DAY, HOUR, at, labels, save, table, view

HISTORY = table("k ts v w", (1, at(1), 1.5, ["a"]))
ASKED = labels((1, at(2)))


@pytest.fixture
def path(tmp_path):
    save(HISTORY, tmp_path / "h.parquet")
    return "h.parquet"


def database(store):
    return closing(
        sqlite3.connect(store.repo_path / "data/registry.db.featurewell/registry.sqlite")
    )


def test_definitions_come_back_as_they_were_applied(store, path):
    about = {"description": 'it\'s "ünïcode"; DROP TABLE', "tags": {"team": "fraud"}, "owner": "ml"}
    entity = Entity(name="user", join_keys=["k"], value_type=ValueType.INT64, **about)
    source = FileSource(name="history", path=path, timestamp_field="ts", delay=HOUR, **about)
    schema = [Field(name="w", dtype=types.Set(types.String), vector_index=True, tags={"a": "b"})]
    one = FeatureView(
        name="one",
        entities=[entity],
        source=source,
        schema=schema,
        ttl=DAY,
        online=False,
        match="before",
        **about,
    )
    service = FeatureService(
        name="model", features=[one[["w"]].with_name("x").with_join_key_map({"k": "j"})]
    )

    store.apply([Project(name="shop", **about), one, service])

    reopened = FeatureStore(store.repo_path)
    assert reopened.list_projects() == [Project(name="shop", **about)]
    assert reopened.get_entity("user") == entity
    assert reopened.get_data_source("history") == source
    assert reopened.get_feature_view("one") == one
    assert reopened.get_feature_service("model") == service
    assert reopened.list_feature_views(tags={"team": "fraud"}) == [one]
    assert reopened.list_feature_views(tags={"team": "ads"}) == []


def test_the_schema_is_inferred_and_applying_it_again_changes_nothing(store, path):
    store.apply(view(path))
    stored = store.get_feature_view("view")

    assert [(f.name, f.dtype) for f in stored.schema] == [
        ("k", types.Int64),
        ("v", types.Float64),
        ("w", types.Array(types.String)),
    ]
    assert store.apply(view(path)).changes == store.apply(stored).changes == []
    assert len(store.revisions()) == 1


def test_plan_reads_as_a_diff_and_changes_nothing(store, path):
    before = [Field(name="v", dtype=types.Float64)]
    after = [Field(name="v", dtype=types.Float32), Field(name="w", dtype=types.Array(types.String))]
    old = view(path, name="old")
    store.apply([view(path, schema=before, ttl=DAY), old])

    plan = store.plan(
        [view(path, schema=after, ttl=7 * DAY + HOUR), Entity(name="new")], [old], partial=False
    )

    assert str(plan) == (
        "+ create entity new\n"
        "- delete feature view old\n"
        "~ update feature view view\n"
        "    features.v.dtype: Float64 -> Float32\n"
        "    features: add w (Array(String))\n"
        "    ttl: 1d -> 7d1h"
    )
    assert len(store.revisions()) == 1


def test_reading_and_planning_create_no_files(store):
    store.plan(view(HISTORY))

    assert store.list_entities() == store.revisions() == []
    assert [file.name for file in store.repo_path.iterdir()] == ["feature_store.yaml"]


def test_a_failed_apply_changes_nothing(store, path):
    store.apply(view(path))
    broken = FeatureService(name="model", features=[view(path)[["vv"]]])

    with pytest.raises(errors.FeatureNotFoundException, match=r"'model'.*'vv'. Did you mean 'v'"):
        store.apply([Entity(name="new"), view(path, ttl=DAY), broken])

    assert [entity.name for entity in store.list_entities()] == ["k"]
    assert not store.get_feature_view("view").ttl


def test_what_is_in_use_cannot_be_deleted_or_changed_alone(store, path):
    source = FileSource(name="history", path=path, timestamp_field="ts")
    one = FeatureView(name="one", entities=[Entity(name="k")], source=source)
    store.apply([one, FeatureService(name="model", features=[one])])

    with pytest.raises(errors.FeatureViewNotFoundException, match=r"'model'.*uses.*'one'"):
        store.delete_feature_view("one")
    with pytest.raises(errors.DefinitionError, match="'one' uses the entity 'k'"):
        store.apply([], [Entity(name="k")], partial=False)
    with pytest.raises(
        errors.DefinitionError, match="'one' uses the data source 'history' as it was"
    ):
        store.apply(FileSource(name="history", path=path, timestamp_field="ts", delay=DAY))

    store.delete_feature_service("model")
    store.delete_feature_view("one")
    assert store.list_feature_views() == []


def test_views_may_read_one_unnamed_file_in_different_ways(store, path):
    store.apply([view(path, name="now"), view(path, name="later", delay=DAY)])

    assert [v.source.delay for v in store.list_feature_views()] == [DAY, 0 * DAY]


def test_revisions_say_who_and_when(store, monkeypatch):
    start = datetime.now(UTC)
    for author, entity in (("ci-bot", "a"), ("deploy", "b")):
        monkeypatch.setenv("FEATUREWELL_USER", author)
        store.apply(Entity(name=entity))

    first, second = store.revisions()
    assert [(r.number, r.author, str(r)) for r in (first, second)] == [
        (1, "ci-bot", "+ create entity a"),
        (2, "deploy", "+ create entity b"),
    ]
    assert start <= first.time <= second.time <= datetime.now(UTC)


def test_projects_share_a_registry_and_nothing_else(store):
    other = FeatureStore(store.repo_path, RepoConfig(project="ads", registry="data/registry.db"))
    store.apply(view(HISTORY))
    other.apply(view(HISTORY))
    assert [project.name for project in store.list_projects()] == ["ads", "shop"]

    other.teardown()

    assert other.list_feature_views() == []
    assert store.get_historical_features(ASKED, ["view:v"]).to_arrow()["v"].to_pylist() == [1.5]


def test_concurrent_processes_lose_no_write(store):
    script = (
        "import sys; from featurewell import Entity, FeatureStore\n"
        "store = FeatureStore(sys.argv[1]); print(flush=True); sys.stdin.read()\n"
        "for i in range(20): store.apply(Entity(name=f'{sys.argv[2]}_{i}')); store.list_entities()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", script, store.repo_path, name], **pipes)
        for name in "abcd"
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()

    assert [writer.wait(timeout=120) for writer in writers] == [0] * 4
    assert len(store.list_entities()) == 80
    assert [revision.number for revision in store.revisions()] == list(range(1, 81))


def test_a_table_is_copied_once_and_moves_with_the_repository(store, tmp_path_factory):
    store.apply(view(HISTORY))
    assert store.apply(view(HISTORY.to_batches()[0])).changes == []

    moved = store.repo_path.rename(tmp_path_factory.mktemp("moved") / "repo")

    assert len(list(moved.rglob("*.parquet"))) == 1
    assert FeatureStore(moved).get_historical_features(ASKED, ["view:v"]).to_df()["v"][0] == 1.5


def test_feasts_own_files_are_never_touched(store, path):
    feasts = save("Feast's bytes", store.repo_path / "data" / "registry.db")

    store.apply(view(path))
    store.teardown()

    assert feasts.read_text() == "Feast's bytes"
    assert (store.repo_path / path).exists()


def test_a_newer_or_damaged_registry_is_refused_by_name(store):
    store.apply(Entity(name="a"))
    with database(store) as connection:
        connection.execute("PRAGMA user_version = 99")

    for attempt in (store.list_entities, store.teardown):
        with pytest.raises(errors.RegistryError, match=r"format version 99.*Upgrade"):
            attempt()

    save("junk" * 100, next(store.repo_path.rglob("registry.sqlite")))
    with pytest.raises(errors.RegistryError, match=r"registry\.sqlite.*not a database"):
        store.list_entities()


@pytest.mark.parametrize(
    ("reference", "error", "message"),
    [
        ("veiw:v", errors.FeatureViewNotFoundException, "Did you mean 'view'"),
        ("view:V", KeyError, "has no feature 'V'. Did you mean 'v'"),
        ("view:nothing", errors.FeatureNotFoundException, "Choose from 'v', 'w'"),
        ("view", errors.ArgumentError, "Write it as 'view:feature'"),
    ],
)
def test_an_unknown_feature_gets_a_suggestion(store, path, reference, error, message):
    store.apply(view(path))

    with pytest.raises(error, match=message):
        store.get_historical_features(ASKED, [reference])


@pytest.mark.parametrize(
    ("define", "message"),
    [
        (lambda: Entity(name="a", join_keys=["x", "y"]), "several join keys"),
        (lambda: Entity(name="a", join_keys="x"), "Put 'x' in brackets"),
        (lambda: Entity(name="a:b"), "no space, colon or comma"),
        (lambda: Entity(name="a", tags={"n": 1}), 'tags of "a"'),
        (
            lambda: [Entity(name="a"), Entity(name="a", owner="b")],
            "Two definitions of the entity 'a'",
        ),
        (lambda: Field(name="v", dtype=int), "is not a type"),
        (lambda: Project(name="other"), "configured for 'shop'"),
        (lambda: FeatureView(name="v", source="h.parquet"), "Wrap a path in FileSource"),
        (lambda: view(HISTORY, ttl=3600), "Give a timedelta"),
        (lambda: view(HISTORY, ttl=-DAY), "ttl is negative"),
        (lambda: view(HISTORY, match="latest"), "Use one of 'asof', 'before', 'exact'"),
        (lambda: view(HISTORY, match="exact", delay=DAY), "no row is ever visible"),
        (lambda: view(HISTORY, timestamp_format="seconds"), "timestamp_format is 'seconds'"),
        (lambda: view(HISTORY, schema=[Field(name="v", dtype=types.Float64)] * 2), "listed twice"),
        (
            lambda: [
                v := view(HISTORY),
                FeatureService(name="s", features=[v.with_join_key_map({"kk": "j"})]),
            ],
            "'kk', which is not a key",
        ),
    ],
)
def test_a_bad_definition_is_named_with_its_cure(store, define, message):
    with pytest.raises(errors.DefinitionError, match=message):
        store.apply(define())


def test_a_saved_dataset_is_written_recorded_and_read_back(store, path):
    store.apply(view(path))
    job = store.get_historical_features(ASKED, ["view:w", "view:v"], full_feature_names=True)

    store.create_saved_dataset(
        job, "week1", SavedDatasetFileStorage("sets/1.parquet"), tags={"a": "b"}
    )

    (saved,) = FeatureStore(store.repo_path).list_saved_datasets(tags={"a": "b"})
    assert (saved.features, saved.join_keys, saved.rows) == (["view:w", "view:v"], ["k"], 1)
    assert saved.to_arrow().equals(job.to_arrow())
    assert saved.to_df()["view__v"][0] == saved.to_polars()["view__v"][0] == 1.5


def test_a_saved_dataset_replaces_neither_name_nor_file_unless_asked(store, path):
    store.apply(view(path))
    job = store.get_historical_features(ASKED, ["view:v"])
    first, second = SavedDatasetFileStorage("1.parquet"), SavedDatasetFileStorage("2.parquet")
    store.create_saved_dataset(job, "a", first)

    for attempt in (
        lambda: store.create_saved_dataset(job, "b", first),
        lambda: store.create_saved_dataset(job, "a", second),
        lambda: job.persist(first),
    ):
        with pytest.raises(errors.SavedDatasetLocationAlreadyExists):
            attempt()

    assert not (store.repo_path / "2.parquet").exists()
    assert store.create_saved_dataset(job, "a", second, allow_overwrite=True).storage == second
    with pytest.raises(errors.SavedDatasetNotFound):
        store.get_saved_dataset("b")
