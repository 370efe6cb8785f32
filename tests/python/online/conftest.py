from contextlib import ExitStack

import pytest

from serving import installed, open_store
from testbed import servers

BACK_ENDS = ["embedded", "redis", "secured", "cluster", "sentinel", "kvrocks", "postgres"]


@pytest.fixture(scope="session")
def settings_of(tmp_path_factory):
    """Gives the settings for a back end, whose servers start when they are first asked for."""
    with ExitStack() as running:
        start = {
            "embedded": lambda: {"type": "sqlite"},
            "redis": lambda: running.enter_context(servers.Redis()).settings,
            "secured": lambda: (
                running.enter_context(servers.Secured(tmp_path_factory.mktemp("tls"))).settings
            ),
            "cluster": lambda: running.enter_context(servers.redis_cluster())[0],
            "sentinel": lambda: running.enter_context(servers.redis_with_sentinel())[0],
            "kvrocks": lambda: running.enter_context(servers.Kvrocks()).settings,
            "postgres": lambda: running.enter_context(servers.Postgres()).settings,
        }
        started = {}

        def settings(name):
            with installed():
                return started.get(name) or started.setdefault(name, start[name]())

        yield settings


@pytest.fixture(params=BACK_ENDS)
def any_store(request, settings_of, tmp_path):
    return open_store(tmp_path, settings_of(request.param))


@pytest.fixture(params=["embedded", "redis", "postgres"])
def each_kind(request, settings_of, tmp_path):
    return open_store(tmp_path, settings_of(request.param))
