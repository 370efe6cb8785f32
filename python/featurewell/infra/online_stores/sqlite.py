import os
from typing import Any


class SqliteOnlineStoreConfig(dict[str, Any]):
    def __init__(self, *, path: str | os.PathLike[str] = "data/online.db", **settings: Any) -> None:
        super().__init__({"type": "sqlite", "path": os.fspath(path)} | settings)
