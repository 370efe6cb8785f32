from contextlib import ExitStack

import pytest

from hosting import repository, stock
from testbed.feature_server import FeatureServer


@pytest.fixture
def serve():
    """Starts a server for a store, with options."""
    with ExitStack() as running:
        yield lambda store, *options, **more: running.enter_context(
            FeatureServer(store.repo_path, *options, **more)
        )


@pytest.fixture
def shop(tmp_path):
    store = repository(tmp_path / "shop")
    stock(store)
    return store


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """For the tests of a module that change nothing."""
    store = repository(tmp_path_factory.mktemp("shop"))
    stock(store)
    with FeatureServer(store.repo_path) as running:
        yield running
