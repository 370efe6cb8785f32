"""What every command shares."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from ..feature_store import FeatureStore

Command = TypeVar("Command", bound=Callable[..., Any])


@dataclass(frozen=True)
class Repository:
    folder: Path
    settings_file: Path | None

    def open(self) -> "FeatureStore":
        # Imported late, like all that loads Arrow, so that --help is instant.
        from ..feature_store import FeatureStore

        return FeatureStore(self.folder, fs_yaml_file=self.settings_file)


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def resource_options(command: Command) -> Command:
    limit_help = "Such as 2GB. By default, half of what there is."
    command = click.option("--threads", type=click.IntRange(min=1))(command)
    return click.option("--memory-limit", metavar="SIZE", help=limit_help)(command)


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def parse_pairs(items: tuple[str, ...], separator: str, option: str) -> dict[str, str]:
    """Read repeated or comma-separated options such as `team:fraud`."""
    pairs = [pair.partition(separator) for item in items for pair in item.split(",")]
    if not all(found for _, found, _ in pairs):
        raise click.BadParameter(f"write it as NAME{separator}VALUE.", param_hint=option)
    return {name.strip(): value.strip() for name, _, value in pairs}
