"""A view whose rows a Python function makes from its source's."""

from collections.abc import Callable
from typing import Unpack

from .data_source import DataSource
from .feature_view import FeatureView, ViewOptions
from .transformation import Function, Transformation


class BatchFeatureView(FeatureView):
    """It also takes the arguments of `FeatureView`, but is not `online` by default.

    Args:
        udf: Gets all the source's rows as one pandas DataFrame, and returns the view's rows, with
            their keys and times. Whatever a returned row says must be known at that row's time.
        mode: "python" or "pandas", which mean the same here, as in Feast's local engine.
        udf_string: The function's text, for the registry; by default its source code.
    """

    _VIEW_KIND = "batch"

    def __init__(
        self,
        *,
        name: str,
        source: DataSource,
        mode: str = "python",
        udf: Function | None = None,
        udf_string: str | None = "",
        **options: Unpack[ViewOptions],
    ) -> None:
        options.setdefault("online", False)
        super().__init__(name=name, source=source, **options)
        if udf is not None:
            self._transformation = Transformation.of(udf, mode, udf_string, view=name)


def batch_feature_view(
    *,
    source: DataSource,
    name: str | None = None,
    mode: str = "python",
    **options: Unpack[ViewOptions],
) -> Callable[[Function], BatchFeatureView]:
    """Make a `BatchFeatureView` of the decorated function, named after it."""
    options.setdefault("online", True)
    options.setdefault("offline", True)
    return lambda udf: BatchFeatureView(
        name=name or udf.__name__, source=source, mode=mode, udf=udf, **options
    )
