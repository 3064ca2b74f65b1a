"""Libraries that are slow to load and that many runs never use. Each is imported when a name in it is first needed.

pyogrio also loads pandas, GeoPandas and Arrow wherever they are installed, which takes longer than a small map does.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__all__ = ["h5py", "pyogrio"]


class _Library:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return getattr(import_module(self._module), name)


if TYPE_CHECKING:
    import h5py
    import pyogrio
else:
    h5py = _Library("h5py")
    pyogrio = _Library("pyogrio")
