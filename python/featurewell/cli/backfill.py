"""`featurewell backfill`."""

import re
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import click

from .context import Repository, echo_json, json_option, resource_options

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def _duration(ctx: click.Context, option: click.Parameter, text: str) -> timedelta:
    if not (found := re.fullmatch(r"([1-9]\d{0,6})([smhdw])", text)):
        raise click.BadParameter("write it like 30m, 6h, 1d or 1w.")
    return timedelta(**{_UNITS[found[2]]: int(found[1])})


@click.command()
@click.argument("view")
@click.argument("start")
@click.argument("end")
@click.option("--every", default="1d", callback=_duration, help="Such as 6h. By default, 1d.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path),
    help="The folder of partitions. By default, backfills/VIEW in the repository.",
)
@resource_options
@json_option
@click.pass_obj
def backfill(
    repository: Repository,
    view: str,
    start: str,
    end: str,
    every: timedelta,
    output: Path | None,
    memory_limit: str | None,
    threads: int | None,
    as_json: bool,
) -> None:
    """Write a view's values for each key and day, from START to END inclusive."""
    done = repository.open().backfill(
        view,
        start,
        end,
        every=every,
        output=output and output.absolute(),
        memory_limit=memory_limit,
        threads=threads,
    )
    if as_json:
        echo_json(asdict(done))
    else:
        click.echo(done)
