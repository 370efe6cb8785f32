"""The part of `FeatureStore` that runs streams and their jobs."""

import json
import os
import threading
from collections.abc import Sequence
from datetime import timedelta

from ._catalog import Catalog
from ._definition import JsonObject, microseconds
from ._engine import call, encode
from ._stopping import until_stopped
from ._transforms import Transforms
from ._writing import warn_of
from .base_feature_view import BaseFeatureView
from .data_source import DataSource
from .errors import ArgumentError
from .job import DryRun, Job, StreamReport
from .pipeline import Sink, sink_name
from .version import Run, moment

Named = str | DataSource | BaseFeatureView
Names = Named | Sequence[Named] | None


class Streaming(Catalog):
    """Wherever a job is named, one of its sources or views will do. None stands for all."""

    def stream(
        self,
        jobs: Names = None,
        *,
        input_path: str | os.PathLike[str] | None = None,
        until_caught_up: bool = False,
        until: threading.Event | None = None,
        snapshot_every: timedelta | None = timedelta(hours=1),
        metrics_port: int | None = None,
        metrics_host: str = "127.0.0.1",
    ) -> StreamReport:
        """Be a worker of the jobs until SIGTERM or Ctrl-C. Any number of workers share a topic.

        Args:
            input_path: JSON Lines, or "-" for standard input, in place of one source's topic. It
                returns at their end. A file that was streamed before goes on where it was left.
            until_caught_up: Return once the sinks have all that is in the topics.
            until: Stop when this is set, in place of a signal.
            snapshot_every: How often an online store's live state is copied. None is never.
        """
        if not 0 <= (metrics_port or 0) <= 65_535:
            raise ArgumentError(f"metrics_port is {metrics_port}. Give 0 to 65535.")
        every = (
            -1 if snapshot_every is None else max(microseconds(snapshot_every, "snapshot_every"), 1)
        )
        options = {
            "input": os.fspath(input_path or ""),
            "ends_when_caught_up": until_caught_up,
            "snapshot_every_us": every,
            "metrics_port": metrics_port,
            "metrics_host": metrics_host,
        }
        return self._work(jobs, options, until)

    def replay_dead_letters(self, source: Named | None = None) -> StreamReport:
        """Try a source's waiting dead letters again, however late they are. Each is taken once."""
        return self._work(source, {"replays": True}, None)

    def dry_run(
        self,
        source: Named | None = None,
        *,
        input_path: str | os.PathLike[str] | None = None,
        sample: int = 100,
    ) -> DryRun:
        """Show what some messages would give, and write nothing.

        Args:
            sample: How many: the first of `input_path`, or else the newest of each partition.
        """
        from . import _stream

        if not 0 < sample <= 100_000:
            raise ArgumentError(f"sample is {sample}. Give 1 to 100,000.")
        name = "".join(_names(source))
        answer, features = _stream.dry_run(self._core, name, os.fspath(input_path or ""), sample)
        tried = json.loads(answer)
        return DryRun(tried["messages"], moment(tried["as_of_us"]), features, tried["dead_letters"])

    def jobs(self, jobs: Names = None) -> list[Job]:
        from . import _stream

        return list(map(Job._from_json, json.loads(_stream.jobs(self._core, _names(jobs)))))

    def switch_pipeline(self, view: str | BaseFeatureView, sink: Sink, *, on: bool) -> None:
        """Running workers heed it within a second. One that comes on gets what it has missed."""
        from . import _stream

        name = sink if isinstance(sink, str) else sink_name(sink)
        _stream.switch(self._core, "".join(_names(view)), name, on)

    def run_jobs(self, jobs: Names = None) -> Run:
        """Publish the jobs' views together, and then send every key to their topics and indexes."""
        return self._perform("run_jobs", jobs)

    def snapshot(self, views: Names = None) -> Run:
        """Copy what the online stores serve of streamed views to the state folder."""
        return self._perform("snapshot", views)

    def recover(self, views: Names = None) -> Run:
        """Rebuild an emptied online store from the last snapshot and the events since."""
        return self._perform("recover", views)

    def _work(
        self, jobs: Names, options: JsonObject, until: threading.Event | None
    ) -> StreamReport:
        from . import _stream

        request = encode(options | {"names": _names(jobs)})
        if any(options.get(key) for key in ("input", "replays", "ends_when_caught_up")):
            # Work that has an end is not done when a signal comes, so that has its usual effect.
            until = until or threading.Event()
        with until_stopped(until) as should_stop:
            return StreamReport(**json.loads(_stream.work(self._core, request, should_stop)))

    def _perform(self, operation: str, names: Names) -> Run:
        from . import _stream

        request = {"operation": operation, "names": _names(names)}
        outcome = json.loads(
            call(lambda own: _stream.perform(self._core, own), request, {}, Transforms())
        )
        warn_of(outcome["run"])
        return Run._from_json(outcome["run"])


def _names(given: Names) -> list[str]:
    listed = [given] if isinstance(given, Named) else list(given or ())
    return [each if isinstance(each, str) else each.name for each in listed]
