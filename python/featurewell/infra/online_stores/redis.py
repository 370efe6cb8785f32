from typing import Any


class RedisOnlineStoreConfig(dict[str, Any]):
    def __init__(self, **settings: Any) -> None:
        super().__init__({"type": "redis"} | settings)
