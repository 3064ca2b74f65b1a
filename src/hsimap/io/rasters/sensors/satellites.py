"""What the providers of Sentinel-2, Landsat and HLS document: the bands, and the meaning of the quality layers.

These tables apply only to an image whose provider is known, since any camera may call a band ``B04`` or ``red``.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.grid import Grid
from hsimap.io.rasters.alignment import flag_mask
from hsimap.io.rasters.raster import Raster


class Band(NamedTuple):
    """A band's nominal centre, and the name that STAC catalogues give it."""

    centre_nm: float
    common_name: str


#: The bands of 10 and 20 m. The centres are nominal: B12 of one satellite lies 17 nm from that of the next, and a model
#: should fit the scenes of both.
SENTINEL2_BANDS = {
    "B02": Band(490, "blue"),
    "B03": Band(560, "green"),
    "B04": Band(665, "red"),
    "B05": Band(705, "rededge1"),
    "B06": Band(740, "rededge2"),
    "B07": Band(783, "rededge3"),
    "B08": Band(842, "nir"),
    "B8A": Band(865, "nir08"),
    "B11": Band(1610, "swir16"),
    "B12": Band(2190, "swir22"),
}
#: The bands of 60 m, which serve to measure the atmosphere.
SENTINEL2_ATMOSPHERE_BANDS = {"B01": Band(443, "coastal"), "B09": Band(945, "nir09"), "B10": Band(1375, "cirrus")}
#: The reflective bands of Landsat 8 and 9 by their numbers, without the panchromatic band and that for cirrus.
OLI_BANDS = {
    1: Band(443, "coastal"),
    2: Band(482, "blue"),
    3: Band(562, "green"),
    4: Band(655, "red"),
    5: Band(865, "nir08"),
    6: Band(1609, "swir16"),
    7: Band(2201, "swir22"),
}
#: Those of TM on Landsat 4 and 5, and of ETM+ on Landsat 7.
TM_BANDS = {
    1: Band(485, "blue"),
    2: Band(560, "green"),
    3: Band(660, "red"),
    4: Band(830, "nir08"),
    5: Band(1650, "swir16"),
    7: Band(2215, "swir22"),
}
#: These are numbered from 4 on Landsat 1 to 3, and from 1 after that.
MSS_BANDS = (Band(550, "green"), Band(650, "red"), Band(750, "nir08"), Band(950, "nir09"))

#: For each reason to mask a pixel, the test of a quality layer's integers.
Flags = Mapping[str, Callable[[Array], Array]]


def _one_of(*classes: int) -> Callable[[Array], Array]:
    return lambda codes: reduce(np.logical_or, [codes == code for code in classes])


def _any_bit(*bits: int) -> Callable[[Array], Array]:
    return lambda codes: (codes & sum(1 << bit for bit in bits)) != 0


def _high_confidence(first_bit: int) -> Callable[[Array], Array]:
    """Test a pair of bits that counts a confidence from 0 to 3."""
    return lambda codes: (codes >> first_bit) & 3 == 3


#: Sentinel-2's scene classification. Its other classes are ground: dark, vegetated, bare, water, unclassified and snow.
SCL: Flags = {"nodata": _one_of(0, 1), "cloud": _one_of(8, 9), "cloud shadow": _one_of(3), "cirrus": _one_of(10)}
#: Landsat Collection 2. Bit 1, the rim of a cloud, counts as cloud.
QA_PIXEL: Flags = {"nodata": _any_bit(0), "cloud": _any_bit(1, 3), "cloud shadow": _any_bit(4), "cirrus": _any_bit(2)}
#: Level 2 of Landsat Collection 1.
PIXEL_QA: Flags = {
    "nodata": _any_bit(0),
    "cloud": _any_bit(5),
    "cloud shadow": _any_bit(3),
    "cirrus": _high_confidence(8),
}
#: Level 1 of Landsat Collection 1.
BQA: Flags = {
    "nodata": _any_bit(0),
    "cloud": _any_bit(4),
    "cloud shadow": _high_confidence(7),
    "cirrus": _high_confidence(11),
}
#: Level 1 of Landsat 8 from before the collections, which flags no shadows.
BQA_BEFORE_COLLECTIONS: Flags = {"nodata": _any_bit(0), "cloud": _high_confidence(14), "cirrus": _high_confidence(12)}
#: Landsat 7's gap masks are 0 where the scanner left a gap, even if a value was interpolated there.
GAP_MASK: Flags = {"nodata": _one_of(0)}
#: HLS 2.0. Bit 2, the surroundings of a cloud or a shadow, counts as cloud, like Landsat's rim.
FMASK: Flags = {"nodata": _one_of(255), "cloud": _any_bit(1, 2), "cloud shadow": _any_bit(3)}


def quality_masks(flags: Flags, source: str, layer: Raster, grid: Grid) -> tuple[Mask, ...]:
    """Make a mask on ``grid`` for each flag of a quality layer. ``source`` is what notes call the layer."""

    def mask_of(reason: str) -> Mask:
        def is_flagged(values: Array) -> Array:
            codes = values[..., 0]
            if codes.dtype.kind == "f":
                codes = np.nan_to_num(codes).astype(np.int32)
            elif codes.itemsize == 1:  # some tests are of the higher bits
                codes = codes.astype(np.uint16)
            return flags[reason](codes)

        return flag_mask(reason, source, layer, grid, is_flagged)

    return tuple(map(mask_of, flags))
