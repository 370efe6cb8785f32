"""Finds the definitions in a repository's Python files."""

import contextlib
import importlib
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path

from .errors import DefinitionError
from .feature_store import DECLARED_TYPES, Declared


def load_definitions(repo: Path) -> list[Declared]:
    """Import every Python file that `.feastignore` does not exclude, and collect its globals."""
    found: dict[int, Declared] = {}
    sys.path.insert(0, str(repo))
    # A cached copy is trusted if size and second agree, so a quick edit would be missed.
    sys.dont_write_bytecode = True
    with contextlib.chdir(repo):
        for file in _python_files(repo, _ignored(repo)):
            values = _import(file, repo).values()
            found |= {id(value): value for value in values if isinstance(value, DECLARED_TYPES)}
    return list(found.values())


def _ignored(repo: Path) -> set[Path]:
    file = repo / ".feastignore"
    lines = file.read_text(encoding="utf-8-sig").splitlines() if file.exists() else []
    patterns = (line.partition("#")[0].strip().strip("/") for line in lines)
    return {path for pattern in patterns if pattern for path in repo.glob(pattern)}


def _python_files(folder: Path, ignored: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path in ignored or path.name.startswith("."):
            continue
        if path.suffix == ".py":
            yield path
        elif path.is_dir() and not path.is_symlink() and not (path / "pyvenv.cfg").exists():
            yield from _python_files(path, ignored)


def _import(file: Path, repo: Path) -> dict[str, object]:
    relative = file.relative_to(repo)
    name = ".".join(relative.with_suffix("").parts).removesuffix(".__init__")
    try:
        module = importlib.import_module(name)
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(repo)]
        own = [frame for frame in own if "site-packages" not in frame.filename]
        place = (
            f"{Path(own[-1].filename).relative_to(repo)}, line {own[-1].lineno}"
            if own
            else relative
        )
        raise DefinitionError(
            f"{place}: {type(error).__name__}: {error}\n"
            f"Correct it or, if {relative} holds no definitions, list it in .feastignore."
        ) from error
    if Path(getattr(module, "__file__", None) or "") != file:
        raise DefinitionError(f"{relative} has the name of another module, {name!r}. Rename it.")
    return vars(module)
