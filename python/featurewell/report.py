"""What a run read and matched."""

from dataclasses import dataclass

from ._definition import JsonObject
from ._text import format_table


@dataclass(frozen=True)
class ViewReport:
    """One view's part in a run.

    Attributes:
        rows_read: Of `rows_total`, those that statistics and partitions did not rule out.
        rows_skipped: Of those read, the ones with a null key or time.
        labels_skipped: The labels with a null key or time.
        labels_expired: The labels whose newest visible row is older than the ttl.
        expired_is_lower_bound: Files older than the ttl went unread, so there may be more.
        warning: If no label matched, the likely cause; else empty.
    """

    name: str
    rows_total: int
    rows_read: int
    rows_skipped: int
    labels: int
    labels_skipped: int
    labels_matched: int
    labels_expired: int
    expired_is_lower_bound: bool
    warning: str

    @property
    def matched_share(self) -> float:
        return self.labels_matched / max(self.labels, 1)

    @property
    def expired_share(self) -> float:
        return self.labels_expired / max(self.labels, 1)


def _percent(share: float) -> str:
    """Never rounds to all or nothing what is neither."""
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


@dataclass(frozen=True)
class Report:
    """A finished run. Print it, or look a view up by name: ``report["weather"].matched_share``."""

    labels: int
    chunks: int
    seconds: float
    views: tuple[ViewReport, ...]

    def __getitem__(self, name: str) -> ViewReport:
        return {view.name: view for view in self.views}[name]

    def __str__(self) -> str:
        header = (
            "view",
            "rows read",
            "rows skipped",
            "labels matched",
            "expired",
            "labels skipped",
        )
        rows = [
            (
                view.name,
                f"{view.rows_read:,}",
                f"{view.rows_skipped:,}",
                _percent(view.matched_share),
                ">=" * view.expired_is_lower_bound + _percent(view.expired_share),
                f"{view.labels_skipped:,}",
            )
            for view in self.views
        ]
        return format_table(header, rows, numeric=True)

    @staticmethod
    def _from_json(json: JsonObject) -> "Report":
        views = tuple(ViewReport(**view) for view in json["views"])
        return Report(json["labels"], json["chunks"], json["seconds"], views)
