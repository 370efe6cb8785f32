"""A progress bar for long work, on standard error and only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_QUIET_SECONDS = 0.5


class _Bar:
    def __init__(self, stage: str, on_exit: ExitStack) -> None:
        from rich.console import Console
        from rich.progress import Progress

        self._progress = Progress(console=Console(stderr=True), transient=True, auto_refresh=False)
        self._task = self._progress.add_task(stage, total=1.0)
        on_exit.enter_context(self._progress)

    def show(self, stage: str, share: float) -> None:
        self._progress.update(self._task, description=stage, completed=share, refresh=True)


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[Callable[[str, float], None] | None]:
    """Gives the engine's progress callback, or None where there is nobody to watch."""
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield None
        return
    due = time.monotonic() + _QUIET_SECONDS
    bar: _Bar | None = None
    with ExitStack() as on_exit:

        def on_progress(stage: str, share: float) -> None:
            nonlocal bar
            if time.monotonic() >= due:
                bar = bar or _Bar(stage, on_exit)
                bar.show(stage, share)

        yield on_progress
