from typing import Any


class RemoteOnlineStoreConfig(dict[str, Any]):
    def __init__(self, **settings: Any) -> None:
        super().__init__({"type": "remote"} | settings)
