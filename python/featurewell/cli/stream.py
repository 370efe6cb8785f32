"""Stream workers, and the jobs that they run."""

from dataclasses import asdict
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import click

from .._text import format_table
from .context import Repository, echo_json, json_option

if TYPE_CHECKING:
    from ..job import DryRun, Job, StreamReport
    from ..version import Run

_SHOWN_ROWS = 20


class _WithDefault(click.Group):
    """Arguments that name no subcommand are for the one that was added first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        is_its_own = args and (args[0] in self.commands or args == ["--help"])
        return super().parse_args(ctx, args if is_its_own else [next(iter(self.commands)), *args])


@click.group(cls=_WithDefault)
def stream() -> None:
    """Keep views fresh from Kafka, or from JSON Lines.

    With no command it is `stream run`, whose options `featurewell stream run --help` lists.
    """


@stream.command()
@click.argument("names", nargs=-1, metavar="[JOB|SOURCE|VIEW]...")
@click.option(
    "-i", "--input", "input_path", metavar="FILE", help="JSON Lines, or - for standard input."
)
@click.option("--until-caught-up", is_flag=True, help="Stop at the end of the topics.")
@click.option("--dry-run", is_flag=True, help="Show what a sample gives, and write nothing.")
@click.option(
    "--sample",
    type=click.IntRange(1, 100_000),
    default=100,
    show_default=True,
    help="Its messages.",
)
@click.option(
    "--snapshot-every",
    type=click.IntRange(0, 10**9),
    default=3600,
    show_default=True,
    metavar="SECONDS",
    help="0 for no snapshots.",
)
@click.option("--metrics-port", type=click.IntRange(0, 65535), help="Serve /metrics on this port.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True)
@json_option
@click.pass_obj
def run(
    repository: Repository,
    /,
    names: tuple[str, ...],
    dry_run: bool,
    sample: int,
    snapshot_every: int,
    as_json: bool,
    **options: Any,
) -> None:
    """Be a worker of some jobs, or of all, until SIGTERM or Ctrl-C."""
    if len(names) > 1 and (dry_run or options["input_path"]):
        raise click.UsageError("Name only the one source that the messages are of.")
    store = repository.open()
    if dry_run:
        _echo_dry_run(
            store.dry_run(*names, input_path=options["input_path"], sample=sample), as_json
        )
    else:
        every = timedelta(seconds=snapshot_every) or None
        _echo_report(store.stream(names, snapshot_every=every, **options), as_json)


@stream.command()
@click.argument("source", required=False)
@json_option
@click.pass_obj
def replay(repository: Repository, source: str | None, as_json: bool) -> None:
    """Try a source's dead letters again, however late they are."""
    _echo_report(repository.open().replay_dead_letters(source), as_json)


@stream.command()
@click.argument("views", nargs=-1)
@json_option
@click.pass_obj
def snapshot(repository: Repository, views: tuple[str, ...], as_json: bool) -> None:
    """Copy what the online stores serve of streamed views to the state folder."""
    _echo_run(repository.open().snapshot(views), as_json)


@stream.command()
@click.argument("views", nargs=-1)
@json_option
@click.pass_obj
def recover(repository: Repository, views: tuple[str, ...], as_json: bool) -> None:
    """Rebuild an emptied online store from the last snapshot and the events since."""
    _echo_run(repository.open().recover(views), as_json)


@click.group(cls=_WithDefault)
def jobs() -> None:
    """Show jobs, switch their pipelines, and run their batch part.

    With no command it is `jobs show`.
    """


@jobs.command()
@click.argument("names", nargs=-1, metavar="[JOB|SOURCE|VIEW]...")
@json_option
@click.pass_obj
def show(repository: Repository, names: tuple[str, ...], as_json: bool) -> None:
    """Show pipelines, lag and watermarks; of named jobs, also partitions, workers and history."""
    found = repository.open().jobs(names)
    if as_json:
        echo_json([asdict(job) | {"lag": job.lag} for job in found])
        return
    click.echo(_pipeline_table(found))
    for job in found:
        problems = {each.problem for each in job.sources} | {each.problem for each in job.pipelines}
        for problem in sorted(problems - {""}):
            click.echo(f"{job.name}: {problem}")
    for job in found if names else ():
        click.echo("\n" + _details(job))


@jobs.command()
@click.argument("view")
@click.argument("sink")
@click.pass_obj
def on(repository: Repository, view: str, sink: str) -> None:
    """Switch a pipeline on. It gets what it has missed."""
    repository.open().switch_pipeline(view, sink, on=True)


@jobs.command()
@click.argument("view")
@click.argument("sink")
@click.pass_obj
def off(repository: Repository, view: str, sink: str) -> None:
    """Switch a pipeline off. The others of its job carry on."""
    repository.open().switch_pipeline(view, sink, on=False)


@jobs.command("run")
@click.argument("names", nargs=-1, metavar="[JOB|SOURCE|VIEW]...")
@json_option
@click.pass_obj
def run_jobs(repository: Repository, names: tuple[str, ...], as_json: bool) -> None:
    """Publish the jobs' views together, and send every key to their topics and indexes."""
    _echo_run(repository.open().run_jobs(names), as_json)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else _printable(value)


def _printable(value: object) -> str:
    """A message's text must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def _table(header: str, rows: list[list[object]]) -> str:
    return format_table(header.split(", "), [list(map(_cell, row)) for row in rows])


def _pipeline_table(found: "list[Job]") -> str:
    rows: list[list[object]] = []
    for job in found:
        for source in job.sources:
            workers = sum(worker.source == source.name for worker in job.workers)
            of_source = [source.watermark, workers, source.dead_letters]
            rows += [
                [job.name, source.name, each.view, each.sink, each.state, each.lag, *of_source]
                for each in job.pipelines
                if each.source == source.name
            ]
    return _table("JOB, SOURCE, VIEW, SINK, STATE, LAG, WATERMARK, WORKERS, DEAD LETTERS", rows)


def _details(job: "Job") -> str:
    owners = {name: worker.process for worker in job.workers for name in worker.partitions}
    partitions: list[list[object]] = [
        [each.name, each.lag, each.watermark, owners.get(each.name)]
        for source in job.sources
        for each in source.partitions
    ]
    history: list[list[object]] = [
        [each.time, each.process, each.event, each.detail] for each in job.history[:_SHOWN_ROWS]
    ]
    tables = [_table("PARTITION, LAG, WATERMARK, WORKER", partitions)] if partitions else []
    return "\n\n".join([*tables, _table("TIME, PROCESS, EVENT, DETAIL", history)])


def _echo_report(report: "StreamReport", as_json: bool) -> None:
    if as_json:
        echo_json(asdict(report))
    else:
        click.echo("\n".join(map(_printable, str(report).split("\n"))))


def _echo_run(done: "Run", as_json: bool) -> None:
    if as_json:
        echo_json(asdict(done))
    else:
        counts = (f"{name.replace('_', ' ')}: {count:,}" for name, count in done.counts.items())
        click.echo("\n".join([*done.plan, *counts]))


def _echo_dry_run(tried: "DryRun", as_json: bool) -> None:
    if as_json:
        features = {view: table.to_pylist() for view, table in tried.features.items()}
        echo_json(vars(tried) | {"features": features})
        return
    click.echo(f"By themselves, {tried.messages:,} messages give this at {_cell(tried.as_of)}.")
    for view, table in tried.features.items():
        rows = [
            list(map(_printable, row.values())) for row in table.slice(0, _SHOWN_ROWS).to_pylist()
        ]
        click.echo(f"\n{view}: {table.num_rows:,} keys\n{format_table(table.column_names, rows)}")
    if tried.dead_letters:
        header = ["offset", "reason", "detail"]
        rows = [
            [_cell(letter[key]) for key in header] for letter in tried.dead_letters[:_SHOWN_ROWS]
        ]
        click.echo(f"\nDead letters: {len(tried.dead_letters):,}\n{format_table(header, rows)}")


COMMANDS = (stream, jobs)
