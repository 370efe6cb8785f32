"""The part of `FeatureStore` that changes what is served. Each change is a recorded run."""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any

import pyarrow as pa

from . import _frames, _values
from ._catalog import Catalog
from ._definition import JsonObject, microseconds
from ._engine import Call, call, encode
from ._transforms import Transforms
from .base_feature_view import BaseFeatureView
from .data_source import PushMode
from .entity import Entity
from .errors import ArgumentError, FeaturewellWarning
from .feature_service import FeatureService
from .training import Moment, epoch_microseconds, features_json, labels_json, resources_json
from .version import HotIds, Run, Version, Versions, moment

Subject = str | BaseFeatureView | FeatureService


class Writing(Catalog):
    def publish(
        self,
        what: Subject,
        *,
        as_of: Moment | None = None,
        partition: Mapping[str, object] | str | None = None,
        force: bool = False,
        memory_limit: str | int | None = None,
        threads: int | None = None,
    ) -> Version | Versions:
        """Build a new version of a view, or of all the views of a service, and switch in one step.

        If it fails or is killed, nothing changes. Pushed rows stay, and so do the two versions
        before it.

        Args:
            as_of: Take the rows that were visible then. By default, now.
            partition: Take only this Hive partition: ``{"dt": "20260115"}`` or ``"dt=20260115"``.
            force: Go on even if the batch source lacks events that were pushed.

        Returns:
            The view's new version or, for a service, that of each view by name.
        """
        request = resources_json(memory_limit, threads) | {
            "as_of_us": _microseconds(as_of),
            "partition": _partition_json(partition),
            "force": bool(force),
        }
        return _one_or_all(what, self._load("publish", [what], request))

    def materialize(
        self,
        start_date: Moment | None,
        end_date: Moment | None,
        feature_views: Sequence[Subject] | None = None,
        disable_event_timestamp: bool = False,
    ) -> Versions:
        """Add the rows between two times, both inclusive, to the active versions, in one step.

        For a window or snapshot view, and for one that has changed, it publishes up to `end_date`.

        Args:
            feature_views: By default, all that are online.
            disable_event_timestamp: Take rows of any time, and date them all now.
        """
        if disable_event_timestamp:
            start_date = end_date = None
        request = {
            "start_us": _microseconds(start_date),
            "end_us": _microseconds(end_date),
            "restamps": bool(disable_event_timestamp),
        }
        return self._load("materialize", feature_views, request)

    def materialize_incremental(
        self, end_date: Moment, feature_views: Sequence[Subject] | None = None
    ) -> Versions:
        """Add every row up to `end_date` that the active versions have not seen, however old."""
        return self._load("incremental", feature_views, {"end_us": _microseconds(end_date)})

    def versions(self, what: Subject) -> list[Version]:
        """The versions that are kept of a view, or of each view of a service, oldest first."""
        listed = json.loads(self._core.versions(encode(_subject_json(what))))
        return [Version._from_json(version) for version in listed]

    def rollback(self, what: Subject, to: int | None = None) -> Version | Versions:
        """Return a view, or all the views of a service, to the version that served before.

        Args:
            to: The number of any version that is kept, older or newer, instead.
        """
        return _one_or_all(what, _outcome(self._core.rollback(encode(_subject_json(what)), to)))

    def push(
        self,
        push_source_name: str,
        df: Any,
        allow_registry_cache: bool = True,
        to: PushMode = PushMode.ONLINE,
        transform_on_write: bool = True,
        *,
        idempotency_key: str | None = None,
    ) -> None:
        """Give rows to every view of a push source. All are checked before any is written.

        A key's newest row wins, whatever the order of pushes. Window views count the rows as
        events, in training sets too, whatever `to` is.

        Args:
            df: A pandas, Polars or Arrow table, or a dict of lists, with the views' columns.
            to: `OFFLINE` adds the rows to the history that training sets and publishing read.
            transform_on_write: False if a batch view's function has been applied already.
            idempotency_key: The same rows with the same key count once, from any process.
        """
        if not isinstance(to, PushMode):
            raise ArgumentError(f"to is {to!r}. Give a featurewell.data_source.PushMode.")
        name = getattr(push_source_name, "name", push_source_name)
        self._write({"push_source": name}, df, to, transform_on_write, idempotency_key)

    def write_to_online_store(
        self,
        feature_view_name: str,
        df: Any = None,
        inputs: Any = None,
        allow_registry_cache: bool = True,
        transform_on_write: bool = True,
        *,
        idempotency_key: str | None = None,
    ) -> None:
        """As `push`, for one view. Give the rows as `df` or, as a dict, as `inputs`."""
        if (df is None) == (inputs is None):
            raise ArgumentError("Give the rows as either df or inputs.")
        if isinstance(inputs, Mapping) and not all(map(_is_column, inputs.values())):
            inputs = {name: [value] for name, value in inputs.items()}
        rows = df if inputs is None else inputs
        view = {"view": feature_view_name}
        self._write(view, rows, PushMode.ONLINE, transform_on_write, idempotency_key)

    def write_to_offline_store(
        self,
        feature_view_name: str,
        df: Any,
        allow_registry_cache: bool = True,
        reorder_columns: bool = True,
        *,
        idempotency_key: str | None = None,
    ) -> None:
        """Add rows to the history of a view's source. Your own files are not changed."""
        self._write({"view": feature_view_name}, df, PushMode.OFFLINE, True, idempotency_key)

    async def push_async(self, *args: Any, **options: Any) -> None:
        """`push` on a worker thread."""
        import asyncio

        await asyncio.to_thread(self.push, *args, **options)

    async def write_to_online_store_async(self, *args: Any, **options: Any) -> None:
        """`write_to_online_store` on a worker thread."""
        import asyncio

        await asyncio.to_thread(self.write_to_online_store, *args, **options)

    def delete_online(self, view: str | BaseFeatureView, keys: Any) -> None:
        """Hide the rows and events that some keys have up to now, through any later publish or
        rollback. Source files and training sets stay as they are.

        Args:
            keys: As `entity_rows`, such as ``{"item_id": ["a", "b"]}``.
        """
        request = {"view": getattr(view, "name", view)}
        _change(self._core.delete_online, request, {"keys": _as_table(keys, "keys")})

    def set_hot_ids(
        self,
        entity: str | Entity,
        ids: Iterable[Any] | None = None,
        *,
        labels: Any = None,
        top: int = 100_000,
        within: timedelta | None = None,
    ) -> HotIds:
        """Store a new list of the entity's ids that servers and C++ readers keep in memory.

        Args:
            labels: Instead of `ids`: a table or path, whose `top` most frequent ids are taken.
            within: Count only the labels this near in time to the newest one.
        """
        if (ids is None) == (labels is None):
            raise ArgumentError("Give either ids or labels.")
        name = entity if isinstance(entity, str) else entity.name
        request: JsonObject = {"entity": name, "top": top}
        if labels is None:
            tables = {"ids": pa.table({"id": _values.as_array(ids, "ids")})}
        else:
            request["labels"], tables = labels_json(labels)
            request["within_us"] = None if within is None else microseconds(within, "within")
        number, published, stored = call(self._core.set_hot_ids, request, tables, Transforms())
        return HotIds(name, number, moment(published), stored)

    def get_hot_ids(self, entity: str | Entity, number: int | None = None) -> HotIds | None:
        """The entity's newest list, or one of the two before it; None if it has none."""
        name = entity if isinstance(entity, str) else entity.name
        found = self._core.hot_ids(name, number)
        return None if found is None else HotIds(name, found[0], moment(found[1]), found[2])

    def runs(self, limit: int = 100) -> list[Run]:
        """The newest publishes, rollbacks, writes and deletions, newest first."""
        return [Run._from_json(run) for run in json.loads(self._core.runs(limit))]

    def _load(self, mode: str, subjects: Sequence[Subject] | None, options: JsonObject) -> Versions:
        if isinstance(subjects, str):
            subjects = [subjects]
        if subjects is not None and not subjects:
            return Versions([])
        request: JsonObject = {
            "mode": mode,
            "subjects": [_subject_json(subject) for subject in subjects or []],
            **dict.fromkeys(("as_of_us", "start_us", "end_us")),
            "partition": {},
            "force": False,
            "restamps": False,
        }
        return _change(self._core.publish, request | options, {})

    def _write(
        self, target: JsonObject, rows: Any, to: PushMode, transform: bool, key: str | None
    ) -> None:
        request = {
            "push_source": "",
            "view": "",
            "online": to is not PushMode.OFFLINE,
            "offline": to is not PushMode.ONLINE,
            "transform": bool(transform),
            "idempotency_key": "" if key is None else str(key),
        }
        _change(self._core.push, request | target, {"rows": _as_table(rows, "The rows")})


def _change(
    method: Callable[[Call], str], request: object, tables: dict[str, pa.Table]
) -> Versions:
    return _outcome(call(method, request, tables, Transforms()))


def warn_of(run: JsonObject, stacklevel: int = 4) -> None:
    for message in run["warnings"]:
        warnings.warn(message, FeaturewellWarning, stacklevel=stacklevel)


def _outcome(answer: str) -> Versions:
    outcome = json.loads(answer)
    warn_of(outcome["run"], stacklevel=6)
    return Versions(map(Version._from_json, outcome["versions"]))


def _one_or_all(what: Subject, versions: Versions) -> Version | Versions:
    name = what if isinstance(what, str) else what.name
    return versions if isinstance(what, FeatureService) else versions.get(name, versions)


def _subject_json(what: Subject) -> JsonObject:
    if isinstance(what, FeatureService):
        return features_json(what) | {"name": what.name}
    if isinstance(what, str | BaseFeatureView):
        return {"name": what if isinstance(what, str) else what.name, "features": []}
    raise ArgumentError(f"{what!r} is no view or feature service. Give one, or its name.")


def _microseconds(time: Moment | None) -> int | None:
    return None if time is None else epoch_microseconds(time)


def _partition_json(partition: Mapping[str, object] | str | None) -> dict[str, str]:
    if partition is None or isinstance(partition, Mapping):
        return {name: str(value) for name, value in (partition or {}).items()}
    folders = (folder.rpartition("=") for folder in str(partition).split("/"))
    return {name: value for name, _, value in folders}


def _is_column(values: object) -> bool:
    return isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping)


def _as_table(rows: Any, what: str) -> pa.Table:
    if isinstance(rows, Mapping | list | tuple):
        rows = {name: _values.as_array(own, name) for name, own in _values.as_columns(rows).items()}
    return _frames.to_table(rows, what)
