"""`open_cube`: from a file, a folder or an array to a `Cube`.

The source and each layer that is stacked on it take the same steps. The right reader gives a `Raster` of the values as
stored. The user's georeference, wavelengths and masks are applied to that, and unwanted bands are marked. It then
becomes a `StoredCube`, which scales the values and finds the nodata. Last, a `Stack` joins the layers to the cube.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from affine import Affine
from numpy.typing import ArrayLike
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.band_matching import LENGTH_UNITS
from hsimap.core.band_names import without_shared_words
from hsimap.core.cube import Cube, Mask
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid
from hsimap.core.messages import File, Message, Option, listing
from hsimap.core.notes import Note
from hsimap.io.coordinate_systems import parse_crs, parse_transform
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.axes import parse_axes
from hsimap.io.rasters.formats import VECTOR_ENDINGS, existing, open_raster, raster_in_memory
from hsimap.io.rasters.raster import QUALITY_LAYERS, Raster, Request
from hsimap.io.rasters.stored_cube import StoredCube
from hsimap.io.rasters.wavelengths import chosen_bands, given_centres
from hsimap.io.rasters.xarrays import Xarray
from hsimap.io.scenes.catalogue import SCENES, scene_cube, unwrap_if_ksc
from hsimap.io.stacks.opening import is_list_of_paths, open_band_files
from hsimap.io.stacks.stack import Stack, as_layer
from hsimap.io.styles import raster_style
from hsimap.io.user_masks import MaskSource, open_mask
from hsimap.io.vectors.geodata import is_geodata

CubeSource = Cube | Array | Xarray | str | Path | Sequence[str | Path]
Scale = float | Sequence[float] | str

# For each value of ``clouds``, the provider's masks that are not applied.
_IGNORED_MASKS = {"mask": ("cirrus", "haze"), "strict": (), "keep": ("cloud", "cloud shadow", "cirrus", "haze")}
_UNITS_OF_MEASUREMENTS = {*LENGTH_UNITS, "dB", "degree", "degrees"}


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
    scale: Scale | None = None,
    stack_scale: Scale | None = None,
    drop_bands: str | Iterable[int] | None = None,
    match_bands: str = "name",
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
        can be, with one band or many. Each is brought to the cube's grid. Of the other options, only ``clouds``,
        ``drop_bands``, ``match_bands`` and a ``nodata`` of NaN apply to them too.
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
        A stored value that marks nodata, besides any that the source declares. With NaN, no other is inferred.
    scale
        A gain, a pair of gain and offset, or text such as ``0.0001,-0.1``. Each band is then read as stored value ×
        gain + offset, in place of what the source states.
    stack_scale
        The same for the stacked files whose scale cannot be told. To give each another, stack cubes that are open.
    drop_bands
        Band numbers from 1, or text such as ``1-5,104,1340-1450nm``.
    match_bands
        ``name`` matches bands without wavelengths to those of a model or a mosaic by their names, if both sides have
        any. ``order`` ignores the names.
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

    The *layers* of a cube are its dates and its stacked files. Only spectra are normalised, rescaled or filled. The
    source is one unless its unit is a length, an angle or dB. A stacked file is one if it states wavelengths,
    reflectance or radiance, or names its bands by colour or as a sensor's. One with a colour table or class names is a
    map of classes, and gives a band of 0 and 1 for each code. In all but spectra, 0 is data unless declared as nodata.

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
    _check_choice("clouds", clouds, list(_IGNORED_MASKS))
    _check_choice("match_bands", match_bands, ["name", "order"])
    if isinstance(source, Cube):
        options = variable, axes, transform, crs, wavelengths, nodata, scale, drop_bands, mask
        if clouds != "mask" or match_bands != "name" or any(option is not None for option in options):
            raise InputError("{cube} is open already. Give these options with its path or array.", cube=source.name)
    opener = _Opener(
        source=source,
        request=Request(3, variable, parse_axes(axes) if axes else None),
        transform=None if transform is None else parse_transform(transform),
        crs=None if crs is None else parse_crs(crs, "EPSG:32633"),
        wavelengths=wavelengths,
        nodata=nodata,
        scale=_gain_and_offset(scale, "scale"),
        stack_scale=_gain_and_offset(stack_scale, "stack_scale"),
        mask=mask,
        clouds=clouds,
        ignores_names=match_bands == "order",
        data=data,
    )
    return _open_with_layers(opener, stacked_sources(stack), drop_bands)


def _check_choice(option: str, given: str, choices: list[str]) -> None:
    if given not in choices:
        raise InputError(
            "{option} takes {choices}, not '{given}'.", option=Option(option), choices=listing(choices), given=given
        )


def _gain_and_offset(scale: Scale | None, option: str) -> tuple[float, float] | None:
    if scale is None:
        return None
    try:
        numbers = np.array(scale.split(",") if isinstance(scale, str) else scale, np.float64).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if len(numbers) not in (1, 2) or not np.isfinite(numbers).all() or numbers[0] <= 0:
        raise InputError(
            "{option} takes a gain above 0 and perhaps an offset, such as 0.0001 or 0.0001,-0.1, not '{given}'.",
            option=Option(option),
            given=scale,
        )
    offset = numbers[1] if len(numbers) == 2 else 0
    return float(numbers[0]), float(offset)


def stacked_sources(stack: CubeSource | Sequence[CubeSource] | None) -> list[CubeSource]:
    """Return the argument ``stack`` of `open_cube` as a list. A single layer may have been given without one."""
    if stack is None:
        return []
    return list(stack) if isinstance(stack, list | tuple) else [cast(CubeSource, stack)]


def _open_with_layers(opener: _Opener, layer_sources: list[CubeSource], drop_bands: str | Iterable[int] | None) -> Cube:
    """Open the main image and the layers to stack on it, drop the unwanted bands, and join them into one cube."""
    main_image = opener.open()
    if isinstance(main_image, Raster) and main_image.bands == 1 and not layer_sources:
        raise InputError(
            "{file} has one band, so it is no cube. Give the cube first, then the labels. For a scene with one "
            "file a band, give their folder. To add a layer such as a height to a cube, use {stack}.",
            file=main_image.name,
            stack=Option("stack"),
        )
    _refuse_repeated_files(opener.source, *layer_sources)

    layer_openers = [
        opener.for_layer(source, number, main_image) for number, source in enumerate(layer_sources, start=2)
    ]
    images = [main_image, *(layer_opener.open() for layer_opener in layer_openers)]
    if opener.stack_scale and not any(isinstance(image, Raster) and image.unknown_scale for image in images[1:]):
        raise InputError(
            "{option} is for a stacked file whose scale cannot be told, and there is none. Leave it out.",
            option=Option("stack_scale"),
        )
    if drop_bands is not None:
        images = _without_bands(images, drop_bands)

    cube = opener.cube_of(images[0])
    layers = [layer_opener.cube_of(image) for layer_opener, image in zip(layer_openers, images[1:], strict=True)]
    if not layers:
        return cube
    return cube.through(lambda flight_line: Stack(flight_line, layers))


def _refuse_repeated_files(*sources: CubeSource) -> None:
    paths = [Path(source).expanduser().resolve() for source in sources if isinstance(source, str | Path)]
    for path in paths:
        if paths.count(path) > 1:
            raise InputError(
                "{file} is given twice. Give {stack} each further layer once, and not the cube itself.",
                file=path.name,
                stack=Option("stack"),
            )


def _without_bands(images: list[Raster | Cube], drop_bands: str | Iterable[int]) -> list[Raster | Cube]:
    """Mark the bands to drop as unused. Band numbers run on from each image to the next, as in the finished stack."""
    if any(isinstance(image, Cube) for image in images):
        raise InputError("A cube in the stack is open already. Give drop_bands when you open each of them.")
    rasters = cast(list[Raster], images)
    name = listing((raster.name for raster in rasters), 1)
    centres = np.concatenate([_centres_or_nan(raster) for raster in rasters])
    is_dropped = chosen_bands(drop_bands, name, len(centres), None if np.isnan(centres).all() else centres)

    marked: list[Raster | Cube] = []
    first_band = 0
    for raster in rasters:
        dropped_here = is_dropped[first_band : first_band + raster.bands]
        marked.append(replace(raster, unused={**raster.unused, "as asked": dropped_here}))
        first_band += raster.bands
    return marked


def _centres_or_nan(raster: Raster) -> Array:
    return np.full(raster.bands, np.nan) if raster.wavelengths_nm is None else raster.wavelengths_nm


def _with_absolute_paths(source: Any) -> Any:
    """Make a path, or each in a list, absolute. Anything else, such as an array or a scene's name, stays as it is."""
    if is_list_of_paths(source):
        return [_with_absolute_paths(path) for path in source]
    is_path = isinstance(source, Path) or (isinstance(source, str) and source not in SCENES)
    return Path(source).expanduser().absolute() if is_path else source


@dataclass(frozen=True)
class _MainImage:
    """What a stacked layer must know of the image that it is stacked on."""

    name: str
    grid: Grid


@dataclass(frozen=True, kw_only=True, eq=False)
class _Opener:
    """One source with its options from `open_cube`. It can be pickled, so another process can open the same raster.

    For a stacked layer, ``stacked_on`` describes the main image, and ``layer_number`` counts from 2.
    """

    source: CubeSource
    request: Request
    clouds: str
    ignores_names: bool
    data: str | Path | None
    transform: Affine | None = None
    crs: CRS | None = None
    wavelengths: ArrayLike | None = None
    nodata: float | None = None
    scale: tuple[float, float] | None = None
    stack_scale: tuple[float, float] | None = None
    mask: MaskSource | None = None
    stacked_on: _MainImage | None = None
    layer_number: int = 1

    def for_layer(self, source: CubeSource, number: int, main_image: Raster | Cube) -> _Opener:
        """Return the opener of a layer to stack on this one's image. It inherits few of the options."""
        infers_no_nodata = self.nodata is not None and math.isnan(self.nodata)
        return _Opener(
            source=source,
            request=Request(or_one_band=True),
            clouds=self.clouds,
            ignores_names=self.ignores_names,
            nodata=math.nan if infers_no_nodata else None,
            data=self.data,
            stack_scale=self.stack_scale,
            stacked_on=_MainImage(main_image.name, main_image.grid),
            layer_number=number,
        )

    def open(self) -> Raster | Cube:
        """Open the source as a raster with the options applied. A source that is a `Cube` is returned as it is."""
        return self.source if isinstance(self.source, Cube) else self._open_raster()

    def cube_of(self, image: Raster | Cube) -> Cube:
        """Turn what `open` gave into a cube."""
        if isinstance(image, Cube):
            return image
        # The process that opens the raster again may have another working folder.
        reopener = replace(
            self,
            source=_with_absolute_paths(self.source),
            mask=_with_absolute_paths(self.mask),
            data=_with_absolute_paths(self.data),
        )
        cube = StoredCube(image, self.nodata, reopener._open_raster)
        cube.files = (*files_among(self.source, self.mask), *image.files)
        if QUALITY_LAYERS in image.unused:
            cube.open_with_quality_bands = reopener._cube_with_quality_bands
        return cube

    def _cube_with_quality_bands(self) -> Cube:
        opener = replace(self, request=replace(self.request, keeps_quality_bands=True))
        return opener.cube_of(opener.open())

    def _open_raster(self) -> Raster:
        raster = self._open_as_stored()
        raster = self._with_given_metadata(raster)
        raster = self._with_given_scale(raster)
        raster = self._without_ignored_masks(raster)
        raster = self._with_given_mask(raster)
        if self.ignores_names:
            raster = replace(raster, names=None, match_by_order=True)
        if self.stacked_on is not None:
            return as_layer(self._with_style_beside(raster), self.stacked_on.name, self.stacked_on.grid)
        states_measurements = raster.wavelengths_nm is None and set(raster.units or [""]) <= _UNITS_OF_MEASUREMENTS
        return replace(raster, independent_bands=True) if raster.bands == 1 or states_measurements else raster

    def _with_style_beside(self, raster: Raster) -> Raster:
        """Add the classes that a QGIS style beside a file of one band gives."""
        if raster.bands > 1 or raster.styles or not isinstance(self.source, str | Path):
            return raster
        styles, _ = raster_style(Path(self.source).expanduser())
        return replace(raster, styles=styles)

    def _open_as_stored(self) -> Raster:
        """Hand the source to the reader for its kind: a benchmark scene, band files, one file, or an array."""
        source = self.source
        if isinstance(source, str) and source in SCENES:
            return scene_cube(source, self.request, self.data)
        if isinstance(source, str | Path) or is_list_of_paths(source):
            raster = open_band_files(source, self.nodata)
            if raster is not None:
                if self.request.variable or self.request.order:
                    raise InputError(
                        "{scene} has a file for each band, so a variable or axes do not apply to it.", scene=raster.name
                    )
                if raster.names and raster.wavelengths_nm is None:  # the files' names also name the scene
                    raster = replace(raster, names=without_shared_words(raster.names))
                return raster
        if isinstance(source, str | Path):
            path = existing(source)
            if path.suffix.lower() in VECTOR_ENDINGS:
                raise self._no_raster_error(Message("{file} is a vector file or a table", file=File(source)))
            return unwrap_if_ksc(open_raster(path, self.request), path)
        if is_geodata(source):
            raise self._no_raster_error(f"A {type(source).__name__} holds shapes")
        if self.stacked_on is None:
            return raster_in_memory("cube", source, self.request)
        raster = raster_in_memory("layer", source, self.request)
        is_unnamed = raster.name.startswith("<layer")
        return replace(raster, name=f"<layer {self.layer_number}>") if is_unnamed else raster

    def _no_raster_error(self, cause: str) -> InputError:
        if self.stacked_on is None:
            return InputError("{cause}, so it is no cube. Give the cube first, then the labels.", cause=cause)
        return InputError("{cause}, and only a raster can be stacked. Rasterize it first.", cause=cause)

    def _with_given_metadata(self, raster: Raster) -> Raster:
        """Put the user's transform, CRS and wavelengths in place of those that the source states."""
        transform = raster.grid.transform if self.transform is None else self.transform
        if self.crs is not None and transform is None:
            raise InputError(
                "{file} has no transform, so a CRS alone cannot place it. Give transform= too.", file=raster.name
            )
        grid = replace(raster.grid, transform=transform, crs=self.crs or raster.grid.crs)
        raster = replace(raster, grid=grid)
        if self.wavelengths is not None:
            raster = replace(raster, wavelengths_nm=given_centres(self.wavelengths, raster.name, raster.bands))

        metadata = {"transform": self.transform, "crs": self.crs, "wavelengths": self.wavelengths}
        given = [name for name, value in metadata.items() if value is not None]
        if not given or raster.format == "array":
            return raster
        # Without this, the reader's note that the file lacks such metadata would mislead.
        note = Note(
            "{file}: what was given as {given} is used in place of its own metadata.",
            file=raster.name,
            given=listing(given),
        )
        return raster.noting(note)

    def _with_given_scale(self, raster: Raster) -> Raster:
        """Put the user's gain and offset in place of the source's. Refuse a source whose scale nobody states."""
        is_layer_in_need = self.stacked_on is not None and raster.unknown_scale is not None
        scale = self.stack_scale if is_layer_in_need else self.scale
        if scale is None:
            if raster.unknown_scale is None:
                return raster
            raise InputError(
                "{cause} Give the gain, and any offset after a comma, with {option}. A value is then read as the "
                "stored one × gain + offset.",
                cause=raster.unknown_scale,
                option=Option("stack_scale" if is_layer_in_need else "scale"),
            )
        gain, offset = scale
        note = Note(
            "{file} is read with a given gain of {gain:g} and offset of {offset:g}, in place of any of its own.",
            file=raster.name,
            gain=gain,
            offset=offset,
        )
        return replace(raster, gain=gain, offset=offset).noting(note)

    def _without_ignored_masks(self, raster: Raster) -> Raster:
        """Remove those of the provider's masks that ``clouds`` says not to apply."""
        ignored = [mask.reason for mask in raster.masks if mask.reason in _IGNORED_MASKS[self.clouds]]
        if not ignored:
            return raster
        note = Note(
            "{file}: the provider's masks for {reasons} are not applied.",
            "{strict} applies them." if self.clouds == "mask" else "",
            file=raster.name,
            reasons=listing(dict.fromkeys(ignored)),
            strict=Option("clouds", "strict"),
        )
        applied = tuple(mask for mask in raster.masks if mask.reason not in ignored)
        return replace(raster, masks=applied).noting(note)

    def _with_given_mask(self, raster: Raster) -> Raster:
        if self.mask is None:
            return raster
        mask = open_mask(self.mask, raster.name, raster.grid)
        if _hides_any_pixel(mask, raster.grid):
            return replace(raster, masks=(*raster.masks, mask))
        note = Note(
            "The mask {mask} hides no pixel of {file}.",
            "If it should, check its CRS.",
            mask=mask.source,
            file=raster.name,
        )
        return raster.noting(note)


def _hides_any_pixel(mask: Mask, grid: Grid) -> bool:
    return any(mask.read(window).any() for window in grid.window.tiles(4 * TILE, 4 * TILE))
