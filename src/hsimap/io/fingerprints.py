"""Telling quickly whether an input has changed.

A file's fingerprint is its name, its size, its date, and a digest of a few pieces of it, since a cube is too large to
read for this. An input in memory has a digest of its whole content.
"""

import glob
import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import shapely

from hsimap.core.cube import Cube
from hsimap.io.cubes import CubeSource
from hsimap.io.outputs.digests import digest_of
from hsimap.io.rasters.formats import raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.stacks.delivery import images_matching
from hsimap.io.stacks.opening import is_list_of_paths
from hsimap.io.user_masks import MaskSource, in_memory
from hsimap.io.vectors.feature_table import FeatureTable

#: A GIS writes these beside a file whenever it shows it.
_ENDINGS_OF_GIS_FILES = (".aux.xml", ".ovr", "-wal", "-shm")
_PIECES = 4
_PIECE_BYTES = 2**16


def fingerprint_of(source: MaskSource | None) -> object:
    """The fingerprints of a folder's files, of those that a pattern matches, or of a file and its side files."""
    if source is None:
        return None
    if not isinstance(source, str | Path):
        return _digest_in_memory(in_memory(source, "mask"))
    images = images_matching(source)
    if images:
        return [fingerprint_of(image) for image in images]
    path = Path(source).expanduser()
    with suppress(OSError):
        if path.is_dir():
            candidates = list(path.iterdir())
        else:
            candidates = [*path.parent.glob(glob.escape(path.stem) + ".*"), path.with_suffix("")]
        files = sorted(file for file in candidates if _is_data_file(file))
        return path.name, [_file_fingerprint(file) for file in files]
    return str(source)


def fingerprint_of_layer(layer: CubeSource) -> object:
    """The fingerprint of whatever can be stacked on a cube."""
    if is_list_of_paths(layer):
        return [fingerprint_of(path) for path in layer]
    if isinstance(layer, str | Path):
        return fingerprint_of(layer)
    if isinstance(layer, Cube):
        digest = hashlib.sha256(repr((layer.grid, layer.bands)).encode())
        for strip in layer.strips(layer.grid.window):
            digest.update(layer.read(strip).tobytes())
        return digest.hexdigest()
    return _digest_in_memory(raster_in_memory("layer", layer, Request(or_one_band=True)))


def fingerprints_from(folder: Path, files: Iterable[Path]) -> dict[str, str]:
    """A digest of each file's fingerprint, by the path from ``folder`` to it. So all of them may be moved together."""
    return {_path_from(folder, file): _fingerprint_digest(file) for file in files if _is_data_file(file)}


def are_unchanged(fingerprints: Mapping[str, str] | None, folder: Path) -> bool:
    """Whether the files that `fingerprints_from` described are still the same. False if there is no description."""
    if fingerprints is None:
        return False
    try:
        return all(_fingerprint_digest(folder / path) == digest for path, digest in fingerprints.items())
    except OSError:
        return False


def _path_from(folder: Path, file: Path) -> str:
    try:
        return Path(os.path.relpath(file.resolve(), folder.resolve())).as_posix()
    except ValueError:  # they are on different drives
        return file.as_posix()


def _is_data_file(path: Path) -> bool:
    return path.is_file() and not path.name.endswith(_ENDINGS_OF_GIS_FILES)


def _fingerprint_digest(path: Path) -> str:
    _, *size_date_and_pieces = _file_fingerprint(path)  # without the name, which may be that of a link
    return digest_of(repr(size_date_and_pieces).encode())


def _file_fingerprint(path: Path) -> tuple[str, int, int, str]:
    status = path.stat()
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for piece in range(_PIECES):
            file.seek(piece * status.st_size // _PIECES)
            digest.update(file.read(_PIECE_BYTES))
    return path.name, status.st_size, int(status.st_mtime), digest.hexdigest()


def _digest_in_memory(source: FeatureTable | Raster) -> str:
    if isinstance(source, FeatureTable):
        return hashlib.sha256(repr((shapely.to_wkb(source.shapes).tolist(), source.frame)).encode()).hexdigest()
    digest = hashlib.sha256(source.read(source.grid.window).tobytes())
    if source.format == "xarray":
        digest.update(repr((source.grid, source.nodata)).encode())
    return digest.hexdigest()
