"""`reduce`: a scene's unsupervised features, which can be saved as a GeoTIFF with a picture of the first few."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import scipy.linalg  # noqa: F401 (`running` limits the threads of only those libraries that are loaded)
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView, has_data
from hsimap.core.errors import OutputError
from hsimap.core.grid import Window
from hsimap.core.lattice import on_lattice
from hsimap.core.messages import Command, Message
from hsimap.core.model import Run
from hsimap.core.parallel import Progress, running
from hsimap.features.catalogue import make_reducer
from hsimap.io.cubes import CubeSource
from hsimap.io.maps.feature_file import is_feature_file, write_features
from hsimap.io.mosaics import as_one_image, open_mosaic
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.mapping.tiles import check_tile, read_tiles
from hsimap.model.preprocessing import PreprocessingFit, fit_preprocessing, parse_brightness
from hsimap.report.pictures import is_signed

#: The picture's ``Software`` tag, by which we know that we may replace it.
_SIGNATURE = "hsimap reduce"
_FEATURES_SHOWN = 5
_PANELS_ACROSS = 3
_BACKGROUND = "#e3ecf7"  # tinted, so that nodata is no shade of grey
# The layout of the picture, in pixels.
_PANEL_SIDE = 450
_GAP = 12
_CAPTION_HEIGHT = 26
_CAPTION_WIDTH = 330
_FONT_SIZE = 16


class Features(CubeView):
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

    def __init__(self, source: Cube, fit: PreprocessingFit) -> None:
        assert fit.preprocessing.reduction is not None
        self._features = fit.cube.through(fit.preprocessing)
        super().__init__(source, self._features.bands)
        self.reduction = fit.preprocessing.reduction
        self.fitted_positions = fit.reducer_positions
        self.notes = (*fit.notes, *source.notes)

    def read(self, window: Window | None = None) -> Array:
        """Compute the features of a window, or of the whole scene: rows × columns × features, NaN at nodata."""
        return self._features.read(window)

    def spectra_at(self, positions: Array) -> Array:
        return self._features.spectra_at(positions)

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
        output = features_output(path, self.files)
        picture_name, raster_name = output.names
        thumbnail = Thumbnail(self)

        def tiles() -> Iterator[tuple[Window, Array]]:
            for window, values in read_tiles(self, tile, "Writing features"):
                thumbnail.add(window, values)
                yield window, values

        with running(threads, progress), staged_beside(output, overwrite) as draft:
            write_features(draft / raster_name, self, tiles())
            _save_picture(draft / picture_name, thumbnail.values, self.reduction.name)
        return output.folder / raster_name, output.folder / picture_name


def reduce(
    cube: CubeSource | Sequence[CubeSource],
    method: str = "glms-spatial",
    dims: int | None = None,
    *,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Features:
    """Turn each spectrum of a cube into a few features, without labels.

    They are the features that `classify` computes with the same reducer: hot values are clipped, the bands are
    standardised, and the reducer is fitted on a seeded sample of the pixels. Each scene gets features of its own, so
    to map several scenes with one model, give the reducer to `classify` instead.

    Parameters
    ----------
    cube
        A `Cube`, or anything that `open_cube` takes. A list of cubes gives one mosaic, on the scale of the first.
    method
        ``glms-spatial`` and ``mnf`` favour what adjacent pixels share, and so put noise last. The others see only
        spectra, and are the transformers of the same names: ``glms``, ``pca``, ``isomap``, ``lle``, ``le``
        (`LaplacianEigenmaps`), ``npe``, ``lpp``, ``lltsa`` and ``spp``.
    dims
        How many features. By default 20, or as many as exist if that is fewer.
    settings
        The transformer's parameters by name, such as ``{"n_neighbors": 8}``. ``max_samples`` sizes the sample, and
        ``brightness`` is as for `classify`.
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
    ISSN 2095-5456, 2015(4), 283–288. In Chinese.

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
    reducer_settings = dict(settings or {})
    brightness = parse_brightness(reducer_settings.pop("brightness", "keep"))
    reducer = make_reducer(method, dims, reducer_settings)
    run = Run(seed)
    with running(threads, progress):
        cube = as_one_image(open_mosaic(cube))
        return Features(cube, fit_preprocessing(cube, brightness, reducer, run.seed))


def features_output(path: str | Path, inputs: Inputs) -> Output:
    """Describe the two files that `Features.save` writes, the picture first, and how to tell that they are ours."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise OutputError(
            "The features are written as a GeoTIFF, and {file} is none. Give a name such as features.tif.", file=path
        )

    def is_untouched(file: Path) -> bool:
        return is_feature_file(file) if file == path else is_signed(file, _SIGNATURE)

    kind = Message("run of {command}", command=Command("reduce"))
    return Output(kind, path.parent, [path.with_suffix(".png").name, path.name], is_untouched, inputs)


class Thumbnail:
    """A small copy of a cube's first bands, with every so many rows and columns. It is filled in tile by tile."""

    def __init__(self, cube: Cube) -> None:
        self._step = math.ceil(max(cube.grid.shape) / _PANEL_SIDE)
        _, whole = on_lattice(cube.grid.window, self._step)
        self.values = np.empty((*whole.shape, min(_FEATURES_SHOWN, len(cube.bands))), np.float32)

    def add(self, window: Window, values: Array) -> None:
        kept_pixels, place = on_lattice(window, self._step)
        self.values[place.slices] = values[kept_pixels][..., :_FEATURES_SHOWN]


def _save_picture(path: Path, values: Array, reducer: str) -> None:
    """Save a PNG with the first three features as a colour image, and then each feature in grey."""
    valid = has_data(values)
    levels = _stretched(values, valid)
    feature_count = levels.shape[2]
    panels = {}
    if feature_count >= 3:
        panels[f"{reducer} 1, 2, 3 as red, green, blue"] = levels[..., :3]
    for feature in range(feature_count):
        panels[f"{reducer} {feature + 1}"] = levels[..., feature]
    tags = PngInfo()
    tags.add_text("Software", _SIGNATURE)
    _panel_sheet(panels, valid).save(path, "PNG", pnginfo=tags)


def _stretched(values: Array, valid: Array) -> Array:
    """Scale each feature to bytes, from 0 at its 2nd percentile to 255 at its 98th."""
    levels: Array = np.zeros(values.shape, np.uint8)
    if valid.any():
        low, high = np.percentile(values[valid], [2, 98], axis=0)
        spread = np.where(high > low, high - low, 1)
        levels[valid] = 255 * ((values[valid] - low) / spread).clip(0, 1)
    return levels


def _panel_sheet(panels: Mapping[str, Array], valid: Array) -> Image.Image:
    """Lay out images in rows, each under its caption. The background shows where pixels are not ``valid``."""
    zoom = _PANEL_SIDE // max(valid.shape)
    height = zoom * valid.shape[0]
    width = zoom * valid.shape[1]
    cell_width = max(width, _CAPTION_WIDTH) + _GAP
    cell_height = height + _CAPTION_HEIGHT + _GAP
    columns = min(len(panels), _PANELS_ACROSS)
    rows = math.ceil(len(panels) / _PANELS_ACROSS)

    def enlarged(image: Array) -> Image.Image:
        return Image.fromarray(image).resize((width, height), Image.Resampling.NEAREST)

    sheet = Image.new("RGB", (_GAP + columns * cell_width, _GAP + rows * cell_height), _BACKGROUND)
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(_FONT_SIZE)
    for index, (caption, panel) in enumerate(panels.items()):
        row, column = divmod(index, _PANELS_ACROSS)
        left = _GAP + column * cell_width
        top = _GAP + row * cell_height
        pen.text((left, top), caption, "black", font)
        sheet.paste(enlarged(panel), (left, top + _CAPTION_HEIGHT), mask=enlarged(valid))
    return sheet
