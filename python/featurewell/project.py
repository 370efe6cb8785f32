from collections.abc import Mapping

from ._definition import Definition, JsonObject, pick


class Project(Definition):
    """Describes the project that `feature_store.yaml` names. Declaring one is optional."""

    _KIND = "projects"

    def __init__(
        self,
        *,
        name: str,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)

    @staticmethod
    def _from_json(json: JsonObject) -> "Project":
        return Project(**pick(json))
