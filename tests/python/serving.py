"""Short ways to say what tests of online features need."""

import os
import uuid
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from featurewell import Entity, FeatureStore, FeatureView, FileSource, PushSource, RepoConfig
from support import VIEW_OPTIONS, save
from testbed.servers import UnavailableError


@contextmanager
def installed():
    """Skips a test whose server is missing, except in CI."""
    try:
        yield
    except UnavailableError as error:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))


def open_store(folder, online_store=None, project=None, **settings):
    """Each has a project of its own, so that tests can share a server."""
    project = project or f"p{uuid.uuid4().hex[:12]}"
    config = RepoConfig(repo_path=folder, project=project, online_store=online_store, **settings)
    return FeatureStore(config=config)


def reopened(store):
    return FeatureStore(config=store.config)


def applied(store, history, keys=("k",), **options):
    """A view of `history`, saved in a folder that `add` adds to. Its push source has its name."""
    for_view = {"name": "view"} | {
        key: options.pop(key) for key in (*VIEW_OPTIONS, "online_store") if key in options
    }
    name = for_view["name"]
    if history is not None:
        save(history, store.repo_path / name / "0000.parquet")
    source = FileSource(path=name, **{"timestamp_field": "ts"} | options)
    if not source.snapshot:
        source = PushSource(name=f"{name}_push", batch_source=source)
    view = FeatureView(entities=[Entity(name=key) for key in keys], source=source, **for_view)
    store.apply(view)
    return view


def add(store, rows, name="view"):
    folder = store.repo_path / name
    save(rows, folder / f"{len(list(folder.iterdir())):04d}.parquet")


def read(store, keys, feature="view:v", **options):
    response = store.get_online_features([feature], {"k": keys}, **options)
    response.to_arrow().validate(full=True)
    return response.to_dict()[feature.split(":")[1]]


def trained(store, keys, now, feature="view:v"):
    labels = {"k": keys, "event_timestamp": [now] * len(keys)}
    table = store.get_historical_features(labels, [feature]).to_arrow()
    return table[feature.split(":")[1]].to_pylist()


def clock():
    return datetime.now(UTC)
