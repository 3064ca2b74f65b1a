"""How a model recognises its own scene, or a part of it. There it also knows which pixels trained it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubePart, has_data, pick_bands, read_pixels
from hsimap.core.grid import Grid, Window, transformed
from hsimap.core.model import State

_MOST_LANDMARKS = 100
_BANDS_KEPT = 8
_TOLERANCE = 0.1  # as a share of the spread of the landmarks' values


@dataclass(frozen=True)
class Landmarks:
    """The values of a few training pixels. A cube that has the same values in the same places shows the same scene.

    Attributes
    ----------
    transform
        The six coefficients of the scene's transform. They are all 0 if it had none.
    positions, bands, values
        The rows and columns of the landmarks, the bands that were kept of them, and their values in those bands.
    training_pixels
        The rows and columns of all the pixels that trained the model. None in a model from hsimap 0.2.
    """

    transform: Array
    positions: Array
    bands: Array
    values: Array
    training_pixels: Array | None

    @classmethod
    def of(cls, grid: Grid, training_pixels: Array, candidates: Array, spectra: Array) -> Landmarks:
        """Choose landmarks among the ``candidates``, which index the training pixels and have these ``spectra``."""
        step = math.ceil(len(spectra) / _MOST_LANDMARKS)
        bands = np.linspace(0, spectra.shape[1] - 1, _BANDS_KEPT).astype(np.int64)
        return cls(
            transform=np.zeros(6) if grid.transform is None else np.array(tuple(grid.transform)[:6], np.float64),
            positions=training_pixels[candidates][::step].astype(np.int64),
            bands=bands,
            values=spectra[::step][:, bands],
            training_pixels=training_pixels.astype(np.int32),
        )

    def corner_of(self, cube: Cube) -> tuple[int, int] | None:
        """The row and column of the model's scene at which a cube begins, or None if it is no part of that scene.

        The cube must have the model's bands and scale. The corner that its georeference gives is tried first, and then
        the scene's own corner, which finds a copy whose georeference was lost or corrected.
        """
        georeferenced = self._corner_by_georeference(cube.grid)
        corners = [georeferenced] if georeferenced == (0, 0) else [georeferenced, (0, 0)]
        for top, left in corners:
            extent = Window(top, left, top + cube.grid.rows, left + cube.grid.columns)
            is_inside, positions = CubePart(cube, extent).holds(self.positions)
            found = read_pixels(pick_bands(cube, self.bands.tolist()), positions)
            is_valid = has_data(found)
            expected = self.values[is_inside][is_valid]
            if is_valid.any() and _misfit(found[is_valid], expected) <= _TOLERANCE * self._spread:
                return top, left
        return None

    def training_pixels_on(self, grid: Grid, corner: tuple[int, int] | None) -> Array | None:
        """The pixels of another cube's grid on which the model's training labels lie. None if that cannot be told.

        ``corner`` is what `corner_of` gave. Without one, the georeference finds the same ground on another date.
        For a model that does not list its training pixels, the landmarks stand in as a sample of them.
        """
        pixels = self.positions if self.training_pixels is None else self.training_pixels
        if corner is not None:
            pixels = pixels - corner
        elif grid.transform is not None and self.transform.any():
            centres = np.c_[pixels[:, ::-1] + 0.5, np.ones(len(pixels))]
            eastings, northings = self.transform.reshape(2, 3) @ centres.T
            columns, rows = transformed(~grid.transform, eastings, northings)
            pixels = np.floor(np.c_[rows, columns])
        else:
            return None
        is_inside = ((pixels >= 0) & (pixels < grid.shape)).all(axis=1)
        return pixels[is_inside].astype(np.int64)

    @property
    def _spread(self) -> float:
        """The median absolute deviation of the landmarks' values, averaged over the bands."""
        deviations = np.abs(self.values - np.median(self.values, axis=0))
        return float(np.median(deviations, axis=0).mean())

    def _corner_by_georeference(self, grid: Grid) -> tuple[int, int]:
        if grid.transform is None or not self.transform.any():
            return 0, 0
        pixel_axes = self.transform.reshape(2, 3)[:, :2]
        shift = np.array([grid.transform.c, grid.transform.f]) - self.transform[[2, 5]]
        left, top = np.linalg.lstsq(pixel_axes, shift)[0].clip(-(2**30), 2**30)
        return round(top), round(left)

    def state(self) -> dict[str, Array]:
        return {name: array for name, array in vars(self).items() if array is not None}

    @classmethod
    def from_state(cls, state: State) -> Landmarks:
        bands = state.take("bands", np.int64, "marked bands")
        if not np.isin(bands, range(state.sizes["bands"])).all():
            raise ValueError("its landmarks have other bands")
        lists_training = "training_pixels" in state
        return cls(
            transform=state.take("transform", np.float64, 6),
            positions=state.take("positions", np.int64, "pixels", 2),
            bands=bands,
            values=state.take("values", np.float32, "pixels", "marked bands"),
            training_pixels=state.take("training_pixels", np.int32, "labels", 2) if lists_training else None,
        )


def _misfit(found: Array, expected: Array) -> float:
    """The median difference between the pixels, after fitting one gain and one offset to all of them.

    The fit is needed because the brightness of a darker scene has been corrected only roughly.
    """
    design = np.stack([found.ravel(), np.ones(found.size)], axis=1)
    fitted = design @ np.linalg.lstsq(design, expected.ravel())[0]
    return float(np.median(np.abs(fitted.reshape(expected.shape) - expected).mean(axis=1)))
