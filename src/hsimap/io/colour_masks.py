"""Labels, masks and areas that were painted as a picture, with one colour for each class.

The background is black, white or transparent. The in-between colours that a soft brush leaves along an edge
(anti-aliasing) are no classes, and their pixels stay unlabelled. A colour is handled as the integer 0xrrggbb.
"""

from dataclasses import replace

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, ClassStyle
from hsimap.core.messages import Option, counted, listing
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import Raster, array_raster

MAX_PIXELS = 100_000_000
_MAX_COLOURS = 50_000  # blends included; a picture with more is a photograph
_BLEND_WIDTH = 2  # how many pixels from a painted area its blends may lie
_TRANSPARENT = -1
_BLACK = 0x000000
_WHITE = 0xFFFFFF
_BACKGROUND_WORDS = {_TRANSPARENT: "What is transparent", _BLACK: "Black", _WHITE: "White"}


def from_colours(raster: Raster, as_mask: bool = False) -> Raster:
    """Turn a picture of flat colours into one band of ids, with 0 for its background. Return any other raster as it is.

    A class is named by its colour, as ``#rrggbb``, unless the raster's styles give that colour a name.
    With ``as_mask``, a picture in black and white has a black background, however little of it there is.
    """
    if raster.dtype != np.uint8 or raster.bands not in (2, 3, 4) or np.prod(raster.grid.shape) > MAX_PIXELS:
        return raster
    if raster.format == "JPEG":
        raise InputError(
            "{file} is a JPEG, whose compression changes colours. Save the original as a PNG.", file=raster.name
        )
    picture = _read_colours(raster)
    colours, colour_index, counts = np.unique(picture, return_inverse=True, return_counts=True)
    if len(colours) > _MAX_COLOURS:
        return raster
    names = {style.colour: style.name for style in raster.styles.values() if style.name}
    count_of = dict(zip(colours.tolist(), counts.tolist(), strict=True))
    background = _background(count_of, as_mask)
    is_painted = ~np.isin(colours, [_TRANSPARENT, background])
    is_blend = _find_blends(colour_index, is_painted)
    is_class = is_painted & ~is_blend
    if is_class.sum() > MAX_CLASSES:
        return raster
    if background == _BLACK and _are_greys(colours[is_class]):  # class numbers that were saved as a picture
        grey_levels = np.where(is_class, colours & 0xFF, 0)
        return replace(_with_ids(raster, grey_levels[colour_index]), styles=raster.styles)

    codes = [f"#{colour:06x}" for colour in colours[is_class].tolist()]
    # White then fills less than half of the picture, as it does on a canvas that was mostly painted over.
    if count_of.get(_WHITE, 0) > count_of.get(background, 0) and "#ffffff" not in names:
        raise InputError(
            "In {file}, white ({share:.0%} of it) may be the background or a class. If it is the background, make it "
            "black or transparent. If it is a class, give it another colour, or a name in a {style}.",
            file=raster.name,
            share=count_of[_WHITE] / picture.size,
            style=Option("style"),
        )
    styles = {str(number): ClassStyle(names.get(code, code), code) for number, code in enumerate(codes, start=1)}
    ids = np.where(is_class, is_class.cumsum(), 0)
    class_raster = replace(_with_ids(raster, ids[colour_index]), styles=styles, nodata=0)
    shares = dict(zip(codes, counts[is_class] / picture.size, strict=True))
    return class_raster.noting(*_colour_notes(raster.name, shares, background, counts[is_blend].sum()))


def _colour_notes(name: str, shares: dict[str, float], background: int, blended_pixels: int) -> list[Note]:
    notes = [
        Note(
            "{file}: each colour is a class: {shares}. {background} is unlabelled.",
            file=name,
            shares=listing(f"{code} ({share:.1%})" for code, share in shares.items()),
            background=_BACKGROUND_WORDS[background],
        )
    ]
    if blended_pixels:
        pixels = counted(blended_pixels, "pixel")
        notes.append(Note("{file}: left out {pixels} whose colours blend along an edge.", file=name, pixels=pixels))
    return notes


def _are_greys(colours: Array) -> bool:
    blue = colours & 0xFF
    return bool((colours == blue * 0x010101).all())


def _with_ids(raster: Raster, ids: Array) -> Raster:
    one_band = array_raster(raster.name, ids.astype(np.uint8), raster.format)
    return replace(one_band, grid=raster.grid, notes=raster.notes)


def _read_colours(raster: Raster) -> Array:
    """Return each pixel's colour, (rows, columns). The bands are grey and alpha, RGB, or RGB and alpha."""
    values = raster.read(raster.grid.window)
    is_transparent = np.isnan(values[..., 0])
    values = np.nan_to_num(values).astype(np.uint8)
    if raster.bands != 3:
        alpha = values[..., -1]
        is_transparent |= alpha <= alpha.max() // 2
        values = values[..., :-1]
    if raster.nodata is not None:
        is_transparent |= (values == raster.nodata).all(axis=2)
    rgb = np.broadcast_to(values, (*raster.grid.shape, 3))
    red, green, blue = np.moveaxis(rgb, 2, 0)
    return np.where(is_transparent, _TRANSPARENT, red.astype(np.int32) << 16 | green.astype(np.int32) << 8 | blue)


def _background(counts: dict[int, int], as_mask: bool) -> int:
    """Choose the background from the number of pixels of each colour.

    It is white if that fills most of the picture. Otherwise it is the commoner of transparent and black.
    """
    black = counts.get(_BLACK, 0)
    white = counts.get(_WHITE, 0)
    transparent = counts.get(_TRANSPARENT, 0)
    opaque = sum(counts.values()) - transparent
    is_mostly_white = 2 * white > opaque and white > transparent
    is_binary_mask = as_mask and counts.keys() <= {_BLACK, _WHITE, _TRANSPARENT}  # which is always 0 outside
    if is_mostly_white and not is_binary_mask:
        return _WHITE
    return _TRANSPARENT if transparent > black else _BLACK


def _find_blends(colour_index: Array, is_painted: Array) -> Array:
    """Return a mask of the colours that a soft brush made. ``colour_index`` has each pixel's index in ``is_painted``.

    A colour is solid if it fills a square of 2 × 2 pixels somewhere. A blend is not, and only occurs near solid ones.
    A soft brush makes many blends, so unless they outnumber the solid colours they are taken for small classes.
    """
    corner = colour_index[1:, 1:]
    fills_square = (
        (corner == colour_index[1:, :-1]) & (corner == colour_index[:-1, 1:]) & (corner == colour_index[:-1, :-1])
    )
    squares_filled = np.bincount(corner[fills_square], minlength=len(is_painted))
    is_solid = is_painted & (squares_filled > 0)
    is_blend = is_painted & ~is_solid
    if is_blend.sum() > is_solid.sum():
        is_near_solid = scipy.ndimage.maximum_filter(is_solid[colour_index], 2 * _BLEND_WIDTH + 1)
        is_blend[colour_index[~is_near_solid]] = False
    return is_blend if is_blend.sum() > is_solid.sum() else np.zeros_like(is_blend)
