"""Feast's classes for the `online_store` of a `RepoConfig`. Each is a dict of its settings."""
