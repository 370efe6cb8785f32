"""The native feature server. Its arguments are those of `featurewell serve`."""

from collections.abc import Callable

from ._core import Store
from ._engine import Transform

def help_for(arguments: list[str], /) -> str: ...
def serve(
    store: Store, arguments: list[str], transform: Transform, wait: Callable[[], object], /
) -> None: ...
