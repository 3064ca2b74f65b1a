"""From a hyperspectral image and a few labels to a land-cover map whose accuracy you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsimap.accuracy.splits import split_labels as split_labels
    from hsimap.core.cube import Cube as Cube
    from hsimap.core.errors import HsimapError as HsimapError
    from hsimap.core.errors import InputError as InputError
    from hsimap.core.errors import OutputError as OutputError
    from hsimap.core.grid import Window as Window
    from hsimap.core.labels import Labels as Labels
    from hsimap.io.cubes import open_cube as open_cube
    from hsimap.io.labels import join_labels as join_labels
    from hsimap.io.labels import open_labels as open_labels
    from hsimap.workflows.classify import classify as classify
    from hsimap.workflows.predict import predict as predict
    from hsimap.workflows.result import Result as Result

__version__ = "0.1.0.dev0"

# Each name is imported when first used, so that `hsimap --help` loads no numerical library.
_HOMES = {
    "Cube": "core.cube",
    "HsimapError": "core.errors",
    "InputError": "core.errors",
    "Labels": "core.labels",
    "OutputError": "core.errors",
    "Result": "workflows.result",
    "Window": "core.grid",
    "classify": "workflows.classify",
    "join_labels": "io.labels",
    "open_cube": "io.cubes",
    "open_labels": "io.labels",
    "predict": "workflows.predict",
    "split_labels": "accuracy.splits",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "nets":
        return import_module("hsimap.nets")
    if name not in _HOMES:
        raise AttributeError(f"module 'hsimap' has no attribute '{name}'")
    return getattr(import_module(f"hsimap.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
