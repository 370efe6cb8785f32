from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Literal, TypedDict

from ._definition import Definition, JsonObject, list_of, microseconds, pick
from .aggregation import Aggregation
from .base_feature_view import BaseFeatureView
from .data_source import DataSource, KafkaSource, LiveSource, PushSource, RequestSource
from .entity import Entity
from .errors import DefinitionError
from .field import Field

if TYPE_CHECKING:
    import pyarrow as pa


class ViewOptions(TypedDict, total=False):
    """The arguments of `FeatureView` that its subclasses pass on."""

    schema: Sequence[Field] | None
    entities: Sequence[Entity] | None
    ttl: timedelta | None
    aggregations: Sequence[Aggregation] | None
    derived: Mapping[str, str] | None
    match: Literal["asof", "before", "exact"]
    on: Sequence[str] | None
    online: bool
    offline: bool
    online_store: str | Sequence[str] | None
    description: str
    tags: Mapping[str, str] | None
    owner: str


class FeatureView(BaseFeatureView):
    """Features of some entities over time: the newest row that a label can see, and aggregations
    of the rows before it.

    Args:
        entities: Their join keys identify a row. With none, rows match on time alone.
        schema: The source's columns that are features, and optionally the types of join keys,
            aggregations and derived features. With no such columns and no aggregations, every
            column that is not a key or a time is a feature.
        ttl: How old a row may be, inclusive. Zero or None is no limit. Aggregations ignore it.
        aggregations: Features computed from windows of the source's rows.
        derived: Features computed from the view's others, as ``{"ctr": "clicks / views"}``.
        match: "asof" sees rows up to the label's time, "before" excludes that time, and "exact"
            takes only that time.
        on: More columns that must be equal in the label and the row, such as a request id.
        online_store: Names from `online_stores` in the configuration, instead of the default store.
            Each gets every write, and the first is read.
    """

    _VIEW_KIND = "plain"

    def __init__(
        self,
        *,
        name: str,
        source: DataSource,
        schema: Sequence[Field] | None = None,
        entities: Sequence[Entity] | None = None,
        ttl: timedelta | None = timedelta(0),
        aggregations: Sequence[Aggregation] | None = None,
        derived: Mapping[str, str] | None = None,
        match: Literal["asof", "before", "exact"] = "asof",
        on: Sequence[str] | None = None,
        online: bool = True,
        offline: bool = False,
        online_store: str | Sequence[str] | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        if not isinstance(source, DataSource) or isinstance(source, RequestSource):
            raise DefinitionError(
                f"The source of the view {name!r} is a {type(source).__name__}. "
                "Wrap a path in FileSource(path=...), or a table in TableSource(...). "
                "Other views and requests are the sources of an ExpressionView."
            )
        self.source = source
        self._declare(entities, schema)
        self._derive(derived, "derived")
        self.ttl = ttl
        self.aggregations = list_of(aggregations, Aggregation, f"aggregations of the view {name!r}")
        self.match = match
        self.on = list_of(on, str, f"on of the view {name!r}")
        self.online = online
        self.offline = offline
        stores = [online_store] if isinstance(online_store, str) else online_store
        self.online_store = list_of(stores, str, f"online_store of the view {name!r}")

    @property
    def derived(self) -> dict[str, str]:
        return self._derived

    @property
    def stream_source(self) -> LiveSource | None:
        return self.source if isinstance(self.source, LiveSource) else None

    @property
    def batch_source(self) -> DataSource:
        return self.source.batch_source if isinstance(self.source, LiveSource) else self.source

    def _tables(self) -> dict[str, "pa.Table"]:
        return self.source._tables()

    def _brings(self) -> Iterator[Definition]:
        yield from super()._brings()
        if self.stream_source:
            yield from self.stream_source._brings()

    def _source_json(self) -> JsonObject:
        if self.stream_source:
            return self.stream_source._batch_json()
        return self.source._to_json() | {"name": self.source.name or f"{self.name}_source"}

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {
            "source": self._source_json(),
            "push_source": self.stream_source.name if self.stream_source else "",
            "streamed": isinstance(self.source, KafkaSource),
            "ttl_us": microseconds(self.ttl, f"ttl of the view {self.name!r}"),
            "aggregations": [aggregation._to_json() for aggregation in self.aggregations],
            "match": self.match,
            "on": self.on,
            "online": self.online,
            "offline": self.offline,
            "online_stores": self.online_store,
        }

    @classmethod
    def _arguments_from(cls, json: JsonObject) -> JsonObject:
        source = DataSource._from_json(json["source"])
        if "push_source" in json:
            source = PushSource(name=json["push_source"], batch_source=source)
            source._is_reference = True
        return pick(json, "match", "on", "offline") | {
            "source": source,
            "online": json.get("online", True),
            "online_store": json.get("online_stores"),
            "ttl": timedelta(microseconds=json.get("ttl_us", 0)),
            "aggregations": [Aggregation._from_json(item) for item in json.get("aggregations", [])],
        }
