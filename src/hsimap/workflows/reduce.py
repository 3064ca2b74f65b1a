"""Unsupervised features of a scene."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.grid import Window
from hsimap.core.model import Run
from hsimap.core.parallel import Progress, running
from hsimap.core.reduction import ReducedCube
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.feature_file import write_features
from hsimap.io.folder import check_folder, spare_inputs, staged_beside
from hsimap.mapping.tiles import check_tile, read_tiles
from hsimap.reducers.table import make_reducer
from hsimap.report.components import Thumbnail, is_components_picture, save_components


class Features(ReducedCube):
    """What `reduce` returns: a lazy `Cube` of features, which `read` gives and `classify` takes."""

    def save(
        self,
        path: str | Path,
        *,
        overwrite: bool = False,
        threads: int | None = None,
        tile: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[Path, Path]:
        """Write a GeoTIFF, and beside it a PNG of the first features. They appear together or not at all."""
        path = Path(path).expanduser()
        check_tile(tile)
        check_output(path, self.name, overwrite)
        thumbnail, picture = Thumbnail(self), path.with_suffix(".png")

        def tiles() -> Iterator[tuple[Window, Array]]:
            for window, values in read_tiles(self, tile, "Writing features"):
                thumbnail.add(window, values)
                yield window, values

        with running(threads, progress), staged_beside(path, _names(path), overwrite) as place:
            write_features(place / path.name, self, tiles())
            save_components(place / picture.name, thumbnail.values, self.reduction.name)
        return path, picture


def reduce(
    cube: CubeSource,
    method: str = "glms-spatial",
    dims: int | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Features:
    """Standardise a cube's bands, fit a reducer on a seeded sample of its pixels, and give its features.

    Parameters
    ----------
    method, settings
        A reducer's name, such as ``glms``, ``glms-spatial``, ``mnf`` or ``pca``, and its settings by name.
    dims
        How many features. By default 20, or as many as exist if that is fewer.

    Examples
    --------
    >>> import numpy as np
    >>> reduce(np.random.default_rng(0).normal(5, 1, (20, 30, 8)), "mnf", 3).read().shape
    (20, 30, 3)
    """
    reducer, run = make_reducer(method, dims, settings), Run(seed)
    with running(threads, progress):
        cube = open_cube(cube)
        fitted = reducer.fit(cube, run.seed)
    own_notes = [note for note in fitted.notes if note not in cube.notes]
    return Features(cube, fitted.reduction, own_notes, fitted.fitted_positions)


def check_output(path: Path, cube: str, overwrite: bool) -> None:
    """Raise now the error that `Features.save` would raise after the fit."""
    path = path.expanduser()
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(
            f"The features are written as a GeoTIFF, and {path} is none. Give a name such as features.tif."
        )
    spare_inputs([path.parent / name for name in _names(path)], [cube])
    check_folder(path.parent, _names(path), overwrite)
    if (picture := path.with_suffix(".png")).exists() and not is_components_picture(picture):
        raise OutputError(f"The picture would replace {picture}, which hsimap did not draw. Choose another --out.")


def _names(path: Path) -> tuple[str, ...]:
    """With the statistics and overviews that a GIS leaves beside a raster: they would describe the old one."""
    return path.name, path.with_suffix(".png").name, path.name + ".aux.xml", path.name + ".ovr"
