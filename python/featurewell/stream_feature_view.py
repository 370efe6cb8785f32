"""A view of a source that takes live events."""

from collections.abc import Callable
from datetime import timedelta
from typing import Unpack

from .data_source import DataSource
from .feature_view import FeatureView, ViewOptions
from .transformation import Function, Transformation


class StreamFeatureView(FeatureView):
    """It also takes the arguments of `FeatureView`. Training sets read its batch source.

    Args:
        timestamp_field: Feast's name for the live events' time. The batch source names its own.
        udf: Feast's function for live events. It is recorded; as in Feast, the batch source's rows
            are taken to be what it gives. `featurewell stream` leaves such a view out.
        enable_tiling: Feast's; it changes no result, so it and `tiling_hop_size` are ignored.
    """

    _VIEW_KIND = "stream"

    def __init__(
        self,
        *,
        name: str,
        source: DataSource,
        timestamp_field: str | None = "",
        mode: str = "python",
        udf: Function | None = None,
        udf_string: str | None = "",
        enable_tiling: bool = False,
        tiling_hop_size: timedelta | None = None,
        **options: Unpack[ViewOptions],
    ) -> None:
        super().__init__(name=name, source=source, **options)
        self.timestamp_field = timestamp_field or self.batch_source.timestamp_field
        if udf is not None:
            self._transformation = Transformation.of(udf, mode, udf_string, view=name, runs=False)


def stream_feature_view(
    *,
    source: DataSource,
    mode: str = "spark",
    timestamp_field: str | None = "",
    **options: Unpack[ViewOptions],
) -> Callable[[Function], StreamFeatureView]:
    """Make a `StreamFeatureView` of the decorated function, named after it."""
    return lambda udf: StreamFeatureView(
        name=udf.__name__,
        source=source,
        timestamp_field=timestamp_field,
        mode=mode,
        udf=udf,
        **options,
    )
