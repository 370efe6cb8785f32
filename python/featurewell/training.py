"""Turns a request for a training set into a job."""

import os
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Any, TypedDict, Unpack

import pyarrow as pa

from . import _frames
from ._definition import JsonObject
from ._engine import Call, call, core
from ._transforms import Transforms
from .base_feature_view import BaseFeatureView
from .errors import ArgumentError
from .feature_service import FeatureService
from .feature_view_projection import FeatureViewProjection
from .retrieval_job import RetrievalJob
from .revision import EPOCH

Feature = str | BaseFeatureView | FeatureViewProjection
Features = FeatureService | BaseFeatureView | FeatureViewProjection | Sequence[Feature]
Moment = datetime | date | str


class TrainingOptions(TypedDict, total=False):
    """The keywords that `join` and `FeatureStore.get_historical_features` share.

    Attributes:
        timestamp_field: The labels' time column. By default `event_timestamp`, else their only
            timestamp column.
        timestamp_format: As on a source, for label times stored as numbers or compact text.
        strict_pit: False takes each key's newest row, for batch scoring. The ttl still counts from
            the label's time, which is the present if the labels have none.
        include_event_timestamps: After each feature, add `<feature>__ts`: its row's own time.
        memory_limit: Such as "2GB". By default, half of the control group's or machine's memory.
        threads: By default, one for each core that the process may use.
    """

    timestamp_field: str | None
    timestamp_format: str | None
    strict_pit: bool
    include_event_timestamps: bool
    memory_limit: str | int | None
    threads: int | None


def join(
    labels: Any,
    features: Features,
    *,
    full_feature_names: bool = False,
    start_date: Moment | None = None,
    end_date: Moment | None = None,
    filter_by_created_timestamp: bool = False,
    **options: Unpack[TrainingOptions],
) -> RetrievalJob:
    """Give each label row the features as they stood at its time, with no repository or registry.

    Args:
        labels: A pandas, Polars or Arrow table, or a path, with the views' keys and a time.
        features: Views, projections of them, or a feature service.

    The other arguments are those of `FeatureStore.get_historical_features`.

    Example:
        ``featurewell.join("labels.parquet", [weather, planes[["seats"]]]).to_df()``
    """
    return make_job(
        core.join,
        labels,
        features,
        views=_views_behind(as_features(features)),
        full_feature_names=full_feature_names,
        filter_by_created_timestamp=filter_by_created_timestamp,
        dates=(start_date, end_date),
        options=options,
        base_folder=Path.cwd(),
    )


def _views_behind(features: Sequence[str | FeatureViewProjection]) -> list[BaseFeatureView]:
    found: dict[int, BaseFeatureView] = {}
    pending = list(features)
    for item in pending:
        if isinstance(item, str) or item._view is None:
            raise ArgumentError(
                "join has no registry in which to look up names. Give the views themselves, as in "
                "[view, other[['feature']]], or use FeatureStore.get_historical_features."
            )
        if id(item._view) not in found:
            found[id(item._view)] = item._view
            pending.extend(item._view._inputs())
    return list(found.values())


def as_features(features: Features | None) -> list[str | FeatureViewProjection]:
    if isinstance(features, FeatureService):
        return list(features.feature_view_projections)
    if features is None:
        return []
    items = (
        features if isinstance(features, Sequence) and not isinstance(features, str) else [features]
    )
    for item in items:
        if not isinstance(item, str | BaseFeatureView | FeatureViewProjection):
            raise ArgumentError(
                f"{item!r} is not a feature. Give a feature service, or a list of views, "
                "projections and references such as 'view:feature'."
            )
    return [item.projection if isinstance(item, BaseFeatureView) else item for item in items]


def make_job(
    plan: Callable[[Call], core.Job],
    labels: Any,
    features: Features | None,
    *,
    views: Sequence[BaseFeatureView],
    full_feature_names: bool,
    filter_by_created_timestamp: bool,
    dates: tuple[Moment | None, Moment | None],
    options: TrainingOptions,
    base_folder: Path,
) -> RetrievalJob:
    """`views` are those that the request brings itself, for want of a registry."""
    request = _options_json(options) | features_json(features)
    request["definitions"] = {"feature_views": [view._to_json() for view in views]}
    tables = {name: table for view in views for name, table in view._tables().items()}
    request["full_feature_names"] = bool(full_feature_names)
    request["filter_by_created_timestamp"] = bool(filter_by_created_timestamp)
    start, end = dates
    if (labels is None) == (start is None and end is None):
        raise ArgumentError("Give either the labels, or start_date and end_date.")
    pandas_labels = _frames.without_index(labels) if _frames.is_pandas(labels) else None
    if labels is None:
        request["start_us"] = None if start is None else epoch_microseconds(start)
        request["end_us"] = epoch_microseconds(datetime.now(UTC) if end is None else end)
    else:
        request["labels"], own_tables = labels_json(labels)
        tables = tables | own_tables
    return RetrievalJob(call(plan, request, tables, Transforms(views)), pandas_labels, base_folder)


def features_json(features: Features | None) -> JsonObject:
    listed: JsonObject = {
        "features": [f if isinstance(f, str) else f._to_json() for f in as_features(features)]
    }
    if isinstance(features, FeatureService):
        return listed | features._reading_json() | {"service": features.name}
    return listed


def labels_json(labels: Any) -> tuple[JsonObject, dict[str, pa.Table]]:
    """A path or a table as a source, and the table that this refers to."""
    if isinstance(labels, str | os.PathLike):
        path = os.fspath(labels)
        return {"path": path if "://" in path else str(Path(path).expanduser().absolute())}, {}
    table = _frames.to_table(labels, "The labels")
    return {"name": "the labels", "table": "labels"}, {"labels": table}


def _options_json(options: TrainingOptions) -> JsonObject:
    if unknown := options.keys() - TrainingOptions.__annotations__.keys():
        known = ", ".join(TrainingOptions.__annotations__)
        raise ArgumentError(f"Unknown keyword {min(unknown)!r}. The options are {known}.")
    return resources_json(options.get("memory_limit"), options.get("threads")) | {
        "timestamp_field": str(options.get("timestamp_field") or ""),
        "timestamp_format": str(options.get("timestamp_format") or ""),
        "strict_pit": bool(options.get("strict_pit", True)),
        "include_event_timestamps": bool(options.get("include_event_timestamps")),
    }


def resources_json(memory_limit: str | int | None, threads: int | None) -> JsonObject:
    json: JsonObject = {}
    if memory_limit is not None:
        json["memory_limit"] = str(memory_limit)
    if threads is not None:
        if not isinstance(threads, int) or not 1 <= threads <= 4096:
            raise ArgumentError(f"threads is {threads!r}. Give a number from 1 to 4096.")
        json["threads"] = threads
    return json


def epoch_microseconds(moment: Moment) -> int:
    try:
        if not isinstance(moment, date):
            moment = datetime.fromisoformat(moment)
    except (TypeError, ValueError):
        raise ArgumentError(
            f"{moment!r} is not a time. Write it like 2026-01-15T08:30:00."
        ) from None
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH) // timedelta(microseconds=1)
