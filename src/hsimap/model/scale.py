"""Bring a cube to the brightness scale of a known scene: a model's own scene, or another flight line of a mosaic.

The cube's values may be gain × known + offset. The gain comes from more or less light, and the offset from the product,
such as the 1,000 that newer Sentinel-2 products add. Both are undone only if `gain_search` finds them clearly. A gain
that is in doubt is left alone with a caution, or refused if it is large.

Each layer, such as a date, is judged by itself. One that is no spectrum, such as a height, is never rescaled.
A *level* is the typical size of the values, from `typical_magnitude`. Levels that lie far apart point to another unit.
"""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, CubePart, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.layers import WHOLE_CUBE, Layer
from hsimap.core.messages import Command, Message, Option, setting
from hsimap.core.model import State
from hsimap.core.mosaic import Mosaic
from hsimap.core.notes import Note, caution
from hsimap.core.plots import PlotGrid
from hsimap.core.scene_sample import SceneSample, sample_scene, typical_magnitude
from hsimap.features.projection import Scaling, principal_axes
from hsimap.model.gain_search import GainFit, GainSearch

#: What a cube is to the known scene.
Role = Literal["new cube", "line", "labelled line"]

_AXIS_COUNT = 12
#: Each principal axis is divided by this power of its standard deviation, so that brightness does not outweigh shape.
_WHITENING_POWER = 0.4
# How many spectra are remembered of the known scene, and how many of a new cube are compared with them.
_KNOWN_SAMPLE_SIZE = 2000
_COMPARED_SAMPLE_SIZE = 150
#: A plot with fewer pixels shows too few kinds of ground for its light to be told from its cover.
_SMALL_PLOT_PIXELS = 10_000

# Factors by which two levels, or a gain and 1, may differ.
_NOTICEABLE_FACTOR = 1.1
_LABELLED_ONLY_FACTOR = 1.15  # within it, a model that remembers only its labels leaves a cube alone
_SUSPICIOUS_FACTOR = 1.3
_LEVEL_ALONE_FACTOR = 1.4  # for a model that remembers no spectra
_OTHER_UNIT_FACTOR = 8
_SURELY_OTHER_UNIT_FACTOR = 50
# Above these values of `GainFit.improvement`, a gain that is not clear may still be true.
_DOUBT_IF_NOTICEABLE = 0.05
_DOUBT_IF_SUSPICIOUS = 0.1
_DOUBT = 0.2


@dataclass(frozen=True)
class SceneSpectra:
    """A sample of the spectra in one layer of a scene, in a few dimensions.

    Attributes
    ----------
    bands
        The indices of the layer's bands in the cube.
    level
        The typical size of the layer's values.
    axes
        The (bands, axes) matrix that projects a spectrum. No mean is subtracted, so a gain scales the projection too.
    points
        The projected spectra, (n, axes).
    """

    bands: Array
    level: float
    axes: Array
    points: Array

    @classmethod
    def without_points(cls, bands: list[int], spectra: Array) -> SceneSpectra:
        """Learn the level and the partly whitened principal axes from spectra that hold only these bands."""
        scaling = Scaling.learn(spectra)
        standardised = scaling(spectra)
        principal = principal_axes(standardised, _AXIS_COUNT)
        whitened = principal / (standardised @ principal).std(axis=0) ** _WHITENING_POWER
        axes = scaling.then(whitened).axes
        return cls(
            np.array(bands, np.int64), typical_magnitude(spectra), axes, np.empty((0, axes.shape[1]), np.float32)
        )

    def project(self, spectra: Array) -> Array:
        """Project spectra that hold all the cube's bands."""
        return (spectra[:, self.bands].astype(np.float64) @ self.axes).astype(np.float32)

    def with_spectra(self, spectra: Array) -> SceneSpectra:
        return replace(self, points=np.unique(np.vstack([self.points, self.project(spectra)]), axis=0))

    def state(self) -> dict[str, Array]:
        """Return the arrays for the model file."""
        return vars(self) | {"level": np.array([self.level])}

    @classmethod
    def from_state(cls, state: State) -> SceneSpectra:
        bands = state.take("bands", np.int64, "of the layer")
        axes = state.take("axes", np.float32, "of the layer", "axes")
        if not np.isin(bands, range(state.sizes["bands"])).all():
            raise ValueError("its scene has other bands")
        level = float(state.take("level", np.float64, 1)[0])
        return cls(bands, level, axes, state.take("points", np.float32, "points", "axes"))


class _Rescaled(DerivedCube):
    """A cube with each band's offset taken off, and then divided by that band's gain."""

    def __init__(self, source: Cube, gains: Array, offsets: Array) -> None:
        super().__init__(source, lambda values: (values - offsets) / gains, source.bands)
        self.gains = gains
        self.offsets = offsets


def _rescaled(cube: Cube, gains: Array, offsets: Array) -> Cube:
    return cube if (gains == 1).all() and not offsets.any() else _Rescaled(cube, gains, offsets)


@dataclass(frozen=True)
class LineScales:
    """How each flight line of a mosaic was brought to its common scale, so that a model can do the same again.

    Row i of each array is of line i: the digest of a sample of its spectra, and the gain and the offset of each band.
    """

    digests: Array
    gains: Array
    offsets: Array

    @classmethod
    def of(cls, mosaic: Cube, seed: int) -> LineScales | None:
        """Read them off a cube that `on_one_scale` returned. None if it is no mosaic."""
        if len(mosaic.parts) == 1:
            return None
        digests = []
        gains = np.ones((len(mosaic.parts), len(mosaic.bands)), np.float32)
        offsets = np.zeros_like(gains)
        for index, part in enumerate(mosaic.parts):
            line = part.cube
            if isinstance(line, _Rescaled):
                gains[index] = line.gains
                offsets[index] = line.offsets
                line = line.source
            digests.append(_digest_of_sample(line, seed))
        return cls(np.array(digests), gains, offsets)

    def applied_to(self, cube: Cube, seed: int) -> Cube | None:
        """Return a cube on the mosaic's scale if it is one of these lines, and otherwise None."""
        matches = np.flatnonzero((self.digests == _digest_of_sample(cube, seed)).all(axis=1))
        return _rescaled(cube, self.gains[matches[0]], self.offsets[matches[0]]) if len(matches) else None

    def state(self) -> dict[str, Array]:
        return dict(vars(self))

    @classmethod
    def from_state(cls, state: State) -> LineScales:
        gains = state.take("gains", np.float32, "lines", "bands")
        if gains.min() <= 0:
            raise ValueError("the gain of a flight line is not positive")
        digests = state.take("digests", np.uint8, "lines", hashlib.sha256().digest_size)
        return cls(digests, gains, state.take("offsets", np.float32, "lines", "bands"))


def _digest_of_sample(cube: Cube, seed: int) -> Array:
    spectra = sample_scene(cube, seed, _COMPARED_SAMPLE_SIZE).spectra
    return np.frombuffer(hashlib.sha256(spectra.tobytes()).digest(), np.uint8)


@dataclass(frozen=True)
class KnownScene:
    """A scene to whose scale other cubes are brought.

    Attributes
    ----------
    name, level
        What messages call the scene, and the typical size of its values.
    layers
        The spectra of each layer that is not constant. Without any, only the level can be compared.
    labelled_only
        Whether those are the spectra of labelled pixels alone, as in old model files. They may lack much of the scene.
    line_scales
        If the scene is a mosaic, how its flight lines were brought to one scale.
    """

    name: str
    level: float
    layers: tuple[SceneSpectra, ...]
    labelled_only: bool = False
    line_scales: LineScales | None = None

    @classmethod
    def of(cls, name: str, sample: SceneSample, bands: Bands) -> KnownScene:
        layers = []
        for layer in bands.layers:
            spectra = sample.spectra[:, layer.bands]
            if np.ptp(spectra, axis=0).any():
                layers.append(SceneSpectra.without_points(layer.bands, spectra))
        return cls(name, sample.level, tuple(layers)).with_spectra(sample.spectra[:_KNOWN_SAMPLE_SIZE])

    def with_spectra(self, spectra: Array) -> KnownScene:
        """Remember further spectra, such as the labelled ones, since a random sample may miss a small lake."""
        return replace(self, layers=tuple(layer.with_spectra(spectra) for layer in self.layers))

    def adopt(self, cube: Cube, seed: int, role: Role = "new cube") -> tuple[Cube, list[Note]]:
        """Return a cube with the same bands on this scene's scale, and notes. Refuse one whose scale is unclear.

        A labelled line may well show other kinds of ground, so it is refused only if it is in another unit.
        """
        own_line = self.line_scales.applied_to(cube, seed) if self.line_scales else None
        if own_line is not None:
            finding = "{line} is a flight line of {scene}, and was brought to its scale as it was for the training."
            return own_line, [] if own_line is cube else [Note(finding, line=cube.name, scene=self.name)]

        spectra = sample_scene(cube, seed, _COMPARED_SAMPLE_SIZE).spectra
        level = typical_magnitude(spectra)
        level_factor = _factor_between(level, self.level)
        if not self.layers and level_factor > _LEVEL_ALONE_FACTOR:
            raise self._scale_error(cube.name, level, self.level, _remedy(role, level / self.level))
        if not self.layers or (self.labelled_only and level_factor < _LABELLED_ONLY_FACTOR):
            return cube, []

        gains = np.ones(len(cube.bands), np.float32)
        offsets = np.zeros(len(cube.bands), np.float32)
        notes = []
        for layer, known in self._known_layers(cube.bands):
            if layer.is_spectrum:
                name = _layer_name(cube, layer)
                gain, offset, layer_notes = self._correction(name, spectra[:, known.bands], known, role)
                gains[known.bands] = gain
                offsets[known.bands] = offset
                notes += layer_notes
        return _rescaled(cube, gains, offsets), notes

    def check_unit(self, cube: Cube, seed: int) -> None:
        """Refuse a cube whose values are so far from this scene's that they must be in another unit."""
        level = sample_scene(cube, seed, _COMPARED_SAMPLE_SIZE).level
        if _factor_between(level, self.level) > _SURELY_OTHER_UNIT_FACTOR:
            raise self._scale_error(cube.name, level, self.level, _remedy("line", level / self.level))

    def check_measurements(self, cube: Cube, seed: int) -> list[Note]:
        """Check the layers that are neither spectra nor maps of classes, such as a height.

        One whose values go far beyond the known ones must be in another unit, and is refused. One whose values mostly
        lie outside the known range gets a caution.
        """
        measurements = [
            (layer, known)
            for layer, known in self._known_layers(cube.bands)
            if not layer.is_spectrum and not cube.bands.sources[layer.source].categorical
        ]
        if not measurements:
            return []
        spectra = sample_scene(cube, seed, _COMPARED_SAMPLE_SIZE).spectra
        notes = []
        for layer, known in measurements:
            points = known.project(spectra)
            levels = self._both_levels(typical_magnitude(spectra[:, known.bands]), known.level)
            large_value = np.percentile(np.abs(points).max(axis=1), 90)
            if large_value > _OTHER_UNIT_FACTOR * np.abs(known.points).max():
                raise InputError(
                    "The values of {layer} go far beyond all that the model knows: they are {levels}. Give the same "
                    "measurement in the same unit, or fit a model on this scene.",
                    layer=_layer_name(cube, layer),
                    levels=levels,
                )
            is_out_of_range = (points < known.points.min(axis=0)) | (points > known.points.max(axis=0))
            if np.mean(is_out_of_range.any(axis=1)) > 0.5:
                notes.append(
                    caution(
                        "Expect a poor map: most values of {layer} are new to the model. They are {levels}.",
                        "Check their unit and datum, or fit without that layer.",
                        layer=_layer_name(cube, layer),
                        levels=levels,
                    )
                )
        return notes

    def _known_layers(self, bands: Bands) -> list[tuple[Layer, SceneSpectra]]:
        """Pair each of a cube's layers with this scene's spectra in it. A layer that was constant here is skipped."""
        return [(layer, known) for layer in bands.layers for known in self.layers if known.bands[0] in layer.bands]

    def _correction(
        self, name: str, spectra: Array, known: SceneSpectra, role: Role
    ) -> tuple[float, float, list[Note]]:
        """Return the gain and the offset to undo in one layer, and notes. Refuse a layer whose scale is unclear."""
        level = typical_magnitude(spectra)
        level_factor = _factor_between(level, known.level)
        search = GainSearch(spectra, level, known.axes, known.points, known.level)
        fit = search.best_fit(with_offset=level_factor < _OTHER_UNIT_FACTOR)
        gain_factor = _factor_between(fit.gain, 1)
        if fit.is_clear and gain_factor <= _OTHER_UNIT_FACTOR:
            return fit.gain, fit.offset, [self._correction_caution(name, fit, role)]

        remedy = _remedy(role, fit.gain)
        expects_same_ground = role != "labelled line"
        is_far_off = min(level_factor, gain_factor) > _SUSPICIOUS_FACTOR and fit.improvement > _DOUBT_IF_SUSPICIOUS
        if fit.is_clear or (is_far_off and expects_same_ground) or level_factor > _SURELY_OTHER_UNIT_FACTOR:
            raise self._scale_error(name, level, known.level, remedy)

        notes = []
        if fit.improvement > (_DOUBT_IF_NOTICEABLE if gain_factor > _NOTICEABLE_FACTOR else _DOUBT):
            finding = (
                "The brightness of {layer} was left as it is. It may be {gain:.3g} times that of {scene}, or its "
                "ground may differ."
            )
            notes.append(caution(finding, remedy, layer=name, gain=fit.gain, scene=self.name))
        if not fit.matches and expects_same_ground:
            notes.append(
                caution(
                    "The spectra of {layer} do not occur in {scene}, at any brightness: its ground, season or "
                    "atmospheric correction differs.",
                    "Label it too, or measure its map with {sample}.",
                    layer=name,
                    scene=self.name,
                    sample=Command("sample"),
                )
            )
        return 1, 0, notes

    def _correction_caution(self, name: str, fit: GainFit, role: Role) -> Note:
        ending = "and were divided by that"
        if fit.offset:
            sign = "plus" if fit.offset > 0 else "minus"
            ending = f"{sign} {abs(fit.offset):.4g}, and that was undone"
        return caution(
            "The spectra of {layer} are {gain:.3g} times those of {scene}, {ending}.",
            "If the ground differs and not the light, turn that off with {off}.",
            audience="analyst",
            layer=name,
            gain=fit.gain,
            scene=self.name,
            ending=ending,
            off=Option("gain", 1) if role == "new cube" else setting("brightness", "stored"),
        )

    def _scale_error(self, name: str, level: float, known_level: float, remedy: Message) -> InputError:
        return InputError(
            "The values of {name} are {levels}, so the two may not be on the same scale. {remedy}",
            name=name,
            levels=self._both_levels(level, known_level),
            remedy=remedy,
        )

    def _both_levels(self, level: float, known_level: float) -> Message:
        return Message(
            "typically {found:.3g}, and those of {scene} {known:.3g}", found=level, scene=self.name, known=known_level
        )


def _remedy(role: Role, gain: float) -> Message:
    """Say how the user can settle whether a cube differs by this gain."""
    if role == "new cube":
        rounded = float(f"{gain:.4g}")
        return Message(
            "If its light or its unit differs, give the factor, which seems to be {gain}. If only its ground does, "
            "give {off}.",
            gain=Option("gain", int(rounded) if rounded.is_integer() else rounded),
            off=Option("gain", 1),
        )
    return Message(
        "If its light or its unit differs, fit with {normalise}. If only its ground does, fit with {stored}.",
        normalise=setting("brightness", "normalise"),
        stored=setting("brightness", "stored"),
    )


def _layer_name(cube: Cube, layer: Layer) -> str:
    """Name a layer of the cube for a message."""
    if layer.source:
        # The cube was matched to the known scene's bands, so a stacked layer bears the name of that scene's file.
        return Message("the layer that stands for {layer}", layer=layer.name)
    if layer.name == WHOLE_CUBE:
        return cube.name
    return Message("{layer} of {cube}", layer=layer.name, cube=cube.name)


def _factor_between(one: float, other: float) -> float:
    """Return how many times the larger value is the smaller one, or 1 if either is zero."""
    return max(one / other, other / one) if one and other else 1


def divided_by(cube: Cube, gain: float) -> Cube:
    """Undo a gain that the user states, in every layer that is a spectrum."""
    gains = np.ones(len(cube.bands), np.float32)
    for layer in cube.bands.layers:
        if layer.is_spectrum:
            gains[layer.bands] = gain
    return _rescaled(cube, gains, np.zeros_like(gains))


def on_one_scale(cube: Cube, labelled: Array | None, seed: int) -> tuple[Cube, list[Note]]:
    """Bring all flight lines of a mosaic to one scale. Return the new mosaic, and notes.

    The line with most of the (n, 2) ``labelled`` positions sets the scale, or the first line if there are none. The
    other labelled lines are matched to it, and then each line without labels to all the labelled ones together.
    Small plots that lie far apart keep their values.
    """
    parts = list(cube.parts)
    if len(parts) == 1:
        return cube, []
    label_counts = _count_labels(parts, labelled)
    main_line = int(np.argmax(label_counts))
    labelled_lines = [line for line, count in enumerate(label_counts) if count]
    unlabelled_lines = [line for line, count in enumerate(label_counts) if not count]
    notes: list[Note] = []

    def match(lines: list[int], known_lines: list[int], known_name: str) -> None:
        lines = [line for line in lines if line not in known_lines]
        if not lines:
            return
        known_mosaic = Mosaic(known_name, cube.grid, [parts[line] for line in known_lines])
        known_scene = KnownScene.of(known_name, sample_scene(known_mosaic, seed), cube.bands)
        for line in lines:
            if isinstance(cube.grid, PlotGrid) and parts[line].cube.grid.pixels < _SMALL_PLOT_PIXELS:
                known_scene.check_unit(parts[line].cube, seed)
                continue
            role: Role = "labelled line" if label_counts[line] else "line"
            rescaled, line_notes = known_scene.adopt(parts[line].cube, seed, role)
            parts[line] = replace(parts[line], cube=rescaled)
            notes.extend(line_notes)

    match(labelled_lines, [main_line], parts[main_line].cube.name)
    match(unlabelled_lines, labelled_lines, "the labelled lines")
    return Mosaic(cube.name, cube.grid, parts, cube.notes), notes


def _count_labels(parts: list[CubePart], labelled: Array | None) -> list[int]:
    """Count the labelled positions at which each part has data. Without labels, the first part counts as having one."""
    if labelled is None or not len(labelled):
        return [1] + [0] * (len(parts) - 1)
    return [len(part.with_data_at(labelled)[0]) for part in parts]
