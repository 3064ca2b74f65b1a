"""Labels, masks and areas that were painted as a picture, with one colour for each class."""

from dataclasses import replace

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, ClassStyle
from hsimap.core.messages import counted, listing
from hsimap.io.rasters.raster import Raster, array_raster

MAX_PIXELS = 100_000_000
_CLEAR, _BLACK, _WHITE = -1, 0x000000, 0xFFFFFF
_MOST_WITH_BLENDS = 50_000
_BLUR = 2  # pixels


def from_colours(raster: Raster, as_mask: bool = False) -> Raster:
    """A picture of flat colours as one band of ids, with 0 for its background. Any other raster is left as it is.

    A class has the name of its colour, unless the raster's styles give that colour another.
    """
    if raster.dtype != np.uint8 or raster.bands not in (2, 3, 4) or np.prod(raster.grid.shape) > MAX_PIXELS:
        return raster
    if raster.format == "JPEG":
        raise InputError(f"{raster.name} is a JPEG, whose compression changes colours. Save the original as a PNG.")
    picture = _colour_codes(raster)
    colours, index, counts = np.unique(picture, return_inverse=True, return_counts=True)
    if len(colours) > _MOST_WITH_BLENDS:
        return raster
    background = _background(dict(zip(colours.tolist(), counts.tolist(), strict=True)), as_mask)
    painted = ~np.isin(colours, [_CLEAR, background])
    blends = _blends(index, painted)
    kept = painted & ~blends
    classes = colours[kept]
    if len(classes) > MAX_CLASSES:
        return raster
    if background == _BLACK and (classes == (classes & 0xFF) * 0x010101).all():  # numbers, saved as greys
        return replace(_with_ids(raster, np.where(kept, colours & 0xFF, 0)[index]), styles=raster.styles)

    codes = [f"#{colour:06x}" for colour in classes.tolist()]
    names = {style.colour: style.name for style in raster.styles.values() if style.name}
    styles = {str(number): ClassStyle(names.get(code, code), code) for number, code in enumerate(codes, start=1)}
    shares = listing(f"{code} ({count / picture.size:.1%})" for code, count in zip(codes, counts[kept], strict=True))
    unlabelled = {_CLEAR: "What is transparent", _BLACK: "Black", _WHITE: "White"}[background]
    notes = [f"{raster.name}: each colour is a class: {shares}. {unlabelled} is unlabelled."]
    if blends.any():
        notes.append(
            f"{raster.name}: left out {counted(counts[blends].sum(), 'pixel')} whose colours blend along an edge."
        )
    return replace(_with_ids(raster, (kept.cumsum() * kept)[index]), styles=styles, nodata=0).noting(*notes)


def _with_ids(raster: Raster, ids: Array) -> Raster:
    return replace(array_raster(raster.name, ids.astype(np.uint8), raster.format), grid=raster.grid, notes=raster.notes)


def _colour_codes(raster: Raster) -> Array:
    """Each pixel as 0xrrggbb. Two bands are grey and alpha."""
    values = raster.read(raster.grid.window)
    clear = np.isnan(values[..., 0])
    values = np.nan_to_num(values).astype(np.uint8)
    if raster.bands != 3:
        clear |= values[..., -1] <= values[..., -1].max() // 2
        values = values[..., :-1]
    if raster.nodata is not None:
        clear |= (values == raster.nodata).all(axis=2)
    red, green, blue = np.moveaxis(np.broadcast_to(values, (*raster.grid.shape, 3)), 2, 0)
    return np.where(clear, _CLEAR, red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def _background(counts: dict[int, int], as_mask: bool) -> int:
    """The canvas. Black and white are classes where it is clearly another, but a mask is always 0 outside."""
    black, white, clear = (counts.get(colour, 0) for colour in (_BLACK, _WHITE, _CLEAR))
    only_black_and_white = counts.keys() <= {_BLACK, _WHITE, _CLEAR}
    if 2 * white > sum(counts.values()) - clear and white > clear and not (as_mask and only_black_and_white):
        return _WHITE
    return _CLEAR if clear > black else _BLACK


def _blends(index: Array, painted: Array) -> Array:
    """Which colours a soft brush made: they fill no square of four pixels, and only line the colours that do."""
    corner = index[1:, 1:]
    filling = corner[(corner == index[1:, :-1]) & (corner == index[:-1, 1:]) & (corner == index[:-1, :-1])]
    solid = painted & (np.bincount(filling, minlength=len(painted)) > 0)
    thin = painted & ~solid
    if thin.sum() > solid.sum():  # a few such colours are small classes
        thin[index[~scipy.ndimage.maximum_filter(solid[index], 2 * _BLUR + 1)]] = False
    return thin if thin.sum() > solid.sum() else np.zeros_like(thin)
