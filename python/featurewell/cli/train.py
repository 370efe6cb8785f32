"""`featurewell train`."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ..errors import FeaturewellWarning
from ..feature_view_projection import FeatureViewProjection
from .context import Repository, echo_json, json_option, parse_pairs, resource_options


@click.command()
@click.argument("labels", required=False)
@click.option("-f", "--features", multiple=True, help="view:a,view:b, or a view's name for all.")
@click.option("-s", "--service", help="A feature service, instead of --features.")
@click.option("-o", "--output", type=click.Path(path_type=Path), help="A .parquet or .arrow file.")
@click.option(
    "--partition",
    multiple=True,
    metavar="NAME=VALUE",
    help="Replace this partition of the output folder.",
)
@click.option("--overwrite", is_flag=True, help="Replace the output file if it exists.")
@click.option("--timestamp-field", help="The labels' time column.")
@click.option("--timestamp-format", help="s, ms, us, ns or a strptime pattern, for label times.")
@click.option(
    "--start-date", help="With --end-date, instead of LABELS: each key seen in the range."
)
@click.option("--end-date")
@click.option("--strict-pit/--no-strict-pit", default=True, help="Off, take each key's newest row.")
@click.option(
    "--filter-by-created-timestamp", is_flag=True, help="Hide rows until they were created."
)
@click.option("--full-feature-names", is_flag=True, help="Name the columns view__feature.")
@click.option("--include-event-timestamps", is_flag=True, help="Add each matched row's own time.")
@resource_options
@click.option("--explain", is_flag=True, help="Only show what would be read and matched.")
@json_option
@click.pass_obj
def train(
    repository: Repository,
    /,
    labels: str | None,
    features: tuple[str, ...],
    service: str | None,
    output: Path | None,
    partition: tuple[str, ...],
    overwrite: bool,
    explain: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Build a training set from a file, folder or glob of LABELS."""
    if bool(features) == bool(service):
        raise click.UsageError("Give either --features or --service.")
    if bool(labels) == bool(options["start_date"] or options["end_date"]):
        raise click.UsageError("Give either LABELS, or --start-date and --end-date.")
    if output is None and not explain:
        raise click.UsageError("Give --output, or --explain.")
    folders = parse_pairs(partition, "=", "--partition")

    store = repository.open()
    names = [name.strip() for item in features for name in item.split(",") if name.strip()]
    wanted = [name if ":" in name else FeatureViewProjection(name) for name in names]
    job = store.get_historical_features(
        labels, store.get_feature_service(service) if service else wanted, **options
    )
    if output is None or explain:
        click.echo(job.explain(), nl=False)
        return

    with warnings.catch_warnings(action="ignore", category=FeaturewellWarning):
        rows = job.write(output, partition=folders or None, overwrite=overwrite or None)
    assert job.report is not None
    if as_json:
        echo_json(asdict(job.report))
    else:
        click.echo(
            f"{job.report}\n\nWrote {rows:,} rows and {len(job.schema)} columns to {output}."
        )
    for view in job.report.views:
        if view.warning:
            click.secho(f"Warning: {view.warning}", fg="yellow", err=True)
