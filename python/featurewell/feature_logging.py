"""Logging what a feature server answers, to train on exactly that."""

from dataclasses import dataclass

from .infra.offline_stores.file_source import FileLoggingDestination


@dataclass(frozen=True)
class LoggingConfig:
    """Has servers log a share of a service's answers. Reads in a Python process are not logged.

    Args:
        sample_rate: The share of requests, chosen by their ids.
    """

    destination: FileLoggingDestination
    sample_rate: float = 1.0
