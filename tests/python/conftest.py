import os
from pathlib import Path

import pyarrow as pa
import pytest

from featurewell import FeatureStore
from serving import installed
from testbed import servers

# Enough threads to race, however few cores the machine has.
pa.set_cpu_count(8)


@pytest.fixture
def store(tmp_path):
    (tmp_path / "feature_store.yaml").write_text("project: shop\nregistry: data/registry.db\n")
    return FeatureStore(repo_path=tmp_path)


@pytest.fixture
def shared_data():
    folder = Path(__file__).parents[3] / "shared" / "data"
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture
def own_redis():
    """One that the test may kill. It keeps every write that it has acknowledged."""
    with installed(), servers.Redis("--appendonly", "yes", "--appendfsync", "always") as server:
        yield server
