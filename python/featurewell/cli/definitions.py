"""The commands that make and change a project."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from .context import Repository, echo_json, json_option

if TYPE_CHECKING:
    from ..revision import Revision

_COLOURS = {"create": "green", "update": "yellow", "delete": "red"}

_skip_validation = click.option(
    "--skip-source-validation",
    "--skip-feature-view-validation",
    "skip_validation",
    is_flag=True,
    help="Read a source only where something must be inferred from it.",
)


def _echo_changes(revision: "Revision") -> None:
    for change in revision.changes:
        click.secho(str(change), fg=_COLOURS[change.action])
    if not revision.changes:
        click.echo(revision)


def _synchronise(repository: Repository, *, check: bool, dry_run: bool) -> "Revision":
    from ..repository import load_definitions

    store = repository.open()
    declared = load_definitions(store.repo_path.resolve())
    return store._apply(declared, [], prune=True, check_sources=check, dry_run=dry_run)


@click.command()
@click.argument("name", default="feature_repo")
@click.option("-m", "--minimal", is_flag=True, help="Write only feature_store.yaml.")
@click.option("-t", "--template", type=click.Choice(["local"]), default="local", expose_value=False)
@click.option("--repo-path", type=click.Path(path_type=Path), help="The folder, if it is not NAME.")
@click.pass_obj
def init(repository: Repository, name: str, minimal: bool, repo_path: Path | None) -> None:
    """Make a feature repository with example definitions and data."""
    from ..template import create_repository

    folder = repository.folder / (repo_path or name)
    create_repository(folder, Path(name).resolve().name, minimal=minimal)
    click.echo(f"Created a feature repository in {folder}.")
    if not minimal:
        click.echo(
            f"Next:\n  cd {shlex.quote(str(folder))}\n  featurewell apply\n"
            "  featurewell train data/labels.parquet --service dispatch --output train.parquet"
        )


@click.command()
@_skip_validation
@json_option
@click.pass_obj
def plan(repository: Repository, skip_validation: bool, as_json: bool) -> None:
    """Show what apply would change."""
    revision = _synchronise(repository, check=not skip_validation, dry_run=True)
    if as_json:
        echo_json([asdict(change) for change in revision.changes])
    else:
        _echo_changes(revision)


@click.command()
@_skip_validation
@click.pass_obj
def apply(repository: Repository, skip_validation: bool) -> None:
    """Make the registry match the repository's Python files."""
    revision = _synchronise(repository, check=not skip_validation, dry_run=False)
    _echo_changes(revision)
    if revision.changes:
        click.echo(f"Applied as revision {revision.number}.")


@click.command()
@click.pass_obj
def teardown(repository: Repository) -> None:
    """Delete the project's definitions. Your data files stay."""
    _echo_changes(repository.open().teardown())


@click.command()
@json_option
@click.pass_obj
def revisions(repository: Repository, as_json: bool) -> None:
    """Show who changed which definitions, and when."""
    history = repository.open().revisions()
    if as_json:
        echo_json([asdict(revision) for revision in history])
        return
    for revision in reversed(history):
        heading = f"Revision {revision.number} by {revision.author}, {revision.time:%F %T} UTC"
        click.secho(heading, bold=True)
        _echo_changes(revision)


COMMANDS = (init, plan, apply, teardown, revisions)
