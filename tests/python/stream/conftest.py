import uuid

import pytest

from hosting import repository
from serving import installed
from testbed.streams import Kafka


@pytest.fixture(scope="session")
def kafka():
    with installed(), Kafka() as broker:
        yield broker


@pytest.fixture
def open_repository(tmp_path):
    """Each has a project, and so consumer groups, of its own."""
    return lambda **settings: repository(tmp_path, project=f"p{uuid.uuid4().hex[:12]}", **settings)


@pytest.fixture
def store(open_repository):
    return open_repository()
