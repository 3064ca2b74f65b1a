"""``model.hsimap``: a safetensors file of arrays, with JSON in its header. Opening one runs no code."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, get_args

import numpy as np
from safetensors import safe_open
from safetensors.numpy import save

from hsimap.accuracy.calibration import Calibration, Curve
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Quantity, if_any_stated
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import MAX_CLASSES, MAX_ID, LandClass, Legend
from hsimap.core.layers import Source
from hsimap.core.merging import Merge
from hsimap.core.messages import File
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run, State
from hsimap.core.outliers import OutlierClip
from hsimap.core.reduction import Reduction
from hsimap.features.catalogue import REDUCERS, reduction_from_state
from hsimap.io.rasters.formats import existing, in_result
from hsimap.methods import METHODS, is_built_in, make_method
from hsimap.model.classifier import Classifier
from hsimap.model.landmarks import Landmarks
from hsimap.model.novelty import Novelty
from hsimap.model.preprocessing import BRIGHTNESS, Preprocessing
from hsimap.model.scale import KnownScene, LineScales, SceneSpectra

MODEL_FILE = "model.hsimap"
FORMAT_VERSION = 3
NOT_STORABLE = "A model file holds no code, so it cannot hold a method of yours."
# The names of the method's own arrays have no prefix. Those of the classifier's other parts have these.
_REDUCER = "reducer."
_NOVELTY = "novelty."
_SCENE = "scene."
_LANDMARKS = "landmarks."
_LINES = "lines."
#: Format 1 stored no limits for outliers. They were this many times the typical size of the scene's values.
_FORMAT_1_CLIP = 1000


def open_model(path: str | Path, device: str = "auto") -> Classifier:
    """Open a saved model, to look at it or to give it to `predict` several times.

    The file holds only arrays and JSON, so opening one from a stranger runs no code.

    Parameters
    ----------
    path
        A ``model.hsimap`` file, or the folder of a result.
    device
        For a network: ``auto``, ``cpu``, ``cuda`` or ``mps``.

    Returns
    -------
    Classifier
        With the ``legend`` that it maps and the ``bands`` that it needs.

    Notes
    -----
    The file is safetensors. Its metadata entry ``hsimap`` is JSON with ``format_version``, ``method``, ``settings``,
    ``seed``, ``bands``, ``level`` (the typical size of the scene's values), ``pixel_metres``, ``clip`` (the limits for
    outliers), ``legend``, ``calibration`` (``curves`` and their ``floor``), ``reducer``, ``brightness``, ``merged`` and
    ``min_area``. The arrays' types, shapes and indices are checked on opening. Format 1 lacks the pixel size, the
    scene's spectra and the far model of ``context``. Format 2 lacks the training pixels, the scales of a mosaic's
    lines, and the terms that ``context`` learns from a random sample.

    Examples
    --------
    >>> import hsimap, tempfile
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     open_model(hsimap.classify("indian-pines", labels, "forest").save(folder))
    <Classifier forest: 2 classes from 200 bands>
    """
    path = model_file(path)
    device = Run(device=device).device
    with (
        reading(path, "an hsimap model", "Give a complete model.hsimap first, then the cubes."),
        safe_open(path, "numpy") as file,
    ):
        header = json.loads(file.metadata()["hsimap"])
        if header["format_version"] not in range(1, FORMAT_VERSION + 1) or header["method"] not in METHODS:
            raise InputError(
                "{file} holds a '{method}' model in format {number}, which this version of hsimap does not know. "
                "Upgrade hsimap.",
                file=path,
                method=header["method"],
                number=header["format_version"],
            )
        arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (it is no dict)
        if header["format_version"] == 1:
            header, arrays = _from_format_1(header, arrays)
        return _classifier(path, header, arrays, device)


def model_file(source: str | Path) -> Path:
    return in_result(existing(source), MODEL_FILE)


def model_from_bytes(content: bytes, device: str) -> Classifier:
    with TemporaryDirectory() as folder:  # safetensors gives the header of a file only
        Path(folder, MODEL_FILE).write_bytes(content)
        return open_model(folder, device)


def model_bytes(classifier: Classifier) -> bytes:
    if not is_built_in(classifier.method):
        raise InputError(NOT_STORABLE)
    reduction = classifier.preprocessing.reduction
    scene = classifier.scene
    header = {"format_version": FORMAT_VERSION, **asdict(classifier.description)} | {
        "bands": asdict(classifier.bands),
        "level": scene.level,
        "labelled_spectra_only": scene.labelled_only,
        "pixel_metres": classifier.pixel_metres,
        "clip": asdict(classifier.preprocessing.clip),
        "legend": [asdict(entry) for entry in classifier.merge.trained],
        "calibration": classifier.calibration and asdict(classifier.calibration),
    }
    parts: dict[str, Any] = {
        "": classifier.model,
        _REDUCER: reduction and reduction.mapping,
        _NOVELTY: classifier.novelty,
        _LANDMARKS: classifier.landmarks,
        _LINES: scene.line_scales,
    }
    parts |= {f"{_SCENE}{layer}.": spectra for layer, spectra in enumerate(scene.layers)}
    arrays = {
        prefix + name: np.ascontiguousarray(array)
        for prefix, part in parts.items()
        if part
        for name, array in part.state().items()
    }
    return save(arrays, {"hsimap": json.dumps(header, allow_nan=False)})


def _from_format_1(header: dict[str, Any], arrays: dict[str, Array]) -> tuple[dict[str, Any], dict[str, Array]]:
    """Bring a model of format 1 to today's format.

    It has no layers, no pixel size and no outlier clip. Of its scene's spectra, it has only the labelled ones.
    """
    limit = _FORMAT_1_CLIP * header["level"] or float(np.finfo(np.float32).max)
    added: dict[str, Any] = {
        "pixel_metres": None,
        "merged": {},
        "min_area": None,
        "clip": {"low": -limit, "high": limit},
        "labelled_spectra_only": True,
    }
    added["bands"] = header["bands"] | {"undivided": True}
    if header["method"] == "sdln-lite":
        added["settings"] = header["settings"] | {"vote": "mean"}
    added["calibration"] = header["calibration"] and {"curves": [header["calibration"]], "floor": 0.0}
    if _NOVELTY + "points" in arrays:
        axes = arrays[_NOVELTY + "axes"]
        mean = arrays[_NOVELTY + "mean"]
        points = arrays[_NOVELTY + "points"]
        labelled = SceneSpectra(
            np.arange(len(axes), dtype=np.int64), float(header["level"]), axes, points + mean @ axes
        )
        arrays = arrays | {f"{_SCENE}0.{name}": array for name, array in labelled.state().items()}
    return {"reducer": None, "brightness": "keep"} | header | added, arrays


def _classifier(path: Path, header: dict[str, Any], arrays: dict[str, Array], device: str) -> Classifier:
    """Make a classifier from a file's content. Every value is checked, since the file may be damaged or hostile."""
    bands = _bands(**header["bands"])
    legend = _legend(header["legend"])
    method = make_method(header["method"], header["settings"])
    reduction = _reduction(path, header["reducer"], arrays, len(bands))
    has_landmarks = _LANDMARKS + "values" in arrays
    has_novelty = _NOVELTY + "points" in arrays
    brightness = BRIGHTNESS[BRIGHTNESS.index(header["brightness"])]  # raises for an unknown one
    return Classifier(
        method=method,
        model=method.from_state(State(arrays, reduction.size if reduction else len(bands), len(legend)), device),
        preprocessing=Preprocessing(brightness, _clip(header["clip"], len(bands)), reduction),
        bands=bands,
        merge=Merge.of(legend, header["merged"]),
        min_area=MinimumArea.parse(header["min_area"]),
        seed=abs(int(header["seed"])),
        scene=_known_scene(header, arrays, len(bands)),
        landmarks=Landmarks.from_state(_part(arrays, _LANDMARKS, len(bands))) if has_landmarks else None,
        pixel_metres=header["pixel_metres"] and abs(_finite(header["pixel_metres"])),
        novelty=Novelty.from_state(_part(arrays, _NOVELTY, len(bands))) if has_novelty else None,
        calibration=header["calibration"] and _calibration(**header["calibration"]),
    )


def _known_scene(header: dict[str, Any], arrays: dict[str, Array], bands: int) -> KnownScene:
    layer_count = sum(name.startswith(_SCENE) and name.endswith(".points") for name in arrays)
    layers = [SceneSpectra.from_state(_part(arrays, f"{_SCENE}{layer}.", bands)) for layer in range(layer_count)]
    is_mosaic = _LINES + "gains" in arrays
    return KnownScene(
        name="the model's scene",
        level=_finite(header["level"]),
        layers=tuple(layers),
        labelled_only=bool(header["labelled_spectra_only"]),
        line_scales=LineScales.from_state(_part(arrays, _LINES, bands)) if is_mosaic else None,
    )


def _calibration(curves: list[dict[str, float]], floor: float) -> Calibration:
    fitted = tuple(Curve(**_all_finite(curve)) for curve in curves)
    if not (min(curve.weight for curve in fitted) > 0 and 0 <= floor <= 1):
        raise ValueError("its confidence is out of range")
    return Calibration(fitted, floor)


def _all_finite(numbers: dict[str, float]) -> dict[str, float]:
    return {key: _finite(value) for key, value in numbers.items()}


def _reduction(path: Path, entry: dict[str, Any] | None, arrays: dict[str, Array], bands: int) -> Reduction | None:
    if entry is None:
        return None
    if entry["name"] not in REDUCERS:
        raise InputError(
            "{file} needs the reducer '{name}', which this version does not know. Upgrade hsimap.",
            file=path,
            name=entry["name"],
        )
    return reduction_from_state(entry["name"], entry["settings"], _part(arrays, _REDUCER, bands))


def _part(arrays: dict[str, Array], prefix: str, bands: int) -> State:
    return State(arrays, bands, classes=0).part(prefix)


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError("it holds a number that is not finite")
    return value


def _clip(limits: dict[str, Any], bands: int) -> OutlierClip:
    def checked(limit: float | list[float]) -> float | tuple[float, ...]:
        return tuple(map(_finite, _for_each_band(limit, bands))) if isinstance(limit, list) else _finite(limit)

    return OutlierClip(checked(limits["low"]), checked(limits["high"]))


def _for_each_band(values: list[Any], bands: int) -> list[Any]:
    if len(values) != bands:
        raise ValueError("one of its lists does not match its bands")
    return values


def _bands(stored: int, used: list[int], **facts: Any) -> Bands:
    def listed(key: str, checked: Callable[[Any], Any]) -> Any:
        return if_any_stated(list(map(checked, _for_each_band(facts[key], len(used))))) if facts.get(key) else None

    if facts.get("quantity") not in (None, *get_args(Quantity)):
        raise ValueError("it names an unknown quantity")
    bands = Bands(
        int(stored),
        tuple(map(int, used)),
        wavelengths_nm=listed("wavelengths_nm", lambda centre: centre and _finite(centre)),
        fwhm_nm=listed("fwhm_nm", lambda width: width and _finite(width)),
        reducer=facts.get("reducer") and str(facts["reducer"]),
        quantity=facts.get("quantity"),
        names=listed("names", str),
        units=listed("units", str),
        stack=tuple(
            Source(
                File(str(entry["name"])), int(entry["stored"]), bool(entry["spectral"]), bool(entry.get("categorical"))
            )
            for entry in facts.get("stack", ())
        ),
        undivided=bool(facts.get("undivided")),
        spectral=bool(facts.get("spectral", True)),
    )
    if min(source.stored for source in bands.sources) < 1 or not 0 <= min(bands.used) <= max(bands.used) < bands.stored:
        raise ValueError("its bands are malformed")
    return bands


def _legend(entries: list[dict[str, Any]]) -> Legend:
    legend = tuple(
        LandClass(int(entry["id"]), str(entry["name"]), entry["colour"], entry.get("alias") and str(entry["alias"]))
        for entry in entries
    )
    ids = {entry.id for entry in legend if 1 <= entry.id <= MAX_ID and re.fullmatch("#[0-9a-f]{6}", entry.colour)}
    if not 2 <= len(ids) == len(legend) <= MAX_CLASSES:
        raise ValueError("its legend is malformed")
    return legend
