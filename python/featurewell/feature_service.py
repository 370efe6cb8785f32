import copy
import json
import os
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any

from ._definition import Definition, JsonObject, list_of, microseconds, pick
from .base_feature_view import BaseFeatureView, as_projections
from .errors import DefinitionError
from .feature_logging import LoggingConfig
from .feature_view_projection import FeatureViewProjection
from .infra.offline_stores.file_source import FileLoggingDestination, FileSource


class FeatureService(Definition):
    """The features that one model uses, in order: whole views, or projections of them.

    Args:
        defaults: What to give in place of null, as ``{"activity:ctr": 0.02}``. They come last, so
            an expression that uses the feature still sees the null.
        fallback: What stands in for a store that fails, in order: the names of other stores that
            hold the view, "cache" and "defaults". With none, that is an error.
        deadline: How long one round trip to a store may take. With a fallback, 250 ms by default.
        essential: The views and "view:feature" references that an overloaded server still reads.
            The others get their defaults. By default, all are read.
        logging_config: Has servers log its answers.
        precompute_online: Feast's. Every view is stored ready to serve, so it changes nothing.
    """

    _KIND = "feature_services"

    def __init__(
        self,
        *,
        name: str,
        features: Sequence[BaseFeatureView | FeatureViewProjection],
        defaults: Mapping[str, Any] | None = None,
        fallback: Sequence[str] | None = None,
        deadline: timedelta | None = None,
        essential: Sequence[str | BaseFeatureView] | None = None,
        logging_config: LoggingConfig | None = None,
        precompute_online: bool = False,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        kinds = (BaseFeatureView, FeatureViewProjection)
        self.feature_view_projections = as_projections(
            list_of(features, kinds, f"features of the service {name!r}")
        )
        self.defaults = dict(defaults or {})
        self.fallback = list_of(fallback, str, f"fallback of the service {name!r}")
        self.deadline = deadline
        self.essential = [
            item if isinstance(item, str) else item.projection.name_to_use()
            for item in list_of(essential, (str, BaseFeatureView), f"essential of {name!r}")
        ]
        self.logging_config = logging_config
        self._identified: tuple[tuple[object, ...], str] = ((), "")

    def log_source(self) -> FileSource:
        """Its feature log, with the columns `request_id`, the keys and `view__feature`.

        A view of it with ``on=["request_id"]`` gives labels what their request was served.
        """
        if self.logging_config is None:
            raise DefinitionError(
                f"The service {self.name!r} has no log. Give it a logging_config."
            )
        return FileSource(
            name=f"{self.name}_log",
            path=self.logging_config.destination.path,
            field_mapping={"__request_id": "request_id"},
            static=True,
        )

    def _identity(self) -> str:
        """Stands for all that a read goes by. It is asked for on every one."""
        parts = (
            self.name,
            self.feature_view_projections,
            self.defaults,
            self.fallback,
            self.deadline,
        )
        if parts != self._identified[0]:
            self._identified = (tuple(map(copy.copy, parts)), json.dumps(self._to_json()))
        return self._identified[1]

    def _reading_json(self) -> JsonObject:
        return {
            "defaults": {key: _encode(value, key) for key, value in self.defaults.items()},
            "fallback": self.fallback,
            "deadline_us": microseconds(self.deadline, "deadline"),
        }

    def _to_json(self) -> JsonObject:
        own: JsonObject = {
            "projections": [projection._to_json() for projection in self.feature_view_projections],
            "essential": self.essential,
        }
        if log := self.logging_config:
            own |= {"log_path": os.fspath(log.destination.path), "log_sample_rate": log.sample_rate}
        return super()._to_json() | self._reading_json() | own

    @staticmethod
    def _from_json(stored: JsonObject) -> "FeatureService":
        log = FileLoggingDestination(path=stored.get("log_path", ""))
        return FeatureService(
            features=[FeatureViewProjection._from_json(item) for item in stored["projections"]],
            defaults={key: json.loads(text) for key, text in stored.get("defaults", {}).items()},
            deadline=timedelta(microseconds=stored.get("deadline_us", 0)) or None,
            logging_config=LoggingConfig(log, stored.get("log_sample_rate", 1))
            if log.path
            else None,
            **pick(stored, "fallback", "essential"),
        )


def _encode(value: object, reference: str) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, date):
            return item.isoformat()
        if hasattr(item, "tolist"):  # NumPy's numbers and arrays.
            return item.tolist()
        raise DefinitionError(
            f"The default for {reference!r} is {value!r}. Give a number, text, time, list or dict."
        )

    return json.dumps(value, default=plain)
