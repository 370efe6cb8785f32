"""A view's Python function, and the form in which the registry keeps it."""

import base64
import inspect
import pickle
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from ._definition import JsonObject
from .errors import DefinitionError

Function = Callable[[Any], Any]

_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


@dataclass
class Transformation:
    """Calling it calls the function. One from the registry is unpickled only then."""

    mode: str
    singleton: bool
    text: str
    _function: Function | None = None
    _stored: JsonObject = field(default_factory=dict, repr=False)

    @staticmethod
    def of(
        function: Function,
        mode: str,
        text: str | None,
        *,
        view: str,
        singleton: bool = False,
        runs: bool = True,
    ) -> "Transformation":
        if not callable(function):
            raise DefinitionError(f"udf of the view {view!r} is {function!r}. Give a function.")
        if runs and (mode not in ("pandas", "python") or (singleton and mode != "python")):
            raise DefinitionError(
                f"The view {view!r} has mode={mode!r}{' and singleton=True' * singleton}. Use "
                "'pandas', or 'python' with or without singleton. For SQL, use an ExpressionView."
            )
        if not text:
            with suppress(OSError, TypeError):  # Such as for a function typed at a prompt.
                text = textwrap.dedent(inspect.getsource(function))
        return Transformation(mode, singleton, text or "", function)

    def __call__(self, rows: Any) -> Any:
        if self._function is None:
            if self._stored["python"] != _PYTHON:
                raise DefinitionError(
                    f"it was applied with Python {self._stored['python']}, and this is {_PYTHON}. "
                    "Apply it again with this one."
                )
            self._function = pickle.loads(base64.b64decode(self._stored["pickle"]))
        return self._function(rows)

    def _to_json(self) -> JsonObject:
        return {"mode": self.mode, "singleton": self.singleton, "text": self.text}

    def _pickled(self, view: str) -> JsonObject:
        """Whoever reads the registry has the installed packages, but not the user's own modules."""
        if self._stored:
            return self._stored
        import cloudpickle

        with ExitStack() as undo:
            for module in _own_modules(cloudpickle.list_registry_pickle_by_value()):
                cloudpickle.register_pickle_by_value(module)
                undo.callback(cloudpickle.unregister_pickle_by_value, module)
            try:
                pickled = cloudpickle.dumps(self._function)
            except (pickle.PicklingError, TypeError) as error:
                raise DefinitionError(
                    f"The function of the view {view!r} cannot be stored: {error}. "
                    "Create such objects inside the function."
                ) from error
        return {"pickle": base64.b64encode(pickled).decode(), "python": _PYTHON}

    @staticmethod
    def _from_json(json: JsonObject) -> "Transformation":
        stored: JsonObject = {key: json[key] for key in ("pickle", "python") if key in json}
        return Transformation(
            json["mode"], json.get("singleton", False), json.get("text", ""), None, stored
        )


def _own_modules(known: set[str]) -> Iterator[ModuleType]:
    """The loaded Python files that are neither in the standard library nor installed."""
    elsewhere = (sysconfig.get_path("stdlib"), str(Path(__file__).parent))
    for name, module in list(sys.modules.items()):
        own = vars(module) if isinstance(module, ModuleType) else {}
        file = own.get("__file__") or ""
        is_installed = file.startswith(elsewhere) or "-packages/" in file
        if (
            file.endswith(".py")
            and not is_installed
            and own["__name__"] == name
            and name not in known
        ):
            yield module
