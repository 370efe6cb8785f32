"""Tells a server or a worker when to stop."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .errors import ArgumentError


@contextmanager
def until_stopped(until: threading.Event | None) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether `until` is set or, with none, SIGTERM or Ctrl-C has come.

    A second signal has its usual effect.
    """
    if until is not None:
        yield until.is_set
        return
    if threading.current_thread() is not threading.main_thread():
        raise ArgumentError("Only the main thread gets signals. Pass until=threading.Event().")
    before = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    def restore(*_: object) -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    for number in before:
        signal.signal(number, restore)
    try:
        yield lambda: signal.getsignal(signal.SIGTERM) is not restore
    finally:
        restore()
