"""The feature server and its API tokens."""

import os
import sys
from dataclasses import asdict
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path

import click

from .._text import format_table
from ..errors import ArgumentError
from .context import Repository, echo_json, json_option

# The server reads its own options, which are also those of featurewell-server.
_PASSED_ON = {"ignore_unknown_options": True, "allow_extra_args": True}


@click.command(context_settings=_PASSED_ON, add_help_option=False)
@click.pass_context
def serve(ctx: click.Context) -> None:
    """Serve features over HTTP and gRPC."""
    _serve(ctx.obj, ctx.args)


@click.command(context_settings=_PASSED_ON)
@click.option("-a", "--address", default="localhost:50051", show_default=True)
@click.pass_context
def listen(ctx: click.Context, address: str) -> None:
    """Feast's name for serve --type grpc."""
    host, _, port = address.rpartition(":")
    _serve(ctx.obj, ["--type=grpc", f"--host={host.strip('[]')}", f"--port={port}", *ctx.args])


def _serve(repository: Repository, arguments: list[str]) -> None:
    from .. import _engine, _server  # noqa: F401  (The first loads Arrow for the second.)

    try:
        help_text = _server.help_for(arguments)
    except ArgumentError as error:
        raise click.UsageError(str(error)) from error
    if help_text:
        click.echo(help_text.rstrip())
    else:
        repository.open()._serve(arguments)


@click.group()
def tokens() -> None:
    """Manage the API tokens of this project's servers."""


@tokens.command()
@click.argument("name")
@click.option("--role", type=click.Choice(["read", "write", "admin"]), default="read")
@click.option("--days", type=click.IntRange(1, 36_500), help="By default, it never expires.")
@click.pass_obj
def create(repository: Repository, name: str, role: str, days: int | None) -> None:
    """Print a new token. Only its hash is kept, so it cannot be shown again."""
    click.echo(repository.open().create_token(name, role, ttl=timedelta(days) if days else None))


@tokens.command("list")
@json_option
@click.pass_obj
def list_tokens(repository: Repository, as_json: bool) -> None:
    """List the tokens, without their secrets."""
    found = repository.open().list_tokens()
    if as_json:
        echo_json([asdict(token) for token in found])
        return
    rows = [
        [t.name, t.role, f"{t.created:%Y-%m-%d}", f"{t.expires:%Y-%m-%d}" if t.expires else "never"]
        for t in found
    ]
    click.echo(format_table(["NAME", "ROLE", "CREATED", "EXPIRES"], rows))


@tokens.command()
@click.argument("name")
@click.pass_obj
def revoke(repository: Repository, name: str) -> None:
    """Revoke a token. Running servers refuse it within a second."""
    repository.open().revoke_token(name)


def binary() -> Path:
    """The program featurewell-server, which lies beside the native modules."""
    module = find_spec("featurewell._core")
    return Path(module.origin if module and module.origin else "").with_name("featurewell-server")


def become_binary() -> None:
    """What pip puts on the path under that name."""
    os.execv(binary(), ["featurewell-server", *sys.argv[1:]])


COMMANDS = (serve, listen, tokens)
