"""Publishing, reading online features, and the record of both."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING, Any

import click

from .._text import format_table
from .context import Repository, echo_json, json_option, resource_options

if TYPE_CHECKING:
    from ..version import Run, Version

_views_option = click.option(
    "-v", "--views", multiple=True, help="Only these. By default, all that are online."
)


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def _split(items: Iterable[str]) -> list[str]:
    return [name.strip() for item in items for name in item.split(",") if name.strip()]


def _echo_versions(versions: "Version | dict[str, Version] | list[Version]", as_json: bool) -> None:
    if isinstance(versions, dict):
        versions = list(versions.values())
    listed = versions if isinstance(versions, list) else [versions]
    if as_json:
        echo_json([asdict(version) for version in listed])
        return
    rows = [
        [v.view, str(v.number), f"{v.rows:,}", _time(v.as_of), _time(v.published), "*" * v.active]
        for v in listed
    ]
    click.echo(format_table(["VIEW", "VERSION", "ROWS", "AS OF", "PUBLISHED", "ACTIVE"], rows))


@click.command()
@click.argument("name")
@click.option("--as-of", metavar="TIME", help="Take the rows visible then. By default, now.")
@click.option("--partition", metavar="NAME=VALUE", help="Take only this Hive partition.")
@click.option("--force", is_flag=True, help="Even if the source lacks events that were pushed.")
@resource_options
@json_option
@click.pass_obj
def publish(repository: Repository, /, name: str, as_json: bool, **options: Any) -> None:
    """Build a new version of a view, or of a service's views, and switch to it in one step."""
    _echo_versions(repository.open().publish(name, **options), as_json)


@click.command()
@click.argument("name")
@json_option
@click.pass_obj
def versions(repository: Repository, name: str, as_json: bool) -> None:
    """List the versions that are kept of a view, or of a service's views."""
    _echo_versions(repository.open().versions(name), as_json)


@click.command()
@click.argument("name")
@click.option("--to", type=click.IntRange(1, 2**62), help="The number of a version that is kept.")
@json_option
@click.pass_obj
def rollback(repository: Repository, name: str, to: int | None, as_json: bool) -> None:
    """Return a view, or a service's views, to the version that served before."""
    _echo_versions(repository.open().rollback(name, to), as_json)


@click.command()
@click.argument("start", required=False)
@click.argument("end", required=False)
@_views_option
@click.option(
    "--disable-event-timestamp", is_flag=True, help="Take rows of any time, and date them all now."
)
@json_option
@click.pass_obj
def materialize(
    repository: Repository,
    start: str | None,
    end: str | None,
    views: tuple[str, ...],
    disable_event_timestamp: bool,
    as_json: bool,
) -> None:
    """Add the rows from START to END, both inclusive, to the active versions."""
    if end is None and not disable_event_timestamp:
        raise click.UsageError("Give START and END, or --disable-event-timestamp.")
    done = repository.open().materialize(start, end, _split(views) or None, disable_event_timestamp)
    _echo_versions(done, as_json)


@click.command("materialize-incremental")
@click.argument("end")
@_views_option
@json_option
@click.pass_obj
def materialize_incremental(
    repository: Repository, end: str, views: tuple[str, ...], as_json: bool
) -> None:
    """Add every row up to END that the active versions have not seen."""
    _echo_versions(repository.open().materialize_incremental(end, _split(views) or None), as_json)


@click.command()
@click.argument("keys", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "-e", "--entities", multiple=True, metavar="NAME=VALUE", help="The same as an argument."
)
@click.option("-f", "--features", multiple=True, help="References such as view:feature.")
@click.option("--service", help="A feature service, instead of --features.")
@click.option("--full-feature-names", is_flag=True, help="Name the columns view__feature.")
@click.option("--now", metavar="TIME", help="In place of the clock.")
@json_option
@click.pass_context
def get(
    ctx: click.Context,
    keys: tuple[str, ...],
    entities: tuple[str, ...],
    features: tuple[str, ...],
    service: str | None,
    full_feature_names: bool,
    now: str | None,
    as_json: bool,
) -> None:
    """Read online features. Repeat a key for more rows; one given once stands for all."""
    if bool(features) == bool(service):
        raise click.UsageError("Give either --features or --service.")
    rows: dict[str, list[str]] = {}
    for item in (*keys, *entities):
        name, found, value = item.partition("=")
        if not found:
            raise click.BadParameter("write it as NAME=VALUE.", param_hint=repr(item))
        rows.setdefault(name, []).append(value)
    store = ctx.obj.open()
    wanted = store.get_feature_service(service) if service else _split(features)
    response = store.get_online_features(wanted, rows, full_feature_names, now=now)
    columns = response.to_dict()
    for name, fallback in response.degraded.items():
        click.echo(f"Warning: {name} is degraded: it comes from {fallback}.", err=True)
    if as_json or ctx.info_name != "get":
        echo_json(columns)
        return
    shown = [
        [f"({status.name.lower()})" if value is None else str(value) for value, status in pairs]
        for pairs in map(zip, columns.values(), response.statuses().values())
    ]
    click.echo(format_table(list(columns), list(zip(*shown, strict=True))))


def _describe(run: "Run") -> str:
    lines = [
        f"Run {run.number}: {run.operation} {run.subject}, {run.state} in {run.seconds:.3f} s",
        f"Started {_time(run.started)} UTC by {run.author}, as process {run.process}",
        *(f"  {step}" for step in run.plan),
        *(f"{name.replace('_', ' ')}: {count:,}" for name, count in run.counts.items()),
        *(f"Warning: {warning}" for warning in run.warnings),
    ]
    return "\n".join([*lines, f"Error: {run.error}"] if run.error else lines)


def _result(run: "Run") -> str:
    counts = ", ".join(f"{name.replace('_', ' ')} {count:,}" for name, count in run.counts.items())
    return run.error.split(". ")[0] or counts


@click.command()
@click.argument("number", type=int, required=False)
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="By default, 20.")
@json_option
@click.pass_obj
def runs(repository: Repository, number: int | None, limit: int, as_json: bool) -> None:
    """List the newest publishes, rollbacks and writes, or show one with its plan."""
    found = repository.open().runs(limit if number is None else 10_000)
    if number is not None:
        run = next((run for run in found if run.number == number), None)
        if run is None:
            raise click.ClickException(f"There is no run {number}. `featurewell runs` lists them.")
        echo_json(asdict(run)) if as_json else click.echo(_describe(run))
    elif as_json:
        echo_json([asdict(run) for run in found])
    else:
        header = ["RUN", "STARTED", "OPERATION", "OF", "STATE", "SECONDS", "RESULT"]
        rows = [
            [
                str(r.number),
                _time(r.started),
                r.operation,
                r.subject,
                r.state,
                f"{r.seconds:.3f}",
                _result(r),
            ]
            for r in found
        ]
        click.echo(format_table(header, rows))


_FEAST_GET = click.Command(
    "get-online-features",
    params=get.params,
    callback=get.callback,
    help="Feast's name for get --json.",
)

COMMANDS = (
    publish,
    versions,
    rollback,
    materialize,
    materialize_incremental,
    get,
    _FEAST_GET,
    runs,
)
