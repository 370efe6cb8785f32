"""Where a view's features go, besides its online store."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass

from ._definition import Definition, JsonObject, pick, settings_json
from .base_feature_view import BaseFeatureView
from .errors import DefinitionError


@dataclass(frozen=True)
class KafkaSink:
    """A topic that gets a key's features, as JSON, after each change.

    Args:
        kafka_bootstrap_servers: By default, those of the view's KafkaSource, with its settings.
    """

    topic: str
    _: KW_ONLY
    kafka_bootstrap_servers: str = ""
    settings: Mapping[str, str | int | bool] | None = None


@dataclass(frozen=True)
class SearchSink:
    """An Elasticsearch or OpenSearch index with one document for each key.

    Args:
        settings: `username` and `password` or `api_key`, and `ca_file`. Secrets are given as
            ``"${NAME}"``, and a worker takes them from its environment.
    """

    url: str
    index: str
    _: KW_ONLY
    settings: Mapping[str, str] | None = None


Sink = KafkaSink | SearchSink | str


class Pipeline(Definition):
    """One view's way to one sink. It is named `view/sink`.

    Args:
        sink: A `KafkaSink` or a `SearchSink`. A view has pipelines to its stores and its archive
            already; to give one of those a job, name it: "online", "online:STORE" or "archive".
        group: Pipelines of one group share a job, and so do those of one source.
        standalone: It has a job of its own.
    """

    _KIND = "pipelines"

    def __init__(
        self,
        view: BaseFeatureView | str,
        *,
        sink: Sink = "online",
        group: str | None = None,
        standalone: bool = False,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        if not isinstance(view, BaseFeatureView | str):
            raise DefinitionError(f"A pipeline's view is {view!r}. Give one view, or its name.")
        self.view = view if isinstance(view, str) else view.name
        super().__init__(f"{self.view}/{sink_name(sink)}", description, tags, owner)
        self.sink = sink
        self.group = group or ""
        self.standalone = standalone

    def _to_json(self) -> JsonObject:
        own = {"view": self.view, "group": self.group, "standalone": self.standalone}
        if isinstance(self.sink, str):
            kind, _, store = sink_name(self.sink).partition(":")
            sink: JsonObject = {"name": store or "default"} if kind == "online" else {}
        else:
            kind, address, name = (
                ("kafka", self.sink.kafka_bootstrap_servers, self.sink.topic)
                if isinstance(self.sink, KafkaSink)
                else ("search", self.sink.url, self.sink.index)
            )
            sink = {"address": address, "name": name, "settings": settings_json(self.sink.settings)}
        return super()._to_json() | own | {"kind": kind, "sink": sink}

    @staticmethod
    def _from_json(json: JsonObject) -> "Pipeline":
        own = json.get("sink", {})
        address, name, settings = own.get("address", ""), own.get("name"), own.get("settings")
        sinks: dict[str, Sink] = {
            "online": f"online:{name}",
            "archive": "archive",
            "kafka": KafkaSink(name, kafka_bootstrap_servers=address, settings=settings),
            "search": SearchSink(address, name, settings=settings),
        }
        options = pick(json, "group", "standalone")
        del options["name"]
        return Pipeline(json["view"], sink=sinks[json.get("kind", "online")], **options)


def sink_name(sink: Sink) -> str:
    """As `featurewell jobs` shows it."""
    if isinstance(sink, KafkaSink):
        return f"topic:{sink.topic}"
    if isinstance(sink, SearchSink):
        return f"index:{sink.index}"
    if not isinstance(sink, str) or not (
        sink in ("online", "archive") or sink.startswith("online:")
    ):
        raise DefinitionError(
            f"A pipeline's sink is {sink!r}. Give a KafkaSink, a SearchSink, 'online', "
            "'online:STORE' or 'archive'."
        )
    return "online" if sink == "online:default" else sink
