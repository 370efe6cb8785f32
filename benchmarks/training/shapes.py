"""The inputs of the training-set benchmark."""

from dataclasses import dataclass, replace
from datetime import timedelta

from ..data import Key

TTL = timedelta(days=7)


@dataclass(frozen=True)
class View:
    name: str
    rows: int
    key: Key
    kinds: tuple[str, ...]

    @property
    def features(self) -> list[str]:
        return [f"{self.name}_{kind}_{i}" for i, kind in enumerate(self.kinds)]


@dataclass(frozen=True)
class Shape:
    name: str
    labels: int
    views: tuple[View, ...]
    target: float = 2.0
    ordered: bool = False
    files_per_view: int = 1
    calls_per_process: int = 1

    def scaled(self, name: str, *, labels: int, history: int) -> "Shape":
        """More rows. Entities multiply with the labels, as they do when a business grows."""
        views = tuple(
            replace(v, rows=v.rows * history, key=replace(v.key, distinct=v.key.distinct * labels))
            for v in self.views
        )
        return replace(self, name=name, labels=self.labels * labels, views=views)


_USER = Key("int", ("user_id",), 1_000_000)
_ITEM = Key("string", ("item_id",), 200_000)
_SHELF = Key("pair", ("shop_id", "category_id"), 200_000)
_MIXED = ("f64", "f32", "i32", "i64", "text", "f32_nulls", "flag", "f64_nulls")


def _three_views(user: Key = _USER, item: Key = _ITEM, shrink: int = 1) -> tuple[View, ...]:
    return (
        View("user", 8_000_000 // shrink, user, _MIXED),
        View("item", 4_000_000 // shrink, item, _MIXED[:6]),
        View("shelf", 4_000_000 // shrink, _SHELF, _MIXED[1:7]),
    )


def _tiny() -> Shape:
    views = tuple(replace(v, key=replace(v.key, distinct=50)) for v in _three_views(shrink=8_000))
    return Shape("tiny", 100, views, target=1.0, calls_per_process=30)


MAIN = Shape("shuffled", 2_000_000, _three_views(), target=4.0)
SHAPES = (
    MAIN,
    replace(MAIN, name="time-ordered", ordered=True),
    Shape("1000-labels", 1_000, MAIN.views),
    Shape(
        "30-views",
        500_000,
        tuple(View(f"v{i}", 500_000, (_USER, _ITEM, _SHELF)[i % 3], _MIXED[:3]) for i in range(30)),
    ),
    Shape("uuid-keys", 2_000_000, (View("user", 8_000_000, replace(_USER, kind="uuid"), _MIXED),)),
    Shape(
        "hot-key",
        2_000_000,
        (View("user", 8_000_000, replace(_USER, hottest_share=0.5), _MIXED),),
    ),
    Shape("embeddings", 500_000, (View("item", 1_000_000, _ITEM, ("embedding",)),)),
    Shape("1000-files", 500_000, (View("user", 4_000_000, _USER, _MIXED),), files_per_view=1_000),
    _tiny(),
)
TEN_TIMES_THE_ROWS = MAIN.scaled("10x-rows", labels=10, history=10)
TEN_TIMES_THE_HISTORY = MAIN.scaled("10x-history", labels=1, history=10)
