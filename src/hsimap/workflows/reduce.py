"""Unsupervised features of a scene, and a picture of the first few."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import scipy.linalg  # noqa: F401 (`running` limits the threads of only those libraries that are loaded)
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import OutputError
from hsimap.core.grid import Window
from hsimap.core.model import Run
from hsimap.core.parallel import Progress, running
from hsimap.core.reduction import ReducedCube
from hsimap.features.catalogue import make_reducer
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.maps.feature_file import is_feature_file, write_features
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.mapping.tiles import check_tile, read_tiles
from hsimap.report.pictures import is_signed

_SHOWN, _ACROSS = 5, 3
_SIGNATURE = "hsimap reduce"
_PAPER = "#e3ecf7"  # tinted, so that nodata is no shade of grey
_SIDE, _GAP, _CAPTION, _CAPTION_WIDTH = 450, 12, 26, 330


class Features(ReducedCube):
    """The features that `reduce` found, as a `Cube`: `read` computes them, and `classify` takes them.

    Attributes
    ----------
    shape
        Rows, columns and features.
    source
        The cube that they are computed from.
    reduction
        The fitted reducer, with its ``name`` and ``settings``.
    fitted_positions
        The rows and columns, (n, 2), of the pixels that it was fitted on.
    notes
        What the fit repaired or doubts, and then the notes of the source.
    """

    def __repr__(self) -> str:
        return f"<Features of {self.source.name} by {self.reduction.name}: {self.grid} × {len(self.bands)} features>"

    def save(
        self,
        path: str | Path,
        *,
        overwrite: bool = False,
        threads: int | None = None,
        tile: int | None = None,
        progress: Progress | None = None,
    ) -> tuple[Path, Path]:
        """Write a GeoTIFF, and beside it a PNG of the first features. They appear together or not at all.

        Parameters
        ----------
        path
            The GeoTIFF, such as ``features.tif``. It has the cube's grid, and a band for each feature.
        overwrite
            Replace earlier features there, unless they were edited.
        threads, progress
            As for `reduce`.
        tile
            The side of the windows that are computed at once, in pixels. Lower it if memory runs out.

        Returns
        -------
        The GeoTIFF and the picture.
        """
        check_tile(tile)
        output, thumbnail = features_output(path, self.files), Thumbnail(self)
        picture, path = (output.folder / name for name in output.names)

        def tiles() -> Iterator[tuple[Window, Array]]:
            for window, values in read_tiles(self, tile, "Writing features"):
                thumbnail.add(window, values)
                yield window, values

        with running(threads, progress), staged_beside(output, overwrite) as draft:
            write_features(draft / path.name, self, tiles())
            _save_picture(draft / picture.name, thumbnail.values, self.reduction.name)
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
    """Turn each spectrum of a cube into a few features, without labels.

    The bands are standardised, and the reducer is fitted on a seeded sample of the pixels. Each call finds features
    of its own, so to map several scenes with one model, give the reducer to `classify` instead.

    Parameters
    ----------
    cube
        A `Cube`, or anything that `open_cube` takes.
    method
        ``glms-spatial`` and ``mnf`` favour what adjacent pixels share, and so put noise last. The others see only
        spectra, and are the transformers of the same names: ``glms``, ``pca``, ``isomap``, ``lle``, ``le``
        (`LaplacianEigenmaps`), ``npe``, ``lpp``, ``lltsa`` and ``spp``.
    dims
        How many features. By default 20, or as many as exist if that is fewer.
    settings
        The transformer's parameters by name, such as ``{"n_neighbors": 8}``. ``max_samples`` sizes the sample.
    seed
        Seeds the sample, and every other random choice.
    threads
        How many cores to use. By default all.
    progress
        Called with the name of a step, how much of it is done, and its total.

    Returns
    -------
    Features
        A cube whose features are computed as they are read or saved.

    References
    ----------
    Zhao and Cui (2015). Hyperspectral image feature extraction algorithm based on global and local manifold structure.

    Green, Berman, Switzer and Craig (1988). A transformation for ordering multispectral data in terms of image quality
    with implications for noise removal. IEEE Transactions on Geoscience and Remote Sensing 26(1), 65–74.

    Examples
    --------
    >>> features = reduce("indian-pines", "mnf", 10)
    >>> features
    <Features of indian-pines by mnf: 145 rows × 145 columns × 10 features>
    >>> features.read(Window(0, 0, 2, 3)).shape, len(features.fitted_positions)
    ((2, 3, 10), 5000)
    """
    reducer, run = make_reducer(method, dims, settings), Run(seed)
    with running(threads, progress):
        cube = open_cube(cube)
        fitted = reducer.fit(cube, run.seed)
    fit_notes = [note for note in fitted.notes if note not in cube.notes]
    return Features(cube, fitted.reduction, fit_notes, fitted.fitted_positions)


def features_output(path: str | Path, inputs: Inputs) -> Output:
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(
            f"The features are written as a GeoTIFF, and {path} is none. Give a name such as features.tif."
        )

    def untouched(file: Path) -> bool:
        return is_feature_file(file) if file == path else is_signed(file, _SIGNATURE)

    return Output("run of `hsimap reduce`", path.parent, [path.with_suffix(".png").name, path.name], untouched, inputs)


class Thumbnail:
    """Every few pixels of a cube's first bands, gathered from tiles as they pass."""

    def __init__(self, cube: Cube) -> None:
        self._step = -(-max(cube.grid.shape) // _SIDE)
        rows, columns = (-(-side // self._step) for side in cube.grid.shape)
        self.values = np.empty((rows, columns, min(_SHOWN, len(cube.bands))), np.float32)

    def add(self, window: Window, values: Array) -> None:
        step = self._step
        part = values[-window.top % step :: step, -window.left % step :: step, :_SHOWN]
        top, left = -(-window.top // step), -(-window.left // step)
        self.values[top : top + part.shape[0], left : left + part.shape[1]] = part


def _save_picture(path: Path, values: Array, name: str) -> None:
    """Three features as a colour image, then each in grey, stretched between its 2nd and 98th percentiles."""
    valid = has_data(values)
    levels: Array = np.zeros(values.shape, np.uint8)
    if valid.any():
        low, high = np.percentile(values[valid], [2, 98], axis=0)
        levels[valid] = 255 * ((values[valid] - low) / np.where(high > low, high - low, 1)).clip(0, 1)
    panels = {f"{name} 1, 2, 3 as red, green, blue": levels[..., :3]} if levels.shape[2] >= 3 else {}
    panels |= {f"{name} {band + 1}": levels[..., band] for band in range(levels.shape[2])}

    height, width = (side * (_SIDE // max(valid.shape)) for side in valid.shape)
    across, down = max(width, _CAPTION_WIDTH) + _GAP, height + _CAPTION + _GAP
    sheet = Image.new(
        "RGB", (_GAP + across * min(len(panels), _ACROSS), _GAP + down * -(-len(panels) // _ACROSS)), _PAPER
    )
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
    for index, (caption, panel) in enumerate(panels.items()):
        left, top = _GAP + index % _ACROSS * across, _GAP + index // _ACROSS * down
        pen.text((left, top), caption, "black", font)
        image, mask = (
            Image.fromarray(part).resize((width, height), Image.Resampling.NEAREST) for part in (panel, valid)
        )
        sheet.paste(image, (left, top + _CAPTION), mask)
    about = PngInfo()
    about.add_text("Software", _SIGNATURE)
    sheet.save(path, "PNG", pnginfo=about)
