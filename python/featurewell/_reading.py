"""The part of `FeatureStore` that reads online features."""

import time
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from ._catalog import Catalog
from ._engine import core, encode
from ._transforms import Transforms
from .errors import ArgumentError
from .feature_service import FeatureService
from .online_response import OnlineResponse
from .training import Features, Moment, epoch_microseconds, features_json

_MOST_READERS = 1024


class Reading(Catalog):
    def __init__(self, store: core.Store, repo_path: Path) -> None:
        super().__init__(store, repo_path)
        self._readers: dict[Hashable, core.Reader] = {}
        self._degraded_reads = 0
        self._next_warning = 0.0

    def get_online_features(
        self,
        features: Features,
        entity_rows: Any,
        full_feature_names: bool = False,
        *,
        now: Moment | None = None,
    ) -> OnlineResponse:
        """The features that a training set would give these rows at the present time.

        Args:
            features: A feature service, or references such as ``"items:price"``, views and
                projections.
            entity_rows: The join keys and request fields: a list of dicts, a dict of lists or a
                table. A column of length one stands for every row.
            full_feature_names: Name the columns `view__feature`.
            now: In place of the clock, for tests and replays.

        Example:
            ``store.get_online_features(ranker, {"user_id": [7], "item_id": items}).to_arrow()``
        """
        now_us = None if now is None else epoch_microseconds(now)
        response = self._reader(features, full_feature_names).read(entity_rows, now_us)
        if failure := response.store_failure():
            self._log_degraded(failure.decode(errors="replace"))
        return OnlineResponse(response)

    async def get_online_features_async(
        self,
        features: Features,
        entity_rows: Any,
        full_feature_names: bool = False,
        *,
        now: Moment | None = None,
    ) -> OnlineResponse:
        """`get_online_features` on a worker thread, so that the event loop goes on meanwhile."""
        import asyncio

        return await asyncio.to_thread(
            self.get_online_features, features, entity_rows, full_feature_names, now=now
        )

    def retrieve_online_documents_v2(
        self,
        features: Features,
        top_k: int,
        query: Sequence[float] | None = None,
        query_string: str | None = None,
        distance_metric: str | None = None,
        filters: object = None,
        *,
        full_feature_names: bool = False,
        now: Moment | None = None,
    ) -> OnlineResponse:
        """The keys, features and `distance` of the rows nearest to `query`, nearest first.

        Args:
            features: Of a view that has a `Field(vector_index=True)`.
            distance_metric: "L2", "cosine" (one less the similarity) or "inner_product" (negated).
                By default the field's `vector_search_metric`, or else L2.
        """
        if query is None or query_string is not None or filters is not None:
            raise ArgumentError(
                "Search is by vector alone. Give query=, and no query_string or filters; "
                "to filter, ask for a larger top_k and filter the result."
            )
        try:
            vector = [float(number) for number in query]
        except (TypeError, ValueError):
            raise ArgumentError("query must be one list of numbers.") from None
        now_us = None if now is None else epoch_microseconds(now)
        reader = self._reader(features, full_feature_names)
        return OnlineResponse(reader.search(vector, top_k, distance_metric or "", now_us))

    def retrieve_online_documents(
        self,
        query: Sequence[float],
        top_k: int,
        features: Features,
        distance_metric: str | None = None,
    ) -> OnlineResponse:
        """Feast's older spelling of `retrieve_online_documents_v2`."""
        return self.retrieve_online_documents_v2(features, top_k, query, None, distance_metric)

    def _log_degraded(self, failure: str) -> None:
        """At most once a second."""
        import logging

        self._degraded_reads += 1
        if (now := time.monotonic()) >= self._next_warning:
            self._next_warning = now + 1
            message = "Fallbacks have stood in for %d online reads so far. %s"
            logging.getLogger("featurewell").warning(message, self._degraded_reads, failure)

    def _reader(self, features: Features, full_feature_names: bool) -> core.Reader:
        key = (_identity(features), bool(full_feature_names))
        if reader := self._readers.get(key):
            return reader
        if len(self._readers) >= _MOST_READERS:
            self._readers.clear()
        request = features_json(features) | {"full_feature_names": bool(full_feature_names)}
        reader = self._readers[key] = core.Reader(self._core, encode(request), Transforms())
        return reader


def _identity(features: Features) -> Hashable:
    """Equal for equal features, and quick to make for the usual ways of naming them."""
    if type(features) is list and set(map(type, features)) == {str}:
        return tuple(features)
    if isinstance(features, FeatureService):
        return features._identity()
    return encode(features_json(features))
