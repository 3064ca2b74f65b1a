"""The dates of an xarray object. Each is read as an image of its own, and they then follow one another as bands."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hsimap.core.notes import Note
from hsimap.io.rasters.axes import COLUMNS, ROWS, axis_named
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.sensors.quality_bands import is_quality_name

_DATE_NAMES = ("time", "t", "date")


def split_by_date(source: Any, request: Request) -> list[Any]:
    """Split an image by its dates, if it has several bands on each. The dates of a single band stay its bands."""
    if request.axes == 2 or request.order:
        return [source]
    is_dataset = hasattr(source, "data_vars")
    if not is_dataset:
        source = _unstacked(source)
    dimension = _date_dimension(source)
    if dimension is None:
        return [source]
    arrays = [source]
    if is_dataset:
        arrays = [array for key, array in source.data_vars.items() if request.variable in (None, str(key))]
    dated = [squeezed(array).ndim for array in arrays if dimension in array.dims]
    has_bands_on_each_date = 4 in dated or dated.count(3) > 1
    if not has_bands_on_each_date:
        return [source]
    return [source.isel({dimension: date}) for date in range(source.sizes[dimension])]


def _date_dimension(source: Any) -> Any:
    """Return the dimension along which there are several dates, or None."""
    for dimension, size in source.sizes.items():
        if size > 1 and (str(dimension).lower() in _DATE_NAMES or source[dimension].dtype.kind == "M"):
            return dimension
    return None


def _unstacked(array: Any) -> Any:
    """Part the dates and the bands again if ``stack`` has joined them, and a quality layer is among the bands."""
    for dimension, index in array.indexes.items():
        if dimension in array.dims and any(
            is_quality_name(name) for level in getattr(index, "levels", ()) for name in level
        ):
            return array.unstack(dimension)
    return array


def joined_dates(dates: Sequence[Raster], source: Any) -> Raster:
    """Make one raster of the dates of ``source``, which differ only in their values and their masks."""
    first = dates[0]

    def repeated(values: Any) -> Any:
        return None if values is None else np.tile(np.broadcast_to(values, first.bands), len(dates))

    # A variable that has no dates, such as a height, is used only once.
    dimension = _date_dimension(source)
    undated = [str(key) for key, array in getattr(source, "data_vars", {}).items() if dimension not in array.dims]
    is_repeat = repeated(np.isin(first.names or "", undated))
    is_repeat[: first.bands] = False
    # The dates are counted and not named, so that a model fits the same seasons of another year.
    names = [f"{name} (date {number})" for number in range(1, len(dates) + 1) for name in first.names or ()]
    masks = [
        replace(mask, source=f"{mask.source} of date {number}")
        for number, date in enumerate(dates, start=1)
        for mask in date.masks
    ]
    note = Note("{file}: its {count} dates follow one another as bands.", file=first.name, count=len(dates))
    return replace(
        first,
        bands=first.bands * len(dates),
        read=lambda window: np.dstack([date.read(window) for date in dates]),
        further_nodata=tuple(map(repeated, first.further_nodata)),
        unused={reason: repeated(bands) for reason, bands in first.unused.items()} | {"undated": is_repeat},
        wavelengths_nm=repeated(first.wavelengths_nm),
        fwhm_nm=repeated(first.fwhm_nm),
        gain=repeated(first.gain),
        offset=repeated(first.offset),
        masks=tuple(masks),
        names=tuple(names) or None,
        units=first.units and first.units * len(dates),
        notes=(note, *dict.fromkeys(note for date in dates for note in date.notes)),
    )


def squeezed(array: Any) -> Any:
    """Drop the dimensions of length 1, such as a single date, unless they are the rows or the columns."""
    single = [name for name, size in array.sizes.items() if size == 1 and axis_named(name) not in (ROWS, COLUMNS)]
    return array.squeeze(single)
