"""Opening a cube, with what the user says of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid
from hsimap.core.messages import listing
from hsimap.io.coordinate_systems import parse_crs, parse_transform
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.axes import parse_axes
from hsimap.io.rasters.formats import VECTOR_ENDINGS, existing, open_raster, raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.stored_cube import StoredCube
from hsimap.io.rasters.wavelengths import chosen_bands, given_centres
from hsimap.io.rasters.xarrays import Xarray
from hsimap.io.scenes.catalogue import SCENES, mended, scene_cube
from hsimap.io.stacks.opening import is_list_of_paths, open_band_files
from hsimap.io.stacks.stack import Stack, as_layer
from hsimap.io.user_masks import MaskSource, open_mask
from hsimap.io.vectors.geodata import is_geodata

CubeSource = Cube | Array | Xarray | str | Path | Sequence[str | Path]

# The provider's masks that each choice leaves unapplied.
_CLOUDS = {"mask": ("cirrus", "haze"), "strict": (), "keep": ("cloud", "cloud shadow", "cirrus", "haze")}


def open_cube(
    source: CubeSource,
    *,
    stack: CubeSource | Sequence[CubeSource] | None = None,
    variable: str | None = None,
    axes: str | None = None,
    transform: Affine | Sequence[float] | None = None,
    crs: CRS | str | int | None = None,
    wavelengths: ArrayLike | None = None,
    nodata: float | None = None,
    drop_bands: str | Iterable[int] | None = None,
    mask: MaskSource | None = None,
    clouds: str = "mask",
    data: str | Path | None = None,
) -> Cube:
    """Open a hyperspectral image, to be read window by window.

    Only a few rows are read now, to find empty bands and undeclared nodata. Bad bands are dropped, values are scaled,
    and nodata and clouds become NaN. Whatever was assumed is in the cube's ``notes``.

    Parameters
    ----------
    source
        A sensor's product, an ENVI header or data file, anything that GDAL opens, a .mat, .npy or HDF5 file, or a
        benchmark scene's name such as ``indian-pines``. Or a folder, a list or a pattern of files with one band each.
        Or an xarray DataArray or Dataset, which stays lazy. Or an array of rows × columns × bands, with NaN for nodata.
    stack
        More bands for the same ground, such as a height model or another date: a list of anything that ``source``
        can be, with one band or many. Each is brought to the cube's grid. Of the other options, only ``clouds`` and
        ``drop_bands`` apply to them too.
    variable
        Which array of a .mat file, an HDF5 file or a Dataset, if it has several.
    axes
        The order of axes that have no names, such as ``bands,rows,columns``.
    transform, crs
        The image's place on the map: an `affine.Affine` from (column, row) to coordinates, as in rasterio, and a CRS
        such as ``"EPSG:32633"``. They overrule what the source states.
    wavelengths
        The centre of each band, dropped ones included, in nm or µm, or None for a band that has none. They overrule
        what the source states.
    nodata
        A stored value that marks nodata, besides any that the source declares.
    drop_bands
        Band numbers from 1, or text such as ``1-5,104,1340-1450nm``.
    mask
        Where pixels are to be left out: polygons, as a file, a GeoDataFrame, a GeoSeries or a Shapely shape; or a
        raster, an xarray object or an array that is not 0 there.
    clouds
        ``mask`` applies the provider's cloud and shadow masks, ``strict`` also cirrus and haze, ``keep`` none.
    data
        A folder in which a benchmark scene's files are looked for, before the cache and the network.

    Returns
    -------
    Cube
        With ``shape``, ``grid``, ``bands`` and ``notes``. Its ``read`` gives rows × columns × bands as float32.

    Notes
    -----
    A folder leaves out files that a word such as ``QA``, ``mask``, ``preview`` or ``labels`` sets apart from the rest.
    Each file keeps its own type, scale and nodata value, and a name such as ``red_668nm.tif`` gives a wavelength.

    The *layers* of a cube are its dates and its stacked files. Only spectra are normalised, rescaled or filled. A
    stacked file counts as one if it has wavelengths. Without them it must state no unit other than of light, and have
    the cube's number of bands, over seven, or three or four bands of bytes. In any other, 0 is data unless it is
    declared as nodata.

    An ENVI data file must have the length that its header implies. Floats that span 30 orders of magnitude are refused
    as having the wrong byte order.

    Examples
    --------
    >>> open_cube("indian-pines", drop_bands="1-3").shape
    (145, 145, 197)

    A plain array, with pixels of 30 m:

    >>> import numpy as np
    >>> from affine import Affine
    >>> values = np.random.default_rng(0).random((20, 30, 3))
    >>> transform = Affine(30, 0, 400_000, 0, -30, 5_800_000)
    >>> cube = open_cube(values, transform=transform, crs="EPSG:32633", wavelengths=[0.45, 0.55, 0.65])
    >>> cube.grid.crs.to_epsg(), cube.bands.wavelengths_nm
    (32633, (450.0, 550.0, 650.0))

    The same with a height:

    >>> cube = open_cube(cube, stack=[np.full((20, 30), 120.0)])
    >>> [(layer.name, layer.bands) for layer in cube.bands.layers]
    [('the cube', [0, 1, 2]), ('<layer 2>', [3])]
    """
    if clouds not in _CLOUDS:
        raise InputError(f"--clouds takes {listing(_CLOUDS)}, not '{clouds}'.")
    if isinstance(source, Cube):
        options = variable, axes, transform, crs, wavelengths, nodata, drop_bands, mask
        if clouds != "mask" or any(option is not None for option in options):
            raise InputError(f"{source.name} is open already. Give these options with its path or array.")
    opener = _Opener(
        source=source,
        request=Request(3, variable, parse_axes(axes) if axes else None),
        transform=None if transform is None else parse_transform(transform),
        crs=None if crs is None else parse_crs(crs, "EPSG:32633"),
        wavelengths=wavelengths,
        nodata=nodata,
        mask=mask,
        clouds=clouds,
        data=data,
    )
    first, further = opener.open(), stacked_sources(stack)
    if isinstance(first, Raster) and first.bands == 1:
        if not further:
            raise InputError(
                f"{first.name} has one band, so it is no cube. Give the cube first, then the labels. For a scene with "
                "one file a band, give their folder. To add a layer such as a height to a cube, use --stack."
            )
        first = replace(first, independent_bands=True)
    _refuse_repeats(source, *further)
    below = first.name, first.grid, _stored_bands(first)
    openers = [opener] + [
        _Opener(source=layer, request=Request(or_one_band=True), clouds=clouds, data=data, below=below, number=number)
        for number, layer in enumerate(further, start=2)
    ]
    opened = _without_bands([first, *(layer.open() for layer in openers[1:])], drop_bands)
    cube, *layers = (opener.cube_of(image) for opener, image in zip(openers, opened, strict=True))
    return cube.through(lambda part: Stack(part, layers)) if layers else cube


def stacked_sources(stack: CubeSource | Sequence[CubeSource] | None) -> list[CubeSource]:
    """One layer need not be given as a list."""
    if stack is None:
        return []
    return list(stack) if isinstance(stack, list | tuple) else [cast(CubeSource, stack)]


def _refuse_repeats(*sources: CubeSource) -> None:
    paths = [Path(source).expanduser().resolve() for source in sources if isinstance(source, str | Path)]
    if twice := [path.name for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0]} is given twice. Give --stack each further layer once, and not the cube itself.")


def _stored_bands(image: Raster | Cube) -> int:
    return image.bands if isinstance(image, Raster) else image.bands.stored


def _without_bands(images: list[Raster | Cube], choice: str | Iterable[int] | None) -> list[Raster | Cube]:
    """The numbers run on through the stacked files, and wavelengths are sought in them all."""
    if choice is None:
        return images
    if any(isinstance(image, Cube) for image in images):
        raise InputError("A cube in the stack is open already. Give drop_bands when you open each of them.")
    rasters = cast(list[Raster], images)
    centres = np.concatenate(
        [
            np.full(raster.bands, np.nan) if raster.wavelengths_nm is None else raster.wavelengths_nm
            for raster in rasters
        ]
    )
    name = listing((raster.name for raster in rasters), 1)
    dropped = chosen_bands(choice, name, len(centres), None if np.isnan(centres).all() else centres)
    parts = np.split(dropped, np.cumsum([raster.bands for raster in rasters[:-1]], dtype=int))
    return [
        replace(raster, unused={**raster.unused, "as asked": part}) for raster, part in zip(rasters, parts, strict=True)
    ]


def _absolute(source: Any) -> Any:
    if is_list_of_paths(source):
        return [_absolute(path) for path in source]
    is_path = isinstance(source, Path) or (isinstance(source, str) and source not in SCENES)
    return Path(source).expanduser().absolute() if is_path else source


@dataclass(frozen=True, kw_only=True, eq=False)
class _Opener:
    """A source and what the user says of it, from which another process can open the same raster.

    A stacked layer has its ``number``, and the name, the grid and the count of bands of the cube ``below`` it.
    """

    source: CubeSource
    request: Request
    clouds: str
    data: str | Path | None
    transform: Affine | None = None
    crs: CRS | None = None
    wavelengths: ArrayLike | None = None
    nodata: float | None = None
    mask: MaskSource | None = None
    below: tuple[str, Grid, int] | None = None
    number: int = 1

    def open(self) -> Raster | Cube:
        return self.source if isinstance(self.source, Cube) else self._raster()

    def cube_of(self, image: Raster | Cube) -> Cube:
        if isinstance(image, Cube):
            return image
        anywhere = replace(self, source=_absolute(self.source), mask=_absolute(self.mask), data=_absolute(self.data))
        cube = StoredCube(image, self.nodata, anywhere._raster)
        cube.files = (*files_among(self.source, self.mask), *image.files)
        return cube

    def _raster(self) -> Raster:
        raster = self._masked(self._overruled(self._as_stored()))
        return as_layer(raster, *self.below) if self.below else raster

    def _as_stored(self) -> Raster:
        source = self.source
        if isinstance(source, str) and source in SCENES:
            return scene_cube(source, self.request, self.data)
        if (isinstance(source, str | Path) or is_list_of_paths(source)) and (
            bands := open_band_files(source, self.nodata)
        ):
            if self.request.variable or self.request.order:
                raise InputError(f"{bands.name} has a file for each band, so a variable or axes do not apply to it.")
            return bands
        if isinstance(source, str | Path):
            if (path := existing(source)).suffix.lower() not in VECTOR_ENDINGS:
                return mended(open_raster(path, self.request), path)
            cause = f"{source} is a vector file or a table"
        elif is_geodata(source):
            cause = f"A {type(source).__name__} holds shapes"
        elif self.below:
            raster = raster_in_memory("layer", source, self.request)
            return replace(raster, name=f"<layer {self.number}>") if raster.name.startswith("<layer") else raster
        else:
            return raster_in_memory("cube", source, self.request)
        if self.below:
            raise InputError(f"{cause}, and only a raster can be stacked. Rasterize it first.")
        raise InputError(f"{cause}, so it is no cube. Give the cube first, then the labels.")

    def _overruled(self, raster: Raster) -> Raster:
        stated = raster.grid
        transform = stated.transform if self.transform is None else self.transform
        if self.crs is not None and transform is None:
            raise InputError(f"{raster.name} has no transform, so a CRS alone cannot place it. Give transform= too.")
        raster = replace(raster, grid=replace(stated, transform=transform, crs=self.crs or stated.crs))
        given = {"transform": self.transform, "crs": self.crs}
        if self.wavelengths is not None:
            given["wavelengths"] = centres = given_centres(self.wavelengths, raster.name, raster.bands)
            raster = replace(raster, wavelengths_nm=centres)
        # A file's other notes may tell of what it lacks.
        if raster.format != "array" and (names := [name for name, value in given.items() if value is not None]):
            raster = raster.noting(
                f"{raster.name}: what was given as {listing(names)} is used in place of its own metadata."
            )
        return raster

    def _masked(self, raster: Raster) -> Raster:
        if ignored := [entry.reason for entry in raster.masks if entry.reason in _CLOUDS[self.clouds]]:
            hint = " --clouds strict applies them." if self.clouds == "mask" else ""
            raster = raster.noting(f"{raster.name}: the provider's masks for {listing(ignored)} are not applied.{hint}")
        masks = [entry for entry in raster.masks if entry.reason not in ignored]
        if self.mask is not None:
            mask = open_mask(self.mask, raster.name, raster.grid)
            if any(mask.read(window).any() for window in raster.grid.window.tiles(4 * TILE, 4 * TILE)):
                masks.append(mask)
            else:
                raster = raster.noting(
                    f"The mask {mask.source} hides no pixel of {raster.name}. If it should, check its CRS."
                )
        return replace(raster, masks=tuple(masks))
