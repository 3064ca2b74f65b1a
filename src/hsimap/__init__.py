"""From a hyperspectral image and a few labels to a land-cover map whose accuracy you can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hsimap.accuracy.figures import Accuracy as Accuracy
    from hsimap.accuracy.label_check import ConfusedPair as ConfusedPair
    from hsimap.accuracy.label_check import LabelCheck as LabelCheck
    from hsimap.accuracy.label_check import Recognition as Recognition
    from hsimap.accuracy.label_check import SuspectGroup as SuspectGroup
    from hsimap.accuracy.splits import split_labels as split_labels
    from hsimap.areas.assess import Assessment as Assessment
    from hsimap.areas.assess import assess as assess
    from hsimap.areas.sample import Sample as Sample
    from hsimap.areas.sample import sample as sample
    from hsimap.comparison.compare import compare as compare
    from hsimap.comparison.papers import reproduce as reproduce
    from hsimap.comparison.papers.reproduction import Finding as Finding
    from hsimap.comparison.papers.reproduction import Reproduction as Reproduction
    from hsimap.comparison.report.formats import PaperTable as PaperTable
    from hsimap.comparison.result import Comparison as Comparison
    from hsimap.comparison.result import open_comparison as open_comparison
    from hsimap.comparison.runs import Estimate as Estimate
    from hsimap.comparison.runs import Failure as Failure
    from hsimap.comparison.runs import RunResult as RunResult
    from hsimap.comparison.runs import Split as Split
    from hsimap.comparison.significance import Lead as Lead
    from hsimap.comparison.tabulate import tabulate as tabulate
    from hsimap.core.cube import Bands as Bands
    from hsimap.core.cube import Cube as Cube
    from hsimap.core.errors import HsimapError as HsimapError
    from hsimap.core.errors import InputError as InputError
    from hsimap.core.errors import OutputError as OutputError
    from hsimap.core.errors import ReducerWarning as ReducerWarning
    from hsimap.core.grid import Grid as Grid
    from hsimap.core.grid import Window as Window
    from hsimap.core.label_features import FeatureProblem as FeatureProblem
    from hsimap.core.labels import Labels as Labels
    from hsimap.core.labels import LandClass as LandClass
    from hsimap.core.layers import Layer as Layer
    from hsimap.core.notes import Note as Note
    from hsimap.features.linear import GLMS as GLMS
    from hsimap.features.linear import LLTSA as LLTSA
    from hsimap.features.linear import LPP as LPP
    from hsimap.features.linear import NPE as NPE
    from hsimap.features.linear import PCA as PCA
    from hsimap.features.linear import SPP as SPP
    from hsimap.features.linear import IsometricProjection as IsometricProjection
    from hsimap.features.nonlinear import LLE as LLE
    from hsimap.features.nonlinear import Isomap as Isomap
    from hsimap.features.nonlinear import LaplacianEigenmaps as LaplacianEigenmaps
    from hsimap.features.spatial import MNF as MNF
    from hsimap.features.spatial import SpatialGLMS as SpatialGLMS
    from hsimap.io.cubes import open_cube as open_cube
    from hsimap.io.labels.opening import join_labels as join_labels
    from hsimap.io.labels.opening import open_labels as open_labels
    from hsimap.io.mosaics import open_mosaic as open_mosaic
    from hsimap.mapping.zonal_areas import Zone as Zone
    from hsimap.methods.custom.patch_net import PatchNet as PatchNet
    from hsimap.model.classifier import Classifier as Classifier
    from hsimap.model.classifier import Description as Description
    from hsimap.model.file import open_model as open_model
    from hsimap.model.importance import BandImportance as BandImportance
    from hsimap.results.change import Change as Change
    from hsimap.results.change import Transition as Transition
    from hsimap.results.class_table import ClassSummary as ClassSummary
    from hsimap.results.measured_areas import AssessedClass as AssessedClass
    from hsimap.results.measured_areas import MeasuredAreas as MeasuredAreas
    from hsimap.results.provenance import Provenance as Provenance
    from hsimap.results.result import Result as Result
    from hsimap.results.store import open_result as open_result
    from hsimap.workflows.batch import Outcome as Outcome
    from hsimap.workflows.batch import predict_all as predict_all
    from hsimap.workflows.change_detection.change import change as change
    from hsimap.workflows.classify import classify as classify
    from hsimap.workflows.exporting.export import export as export
    from hsimap.workflows.inspection.inspect import Inspection as Inspection
    from hsimap.workflows.inspection.inspect import LabelledClass as LabelledClass
    from hsimap.workflows.inspection.inspect import inspect as inspect
    from hsimap.workflows.predict import predict as predict
    from hsimap.workflows.reduce import Features as Features
    from hsimap.workflows.reduce import reduce as reduce
    from hsimap.workflows.suggest import Suggestions as Suggestions
    from hsimap.workflows.suggest import suggest as suggest

__version__ = "0.3.0"

# Each name is imported when first used, so that `hsimap --help` loads no numerical library.
_HOMES = {
    "Accuracy": "accuracy.figures",
    "AssessedClass": "results.measured_areas",
    "Assessment": "areas.assess",
    "Bands": "core.cube",
    "Change": "results.change",
    "ClassSummary": "results.class_table",
    "Classifier": "model.classifier",
    "Comparison": "comparison.result",
    "ConfusedPair": "accuracy.label_check",
    "Cube": "core.cube",
    "Description": "model.classifier",
    "Estimate": "comparison.runs",
    "Failure": "comparison.runs",
    "FeatureProblem": "core.label_features",
    "Features": "workflows.reduce",
    "Finding": "comparison.papers.reproduction",
    "GLMS": "features.linear",
    "Grid": "core.grid",
    "HsimapError": "core.errors",
    "InputError": "core.errors",
    "Inspection": "workflows.inspection.inspect",
    "Isomap": "features.nonlinear",
    "IsometricProjection": "features.linear",
    "LLE": "features.nonlinear",
    "LLTSA": "features.linear",
    "LPP": "features.linear",
    "LabelCheck": "accuracy.label_check",
    "LabelledClass": "workflows.inspection.inspect",
    "Labels": "core.labels",
    "LandClass": "core.labels",
    "Layer": "core.layers",
    "LaplacianEigenmaps": "features.nonlinear",
    "Lead": "comparison.significance",
    "MNF": "features.spatial",
    "MeasuredAreas": "results.measured_areas",
    "NPE": "features.linear",
    "Note": "core.notes",
    "Outcome": "workflows.batch",
    "OutputError": "core.errors",
    "PCA": "features.linear",
    "PaperTable": "comparison.report.formats",
    "PatchNet": "methods.custom.patch_net",
    "Provenance": "results.provenance",
    "Recognition": "accuracy.label_check",
    "ReducerWarning": "core.errors",
    "Reproduction": "comparison.papers.reproduction",
    "Result": "results.result",
    "RunResult": "comparison.runs",
    "SPP": "features.linear",
    "Sample": "areas.sample",
    "SpatialGLMS": "features.spatial",
    "Split": "comparison.runs",
    "Suggestions": "workflows.suggest",
    "SuspectGroup": "accuracy.label_check",
    "Transition": "results.change",
    "Window": "core.grid",
    "Zone": "mapping.zonal_areas",
    "BandImportance": "model.importance",
    "assess": "areas.assess",
    "change": "workflows.change_detection.change",
    "classify": "workflows.classify",
    "compare": "comparison.compare",
    "export": "workflows.exporting.export",
    "inspect": "workflows.inspection.inspect",
    "join_labels": "io.labels.opening",
    "open_comparison": "comparison.result",
    "open_cube": "io.cubes",
    "open_labels": "io.labels.opening",
    "open_model": "model.file",
    "open_mosaic": "io.mosaics",
    "open_result": "results.store",
    "predict": "workflows.predict",
    "predict_all": "workflows.batch",
    "reduce": "workflows.reduce",
    "reproduce": "comparison.papers",
    "sample": "areas.sample",
    "split_labels": "accuracy.splits",
    "suggest": "workflows.suggest",
    "tabulate": "comparison.tabulate",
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
