"""`list` and `describe`, for each kind of object."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

from .. import types
from .._definition import Definition, JsonObject
from .._text import format_table
from ..base_feature_view import BaseFeatureView
from ..data_source import DataSource
from ..entity import Entity
from ..errors import FeatureNotFoundException, ProjectObjectNotFoundException
from ..expression_view import ComputedView
from ..feature_service import FeatureService
from ..pipeline import Pipeline
from ..project import Project
from ..saved_dataset import SavedDataset
from ..stream_feature_view import StreamFeatureView
from .context import Repository, echo_json, json_option, parse_pairs

if TYPE_CHECKING:
    from ..feature_store import FeatureStore

Columns = Mapping[str, Callable[[JsonObject], str]]
ListAll = Callable[["FeatureStore"], list[JsonObject]]
GetOne = Callable[["FeatureStore", str], JsonObject]


def _show(key: str, value: Any) -> str:
    if key == "dtype":
        return repr(types._from_json(value))
    if key.endswith("_us"):
        return str(timedelta(microseconds=value)).removesuffix(", 0:00:00")
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _outline(json: JsonObject) -> Iterator[str]:
    """A definition as indented `key: value` lines, its name first."""
    for key, value in sorted(json.items(), key=lambda item: item[0] not in ("name", "view")):
        if key == "pickle":
            continue
        if isinstance(value, str) and "\n" in value:
            yield f"{key}:"
            yield from (f"  {line}" for line in value.splitlines())
        elif isinstance(value, dict) and key != "dtype":
            yield f"{key}:"
            yield from (f"  {line}" for line in _outline(value))
        elif isinstance(value, list) and isinstance(value[0], dict):
            yield f"{key}:"
            for item in value:
                yield from (
                    f"  {' ' if i else '-'} {line}" for i, line in enumerate(_outline(item))
                )
        else:
            yield f"{key.removesuffix('_us')}: {_show(key, value)}"


def _column(key: str) -> Callable[[JsonObject], str]:
    return lambda json: _show(key, json[key]) if key in json else "-"


def _names(items: Iterable[JsonObject], key: str = "name") -> str:
    names = [item[key] for item in items]
    return ", ".join(names if len(names) <= 5 else [*names[:4], f"and {len(names) - 4} more"])


def _group(name: str, list_all: ListAll, get_one: GetOne, columns: Columns) -> click.Group:
    noun = name.replace("-", " ")
    group = click.Group(name, help=f"List and describe {noun}.")

    @group.command("list", help=f"List the {noun}.")
    @click.option("--tags", multiple=True, metavar="NAME:VALUE", help="Only those with these tags.")
    @json_option
    @click.pass_obj
    def list_command(repository: Repository, tags: tuple[str, ...], as_json: bool) -> None:
        from .._catalog import has_tags

        wanted = parse_pairs(tags, ":", "--tags")
        found = [item for item in list_all(repository.open()) if has_tags(item, wanted)]
        if as_json:
            echo_json(found)
        else:
            rows = [[item["name"], *(cell(item) for cell in columns.values())] for item in found]
            click.echo(format_table(["NAME", *columns], rows))

    @group.command(help="Show all that is known of one.")
    @click.argument("name")
    @json_option
    @click.pass_obj
    def describe(repository: Repository, name: str, as_json: bool) -> None:
        found = get_one(repository.open(), name)
        if as_json:
            echo_json(found)
        else:
            click.echo("\n".join(_outline(found)))

    return group


def _stored(name: str, kind: type[Definition], columns: Columns) -> click.Group:
    return _group(
        name, lambda store: store._list(kind), lambda store, n: store._get(kind, n), columns
    )


def _views(name: str, kind: type[BaseFeatureView]) -> click.Group:
    columns = {
        "KIND": lambda view: str(view.get("kind", "plain")).replace("_", "-"),
        "ENTITIES": _column("entities"),
        "TTL": _column("ttl_us"),
        "FEATURES": lambda view: _names(view["features"]),
    }
    return _group(
        name, lambda store: store._list_views(kind), lambda s, n: s._get_view(kind, n), columns
    )


def _all_features(store: "FeatureStore") -> list[JsonObject]:
    return [
        feature | {"name": f"{view['name']}:{feature['name']}"}
        for view in store._list(BaseFeatureView)
        for feature in view["features"]
    ]


def _one_feature(store: "FeatureStore", name: str) -> JsonObject:
    found = [f for f in _all_features(store) if name in (f["name"], f["name"].partition(":")[2])]
    if len(found) != 1:
        cure = f"Choose from {_names(found)}." if found else "See `featurewell features list`."
        raise FeatureNotFoundException(f"{len(found) or 'No'} features are named {name!r}. {cure}")
    return found[0]


def _one_project(store: "FeatureStore", name: str) -> JsonObject:
    for project in store._list(Project):
        if project["name"] == name:
            return project
    raise ProjectObjectNotFoundException(
        f"The registry has no project {name!r}. See `featurewell projects list`."
    )


COMMANDS = (
    _stored("entities", Entity, {"JOIN KEY": _column("join_key"), "TYPE": _column("dtype")}),
    _stored(
        "data-sources", DataSource, {"PATH": _column("path"), "TIME": _column("timestamp_field")}
    ),
    _views("feature-views", BaseFeatureView),
    _views("stream-feature-views", StreamFeatureView),
    _views("on-demand-feature-views", ComputedView),
    _stored(
        "feature-services", FeatureService, {"VIEWS": lambda s: _names(s["projections"], "view")}
    ),
    _stored(
        "pipelines", Pipeline, {"GROUP": _column("group"), "STANDALONE": _column("standalone")}
    ),
    _stored("saved-datasets", SavedDataset, {"ROWS": _column("rows"), "PATH": _column("path")}),
    _group("features", _all_features, _one_feature, {"TYPE": _column("dtype")}),
    _group(
        "projects",
        lambda s: s._list(Project),
        _one_project,
        {"DESCRIPTION": _column("description")},
    ),
)
