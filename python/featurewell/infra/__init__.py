"""The module paths that Feast uses for stores and their sources."""
