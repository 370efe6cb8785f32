import os
from pathlib import Path
from typing import Any


class RepoConfig:
    """The settings of `feature_store.yaml`, given in code. `FeatureStore` checks them.

    Example:
        ``RepoConfig(project="shop", registry="data/registry.db")``
    """

    def __init__(self, *, repo_path: str | os.PathLike[str] | None = None, **settings: Any) -> None:
        self.repo_path = None if repo_path is None else Path(repo_path)
        self._settings = {
            key: os.fspath(value) if isinstance(value, os.PathLike) else value
            for key, value in settings.items()
        }

    def __getattr__(self, name: str) -> Any:
        try:
            return self.__dict__["_settings"][name]
        except KeyError:
            raise AttributeError(f"The configuration has no setting {name!r}.") from None
