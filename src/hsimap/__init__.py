"""From a hyperspectral image and a few labels to a land-cover map whose accuracy you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsimap.accuracy.splits import split_labels as split_labels
    from hsimap.core.cube import Cube as Cube
    from hsimap.core.errors import HsimapError as HsimapError
    from hsimap.core.errors import InputError as InputError
    from hsimap.core.errors import OutputError as OutputError
    from hsimap.core.errors import ReducerWarning as ReducerWarning
    from hsimap.core.grid import Window as Window
    from hsimap.core.labels import Labels as Labels
    from hsimap.io.cubes import open_cube as open_cube
    from hsimap.io.labels import join_labels as join_labels
    from hsimap.io.labels import open_labels as open_labels
    from hsimap.methods.networks.patch_net import PatchNet as PatchNet
    from hsimap.reducers.linear import GLMS as GLMS
    from hsimap.reducers.linear import LLTSA as LLTSA
    from hsimap.reducers.linear import LPP as LPP
    from hsimap.reducers.linear import NPE as NPE
    from hsimap.reducers.linear import PCA as PCA
    from hsimap.reducers.linear import SPP as SPP
    from hsimap.reducers.linear import IsometricProjection as IsometricProjection
    from hsimap.reducers.nonlinear import LLE as LLE
    from hsimap.reducers.nonlinear import Isomap as Isomap
    from hsimap.reducers.nonlinear import LaplacianEigenmaps as LaplacianEigenmaps
    from hsimap.workflows.assess import Assessment as Assessment
    from hsimap.workflows.assess import assess as assess
    from hsimap.workflows.campaign import predict_all as predict_all
    from hsimap.workflows.classify import classify as classify
    from hsimap.workflows.compare import compare as compare
    from hsimap.workflows.compare.comparison import Comparison as Comparison
    from hsimap.workflows.compare.comparison import open_comparison as open_comparison
    from hsimap.workflows.inspect import Inspection as Inspection
    from hsimap.workflows.inspect import inspect as inspect
    from hsimap.workflows.mosaic import open_mosaic as open_mosaic
    from hsimap.workflows.predict import predict as predict
    from hsimap.workflows.reduce import Features as Features
    from hsimap.workflows.reduce import reduce as reduce
    from hsimap.workflows.reproduce import reproduce as reproduce
    from hsimap.workflows.result import Result as Result
    from hsimap.workflows.sample import sample as sample
    from hsimap.workflows.suggest import suggest as suggest

__version__ = "0.1.0.dev0"

# Each name is imported when first used, so that `hsimap --help` loads no numerical library.
_HOMES = {
    "Assessment": "workflows.assess",
    "Comparison": "workflows.compare.comparison",
    "Cube": "core.cube",
    "Features": "workflows.reduce",
    "GLMS": "reducers.linear",
    "HsimapError": "core.errors",
    "InputError": "core.errors",
    "Inspection": "workflows.inspect",
    "Isomap": "reducers.nonlinear",
    "IsometricProjection": "reducers.linear",
    "LLE": "reducers.nonlinear",
    "LLTSA": "reducers.linear",
    "LPP": "reducers.linear",
    "Labels": "core.labels",
    "LaplacianEigenmaps": "reducers.nonlinear",
    "NPE": "reducers.linear",
    "OutputError": "core.errors",
    "PCA": "reducers.linear",
    "PatchNet": "methods.networks.patch_net",
    "ReducerWarning": "core.errors",
    "Result": "workflows.result",
    "SPP": "reducers.linear",
    "Window": "core.grid",
    "assess": "workflows.assess",
    "classify": "workflows.classify",
    "compare": "workflows.compare",
    "inspect": "workflows.inspect",
    "join_labels": "io.labels",
    "open_comparison": "workflows.compare.comparison",
    "open_cube": "io.cubes",
    "open_labels": "io.labels",
    "open_mosaic": "workflows.mosaic",
    "predict": "workflows.predict",
    "predict_all": "workflows.campaign",
    "reduce": "workflows.reduce",
    "reproduce": "workflows.reproduce",
    "sample": "workflows.sample",
    "split_labels": "accuracy.splits",
    "suggest": "workflows.suggest",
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
