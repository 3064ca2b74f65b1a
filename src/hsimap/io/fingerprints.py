"""Telling quickly whether an input has changed."""

import glob
import hashlib
from contextlib import suppress
from pathlib import Path

import shapely

from hsimap.core.cube import Cube
from hsimap.io.cubes import CubeSource
from hsimap.io.rasters.formats import raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.stacks.delivery import matching
from hsimap.io.stacks.opening import is_list_of_paths
from hsimap.io.user_masks import MaskSource, in_memory
from hsimap.io.vectors.feature_table import FeatureTable


def mark_of(source: MaskSource | None) -> object:
    """Names, sizes, dates and some bytes of a folder's files, or of a file and those that share its name.

    Of a mask or an area in memory, a digest.
    """
    if not isinstance(source, str | Path):
        return None if source is None else _digest(in_memory(source, "mask"))
    if images := matching(source):
        return [mark_of(image) for image in images]
    path = Path(source).expanduser()
    with suppress(OSError):
        files = (
            path.iterdir()
            if path.is_dir()
            else [*path.parent.glob(glob.escape(path.stem) + ".*"), path.with_suffix("")]
        )
        # A GIS writes such sidecars whenever it shows a file.
        kept = sorted(
            file for file in files if file.is_file() and not file.name.endswith((".aux.xml", ".ovr", "-wal", "-shm"))
        )
        return path.name, [_mark(file) for file in kept]
    return str(source)


def mark_of_layer(layer: CubeSource) -> object:
    """Likewise of whatever can be stacked."""
    if is_list_of_paths(layer):
        return [mark_of(path) for path in layer]
    if isinstance(layer, Cube):
        digest = hashlib.sha256(repr((layer.grid, layer.bands)).encode())
        for strip in layer.strips(layer.grid.window):
            digest.update(layer.read(strip).tobytes())
        return digest.hexdigest()
    return (
        mark_of(layer)
        if isinstance(layer, str | Path)
        else _digest(raster_in_memory("layer", layer, Request(or_one_band=True)))
    )


def _digest(mask: FeatureTable | Raster) -> str:
    if isinstance(mask, FeatureTable):
        return hashlib.sha256(repr((shapely.to_wkb(mask.shapes).tolist(), mask.frame)).encode()).hexdigest()
    digest = hashlib.sha256(mask.read(mask.grid.window).tobytes())
    if mask.format == "xarray":
        digest.update(repr((mask.grid, mask.nodata)).encode())
    return digest.hexdigest()


def _mark(path: Path) -> tuple[str, int, int, str]:
    status, digest = path.stat(), hashlib.sha256()
    with path.open("rb") as file:
        for quarter in range(4):
            file.seek(quarter * status.st_size // 4)
            digest.update(file.read(2**16))
    return path.name, status.st_size, int(status.st_mtime), digest.hexdigest()
