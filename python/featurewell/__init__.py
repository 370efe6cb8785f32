"""A feature store for machine learning. Define features here; a C++ engine computes them."""

from importlib import import_module
from typing import TYPE_CHECKING

from . import errors, types
from .aggregation import Aggregation
from .batch_feature_view import BatchFeatureView
from .data_source import KafkaSource, PushMode, PushSource, RequestSource, TableSource
from .entity import Entity
from .expression_view import ExpressionView
from .feature_service import FeatureService
from .feature_view import FeatureView
from .field import Field
from .infra.offline_stores.file_source import FileSource
from .on_demand_feature_view import OnDemandFeatureView
from .pipeline import KafkaSink, Pipeline, SearchSink
from .project import Project
from .repo_config import RepoConfig
from .stream_feature_view import StreamFeatureView
from .value_type import ValueType

if TYPE_CHECKING:
    from .feature_store import FeatureStore
    from .retrieval_job import RetrievalJob
    from .training import join

__all__ = [
    "Aggregation",
    "BatchFeatureView",
    "Entity",
    "ExpressionView",
    "FeatureService",
    "FeatureStore",
    "FeatureView",
    "Field",
    "FileSource",
    "KafkaSink",
    "KafkaSource",
    "OnDemandFeatureView",
    "Pipeline",
    "Project",
    "PushMode",
    "PushSource",
    "RepoConfig",
    "RequestSource",
    "RetrievalJob",
    "SearchSink",
    "StreamFeatureView",
    "TableSource",
    "ValueType",
    "cmake_dir",
    "errors",
    "join",
    "types",
]

# These load Arrow and the engine, which `featurewell --help` and a definitions file do without.
_ENGINE_MODULES = {
    "FeatureStore": "feature_store",
    "RetrievalJob": "retrieval_job",
    "join": "training",
}


def cmake_dir() -> str:
    """Where CMake finds the C++ SDK: give it as `featurewell_DIR`."""
    from pathlib import Path

    return str(Path(import_module("._engine", __name__).core.__file__).parent / "cmake")


def __getattr__(name: str) -> object:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name in _ENGINE_MODULES:
        return getattr(import_module(f".{_ENGINE_MODULES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
