"""The `featurewell` command."""

from pathlib import Path
from typing import Any

import click

from ..errors import FeaturewellError
from . import backfill, catalog, definitions, online, server, stream, train
from .context import Repository


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (FeaturewellError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=_Commands, context_settings={"max_content_width": 100})
@click.option(
    "-c",
    "--chdir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The feature repository. By default, the working directory.",
)
@click.option(
    "-f",
    "--feature-store-yaml",
    "settings_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Read the settings from this file instead.",
)
@click.version_option(package_name="featurewell", message="featurewell %(version)s")
@click.pass_context
def main(ctx: click.Context, folder: Path, settings_file: Path | None) -> None:
    """Define features once, train on them with no leak, and serve the same values."""
    ctx.obj = Repository(folder, settings_file)


@main.command()
def version() -> None:
    """Show the version."""
    from .. import __version__

    click.echo(f"featurewell {__version__}")


for _command in (
    *definitions.COMMANDS,
    *catalog.COMMANDS,
    *online.COMMANDS,
    *server.COMMANDS,
    *stream.COMMANDS,
    train.train,
    backfill.backfill,
):
    main.add_command(_command)
