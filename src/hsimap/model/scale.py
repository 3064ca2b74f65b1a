"""Whether a scene is another one's kind of ground under more or less light, and by what factor.

A scene's mean brightness cannot tell: a lake is dark, and so is a forest under a low sun. So each of its spectra is
looked up among those of the other scene, at a range of gains, and the gain that brings them nearest is taken.
Where that is not enough an offset is tried too, such as the 1,000 that newer Sentinel-2 products add.
Each layer is judged by itself, and one that is no spectrum, such as a height, is never rescaled.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.cube import Bands, Cube, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.layers import WHOLE_CUBE, Layer
from hsimap.core.model import State
from hsimap.core.mosaic import Mosaic
from hsimap.core.notes import caution
from hsimap.core.scene_sample import SceneSample, sample_scene, typical_size
from hsimap.features.projection import Scaling, principal_axes

_AXES, _WHITENING = 12, 0.4
_KEPT_SPECTRA, _COMPARED_SPECTRA = 2000, 150
_SEARCHED, _STEPS = 1.4, (0.05, 0.006, 0.001)  # as logarithms of the gain, or shares of the typical value

# Distances are compared as logarithms too. With these limits, no half of nine real scenes was rescaled to fit the
# other half, nor any tile to fit its scene; and each half at a gain of 0.6 was.
_CLEARLY_NEARER, _CLOSE, _FAR = 0.2, 0.1, 1.0
_NOTICEABLE, _ODD, _ANOTHER_UNIT, _SURELY_ANOTHER_UNIT = 1.15, 1.4, 8, 50


@dataclass(frozen=True)
class SceneSpectra:
    """Some spectra of a scene as ``points`` on a few ``axes``. No mean is taken off, so a gain scales the points.

    They cover the ``bands`` of one layer, whose values have the typical size ``level``.
    """

    bands: Array
    level: float
    axes: Array
    points: Array

    def project(self, spectra: Array) -> Array:
        return (spectra[:, self.bands].astype(np.float64) @ self.axes).astype(np.float32)

    def with_spectra(self, spectra: Array) -> SceneSpectra:
        return replace(self, points=np.unique(np.vstack([self.points, self.project(spectra)]), axis=0))

    def state(self) -> dict[str, Array]:
        return vars(self) | {"level": np.array([self.level])}

    @classmethod
    def from_state(cls, state: State) -> SceneSpectra:
        bands = state.take("bands", np.int64, "of the layer")
        axes = state.take("axes", np.float32, "of the layer", "axes")
        if not np.isin(bands, range(state.sizes["bands"])).all():
            raise ValueError("its scene has other bands")
        level = float(state.take("level", np.float64, 1)[0])
        return cls(bands, level, axes, state.take("points", np.float32, "points", "axes"))


@dataclass(frozen=True)
class KnownScene:
    """A scene to whose scale others are brought, with the typical size of its values.

    ``layers`` that are ``labelled_only`` may lack much of the scene. Without any, only the level can be compared.
    """

    name: str
    level: float
    layers: tuple[SceneSpectra, ...]
    labelled_only: bool = False

    @classmethod
    def of(cls, name: str, sample: SceneSample, bands: Bands) -> KnownScene:
        layers = []
        for layer in bands.layers:
            if np.ptp(spectra := sample.spectra[:, layer.bands], axis=0).any():
                scaling = Scaling.learn(spectra)
                standardised = scaling(spectra)
                axes = principal_axes(standardised, _AXES)
                axes = scaling.then(axes / (standardised @ axes).std(axis=0) ** _WHITENING).axes
                no_points = np.empty((0, axes.shape[1]), np.float32)
                layers.append(SceneSpectra(np.array(layer.bands, np.int64), typical_size(spectra), axes, no_points))
        return cls(name, sample.level, tuple(layers)).with_spectra(sample.spectra[:_KEPT_SPECTRA])

    def with_spectra(self, spectra: Array) -> KnownScene:
        """Also knowing these, such as labelled ones: a sample may miss a small lake."""
        return replace(self, layers=tuple(layer.with_spectra(spectra) for layer in self.layers))

    def adopt(self, cube: Cube, seed: int, has_labels: bool = False) -> tuple[Cube, list[str]]:
        """Bring a cube with the same bands to this scale, leave it as it is, or refuse it. Notes say which.

        One that ``has_labels`` of its own may hold any other kind of ground.
        """
        spectra, notes = sample_scene(cube, seed, _COMPARED_SPECTRA).spectra, []
        level = typical_size(spectra)
        if not self.layers or (self.labelled_only and _factor(level, self.level) < _NOTICEABLE):
            if _factor(level, self.level) > _ODD:
                raise self._refusal(cube.name, level, self.level)
            return cube, []
        gains, offsets = np.ones(len(cube.bands), np.float32), np.zeros(len(cube.bands), np.float32)
        for layer, known in self._beside(cube.bands):
            name, values = _name_in(cube, layer), spectra[:, known.bands]
            if layer.is_spectrum:
                gains[known.bands], offsets[known.bands], more = self._scale(name, values, known, has_labels)
                notes += more
        if (gains == 1).all() and not offsets.any():
            return cube, notes
        return DerivedCube(cube, lambda values: (values - offsets) / gains, cube.bands), notes

    def check_measurements(self, cube: Cube, seed: int) -> list[str]:
        """Refuse a layer such as a height that must be in another unit, or caution that its values are new."""
        measured = [(layer, known) for layer, known in self._beside(cube.bands) if not layer.is_spectrum]
        if not measured:
            return []
        spectra, notes = sample_scene(cube, seed, _COMPARED_SPECTRA).spectra, list[str]()
        for layer, known in measured:
            name, values = _name_in(cube, layer), spectra[:, known.bands]
            points, low, high = known.project(spectra), known.points.min(axis=0), known.points.max(axis=0)
            typically = f"typically {typical_size(values):.3g}, and those of {self.name} {known.level:.3g}"
            if np.percentile(np.abs(points).max(axis=1), 90) > _ANOTHER_UNIT * np.abs(known.points).max():
                raise InputError(
                    f"The values of {name} go far beyond all that the model knows: they are {typically}. "
                    "Give the same measurement in the same unit, or fit a model on this scene."
                )
            if np.mean(((points < low) | (points > high)).any(axis=1)) > 0.5:
                finding = f"Expect a poor map: most values of {name} are new to the model. They are {typically}."
                notes.append(caution(finding, "Check their unit and datum, or fit without that layer."))
        return notes

    def _beside(self, bands: Bands) -> list[tuple[Layer, SceneSpectra]]:
        """What is known of each layer. Of one that was the same everywhere, nothing is."""
        return [(layer, known) for layer in bands.layers for known in self.layers if known.bands[0] in layer.bands]

    def _scale(
        self, name: str, spectra: Array, known: SceneSpectra, has_labels: bool
    ) -> tuple[float, float, list[str]]:
        """The gain and the offset to undo, and a note."""
        level = typical_size(spectra)
        gain, offset, excess = _Search(known).best_fit(spectra.astype(np.float64) @ known.axes, level)
        if excess > _FAR:
            apart = _factor(level, known.level)
            if apart > _SURELY_ANOTHER_UNIT or (min(apart, _factor(gain)) > _ODD and not has_labels):
                raise self._refusal(name, level, known.level, " No single scale factor makes their spectra match.")
            doubt = caution(
                f"The spectra of {name} do not occur in {self.name}, at any brightness: its ground, season or "
                "atmospheric correction differs.",
                "Label it too, or measure its map with `hsimap sample`.",
            )
            return 1, 0, [] if has_labels else [doubt]
        if _factor(gain) > _ANOTHER_UNIT:
            raise self._refusal(name, level, known.level)
        undone = f"{'plus' if offset > 0 else 'minus'} {abs(offset):.4g}, and that was undone"
        note = (
            f"The spectra of {name} are {gain:.3g} times those of {self.name}, "
            f"{undone if offset else 'and were divided by that'}."
        )
        return gain, offset, [] if (gain, offset) == (1, 0) else [note]

    def _refusal(self, name: str, level: float, known_level: float, why: str = "") -> InputError:
        return InputError(
            f"The values of {name} are typically {level:.3g}, and those of {self.name} {known_level:.3g}.{why} "
            "Give both cubes the same scale, or fit with --set brightness=normalise."
        )


def _name_in(cube: Cube, layer: Layer) -> str:
    """The cube has taken on another's bands, and with them the names of that one's stacked files."""
    if layer.source:
        return f"the layer that stands for {layer.name}"
    return cube.name if layer.name == WHOLE_CUBE else f"{layer.name} of {cube.name}"


def on_one_scale(cube: Cube, labelled: Array | None, seed: int) -> tuple[Cube, list[str]]:
    """Bring the parts that hold ``labelled`` positions to the scale of the one with most, then the others to theirs."""
    if len(parts := list(cube.parts)) == 1:
        return cube, []
    counts = [
        int(part is parts[0]) if labelled is None or not len(labelled) else len(part.sees(labelled)[0])
        for part in parts
    ]
    notes, best = [], int(np.argmax(counts))
    with_labels, without = np.flatnonzero(counts).tolist(), np.flatnonzero(np.equal(counts, 0)).tolist()
    for name, known, others in (
        (parts[best].cube.name, [best], with_labels),
        ("the labelled lines", with_labels, without),
    ):
        if others := [number for number in others if number not in known]:
            sample = sample_scene(Mosaic(name, cube.grid, [parts[number] for number in known]), seed)
            scene = KnownScene.of(name, sample, cube.bands)
            for number in others:
                scaled, more = scene.adopt(parts[number].cube, seed, has_labels=counts[number] > 0)
                parts[number] = replace(parts[number], cube=scaled)
                notes += more
    return Mosaic(cube.name, cube.grid, parts, cube.notes), notes


@dataclass(frozen=True)
class _Search:
    spectra: SceneSpectra

    def best_fit(self, points: Array, level: float) -> tuple[float, float, float]:
        """The gain and offset, which are 1 and 0 unless others are clearly better, and the excess that they leave."""
        flat = self.spectra.level * self.spectra.axes.sum(axis=0)  # an offset of the typical value in every band
        known_lengths = np.square(self._known).sum(axis=1)

        def misfit(log_gain: float, offset: float = 0) -> tuple[float, float]:
            """The mean logarithm of the distances to the nearest known spectra; and its excess over their spacing."""
            gain, shifted = np.exp(log_gain), points - offset * flat
            nearest = (gain * known_lengths - 2 * shifted @ self._known.T).argmin(axis=1)
            spacing = gain * self._spacing[nearest]
            distances = np.linalg.norm(shifted - gain * self._known[nearest], axis=1)
            distances = np.maximum(distances, spacing / 2)  # a few exact copies must not decide
            return float(np.log(distances).mean()), float(np.log(distances / spacing).mean())

        ratio = level / self.spectra.level if level and self.spectra.level else 1.0
        best = _least(misfit, np.log(ratio)), 0.0
        if misfit(0)[0] - misfit(*best)[0] <= _CLEARLY_NEARER:
            best = 0.0, 0.0
        if (best[0] or misfit(*best)[1] > _CLOSE) and _factor(ratio) < _ANOTHER_UNIT:
            starts = best, (0.0, _least(partial(misfit, 0), ratio - 1))
            both = min((_refined(misfit, start) for start in starts), key=lambda fit: misfit(*fit))
            if misfit(*best)[0] - misfit(*both)[0] > _CLEARLY_NEARER and misfit(*both)[1] < _FAR:
                best = both
        return float(np.exp(best[0])), float(best[1] * self.spectra.level), misfit(*best)[1]

    @cached_property
    def _known(self) -> Array:
        return np.unique(self.spectra.points, axis=0).astype(np.float64)

    @cached_property
    def _spacing(self) -> Array:
        """From each known spectrum to the next, but above float32's rounding."""
        distances = squared_distances(self._known, self._known)
        np.fill_diagonal(distances, distances.max())
        return np.maximum(np.sqrt(distances.min(axis=1)), 1e-5 * np.abs(self._known).max())


def _factor(one: float, other: float = 1) -> float:
    return max(one / other, other / one) if one and other else 1


def _least(misfit: Callable[[float], tuple[float, float]], expected: float) -> float:
    """Search from some way below 0 and the ``expected`` value to some way above both, in ever finer steps."""
    low, high = np.sort([0, expected]) + np.array([-_SEARCHED, _SEARCHED])
    for step in _STEPS:
        best = min(np.arange(low, high, step), key=misfit)
        low, high = best - step, best + step
    return float(best)


def _refined(misfit: Callable[[float, float], tuple[float, float]], start: tuple[float, float]) -> tuple[float, float]:
    """The best pair of a gain's logarithm and an offset near ``start``."""
    from scipy.optimize import minimize

    simplex = np.add(start, _STEPS[0] * np.array([(0, 0), (1, -1), (0, 1)]))
    options = {"initial_simplex": simplex, "xatol": _STEPS[-1], "fatol": 0.01}
    log_gain, offset = minimize(lambda both: misfit(*both)[0], start, method="Nelder-Mead", options=options).x
    return float(log_gain), float(offset)
